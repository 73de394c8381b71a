"""What random play meets, in the user's words."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator

from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.random_play import sampled
from guiderail.envs.adapters.user.reader import Reader
from guiderail.io.settings import Settings
from guiderail.rl.interfaces import Step


def _as_places(ruled: Any) -> Any:
    """Format 1 has one place, or None."""
    if ruled is None:
        return ()
    return (ruled,) if isinstance(ruled, int) else ruled


class Met(NamedTuple):
    """One step, with what the scripted guides make of it."""

    description: str
    legal: Sequence[int] | None
    ruled: Sequence[int]
    progress: float | None

    @classmethod
    def at(cls, reader: Reader, obs: Any, info: Any, legal: Any = None) -> Self:
        (text, ruled), progress = reader.read(obs, info), reader.functions.get("progress")
        places = None if legal is None or legal.all() else legal.nonzero()[0].tolist()
        return cls(text, places, ruled, progress(obs, info) if progress else None)


class Situation(Settings):
    description: str
    legal: tuple[int, ...] | None  # None, where all actions are
    ruled: Annotated[tuple[int, ...], BeforeValidator(_as_places)]  # the rule's choices, if any
    steps: int


class Situations(Settings):
    """The distinct situations of random play.

    Attributes:
        format: The version of the file that holds them.
        seen: Each with its `description`, its `legal` actions, the rule's choices and its `steps`.
    """

    format: Literal[1, 2] = 2
    seen: tuple[Situation, ...]

    @classmethod
    def met(cls, env: Environment, reader: Reader, steps: int) -> Self:
        """Play at least so many steps at random, and count them."""

        def situation(step: Step, row: int) -> tuple[object, ...]:
            text, ruled = reader.read(step.obs[row], step.info[row])
            legal = step.legal[row].nonzero()[0].tolist()
            return text, None if len(legal) == len(env.names) else tuple(legal), ruled

        seen = Counter(sampled(env, steps, situation))
        rows = (dict(zip(Situation.model_fields, (*k, n), strict=True)) for k, n in seen.items())
        return cls(seen=tuple(map(Situation.model_validate, rows)))

    @property
    def descriptions(self) -> Counter[str]:
        counts = Counter[str]()
        for situation in self.seen:
            counts[situation.description] += situation.steps
        return counts

    def expected(self, steps: int) -> int:
        """How many descriptions so many steps would meet, by Chao's estimate from rare ones."""
        counts = self.descriptions
        times = Counter(counts.values())
        unseen = times[1] * (times[1] - 1) // (2 * (times[2] + 1))
        return max(len(counts), min(len(counts) + unseen, steps))

    def too_many(self, steps: int) -> str:
        """A sentence for the user, with its cure."""
        counts = self.descriptions
        return (
            f"`describe` gives too many descriptions: {len(counts):,} in {counts.total():,} random "
            f"steps, so about {self.expected(steps):,} in training, and each is a question for the "
            "model. Set `questions: 300` to ask about that many, and fit a student for the rest. "
            "Or use words or round numbers, and leave out what does not bear on the choice"
        )
