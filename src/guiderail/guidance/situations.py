"""What random play meets, in the user's words."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from guiderail.errors import GuiderailError
from guiderail.io.settings import Settings

if TYPE_CHECKING:
    from guiderail.envs import CheckedEnv, Reader


def random_episodes(env: "CheckedEnv", steps: int, *, named: bool) -> Iterator[None]:
    """Random play. It stops after each reset and each step of whole episodes.

    Args:
        env: It is reset first.
        steps: The least that the episodes have together.
        named: As in `guiderail.envs.random_steps`.
    """
    from guiderail.envs import random_steps

    ended = False
    for _ in random_steps(env, seed=0, named=named):
        yield
        if env.over:
            steps, ended = steps - env.steps, ended or not env.endless
            if steps <= 0:
                break
    if not ended:
        raise GuiderailError(
            f"`environment`: episodes of {env.spec.environment} never end: none did in "
            f"{env.steps:,} random steps. Set `max_episode_steps`"
        )


def _as_places(ruled: Any) -> Any:
    """Format 1 has one place, or None."""
    if ruled is None:
        return ()
    return (ruled,) if isinstance(ruled, int) else ruled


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
    def met(cls, env: "CheckedEnv", reader: "Reader", steps: int) -> Self:
        """Play at random, and count them.

        Args:
            env: Where to play.
            reader: Gives the words, and the rule's choice.
            steps: The least to play.
        """
        seen = Counter[tuple[object, ...]]()
        for _ in random_episodes(env, steps, named=True):
            for agent in (agent for agent in env.agents if agent.active):
                text, ruled = reader.read(agent.observation, agent.info)
                legal = None if agent.legal.all() else tuple(agent.legal.nonzero()[0].tolist())
                seen[text, legal, ruled] += 1
        rows = (dict(zip(Situation.model_fields, (*k, n), strict=True)) for k, n in seen.items())
        return cls(seen=tuple(map(Situation.model_validate, rows)))

    @property
    def descriptions(self) -> Counter[str]:
        counts = Counter[str]()
        for situation in self.seen:
            counts[situation.description] += situation.steps
        return counts

    def expected(self, steps: int) -> int:
        """How many descriptions so many steps would meet, by Chao's estimate from the rare ones.

        Args:
            steps: Of training.
        """
        counts = self.descriptions
        times = Counter(counts.values())
        unseen = times[1] * (times[1] - 1) // (2 * (times[2] + 1))
        return max(len(counts), min(len(counts) + unseen, steps))

    def too_many(self, steps: int) -> str:
        """A sentence for the user, with its cure.

        Args:
            steps: Of training.
        """
        counts = self.descriptions
        return (
            f"`describe` gives too many descriptions: {len(counts):,} in {counts.total():,} random "
            f"steps, so about {self.expected(steps):,} in training, and each is a question for the "
            "model. Use words or round numbers, and leave out what does not bear on the choice"
        )
