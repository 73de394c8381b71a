"""A task: an environment, the user's functions of it, and what random play shows of both."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self, TypeVar

from pydantic import Field, model_validator

from guiderail.envs.adapters.contract import refuse_own_limit
from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.random_play import random_play, sampled
from guiderail.envs.adapters.spec import MEASURES, Code, EnvSpec, Words
from guiderail.envs.adapters.user.reader import Reader
from guiderail.envs.situations import Met, Situation, Situations
from guiderail.envs.success import SuccessSigns, UsualSuccess
from guiderail.errors import GuiderailError
from guiderail.rl.scaling.survey import Survey
from guiderail.rl.settings import Scales

T = TypeVar("T")


class Task(EnvSpec):
    """An environment with words for it. What needs random play is worked out when first used.

    The functions are those of `guiderail.run`, and so is the meaning of each.

    Attributes:
        instruction: What the agent should do.
        describe: From an observation to a text.
        picture: From an observation to an image. `True` stands for what the environment renders.
        rule: From an observation to the action that a script would advise.
        situation: In JAX: from an observation to whole numbers, which those two then take.
        stuck: Whether the learner is stuck.
        progress: How far along an observation is.
        features: From an observation to named numbers.
        skills: By name. Each gives an action, or None when it has ended.
        samples: The steps of random play.
    """

    instruction: str = ""
    describe: Code = ""
    picture: bool | Code = False
    rule: Code | None = None
    situation: Code | None = None
    stuck: Code | None = None
    progress: Code | None = None
    features: Code | None = None
    skills: dict[str, Code] = Field(default_factory=dict)
    samples: int = 20_000

    @model_validator(mode="before")
    @classmethod
    def _split_prototypes(cls, data: Any) -> Any:
        """Continuous actions come as a typical one for each name."""
        if isinstance(named := data.get("actions"), Mapping):
            return data | {"actions": tuple(named), "prototypes": tuple(named.values())}
        return data

    @classmethod
    def of(cls, spec: EnvSpec, words: Words | None = None, **fields: Any) -> Self:
        """From the two parts in which a stage's settings hold it."""
        named = dict(words or Words())
        return cls(**dict(spec) | named.pop("functions") | named | fields)

    def knowing(self, **found: Any) -> Self:
        """With the `scales`, `usual_success` or `situations` that an earlier stage stored."""
        vars(self).update(found)
        return self

    def having_met(self, steps: Sequence[Met]) -> Self:
        """A copy in which these steps take the place of random play's."""
        seen = (
            Situation(description=s.description, legal=s.legal, ruled=s.ruled, steps=1)
            for s in steps
        )
        measured = [(s.description, s.progress) for s in steps if s.progress is not None]
        found = {"situations": Situations(seen=tuple(seen)), "progress_met": measured}
        return self.model_copy().knowing(**found)

    @cached_property
    def drawable(self) -> Self:
        """With an environment that can render. EnvPool must be told so when it is made."""
        if not self.title.startswith("envpool:"):
            return self
        fields = {name: getattr(self, name) for name in type(self).model_fields}
        return type(self)(**fields | {"options": self.options | {"render_mode": "rgb_array"}})

    @cached_property
    def env(self) -> Environment:
        """It opens batches of copies."""
        return Environment(self)

    @cached_property
    def reader(self) -> Reader:
        """The user's functions, behind checks of what they give."""
        functions = {key: code for key in MEASURES if (code := getattr(self, key))}
        named = {key: getattr(self, key) for key in Words.model_fields.keys() - {"functions"}}
        return Reader(Words(**named, functions=functions), self.actions, bool(self.prototypes))

    @cached_property
    def situations(self) -> Situations:
        """The distinct descriptions of random play, with their counts."""
        if not self.samples:
            raise GuiderailError("`mechanism`: use `situations` in `ask`, `scripted` or `scramble`")
        if self.situation and self.env.backend != "jax":
            raise GuiderailError("`situation` is only for an environment that is written in JAX")
        return Situations.met(self.env, self.reader, self.samples)

    @cached_property
    def progress_met(self) -> list[tuple[str, float]]:
        """The description and the `progress` at each step of random play."""
        reader, progress = self.reader, self.reader.functions["progress"]
        return self.sampled(lambda *at: (reader.read(*at, ruled=False)[0], progress(*at)))

    def sampled(self, measure: Callable[[Any, Any], T]) -> list[T]:
        """A function of each observation of random play and its info, the same in each call."""
        return sampled(self.env, self.samples, lambda at, row: measure(at.obs[row], at.info[row]))

    @cached_property
    def scales(self) -> Scales:
        """Of the network's inputs, and of the rewards."""
        return self._survey[0]

    @cached_property
    def usual_success(self) -> UsualSuccess:
        """How the environment itself marks success."""
        return self._survey[1]

    @cached_property
    def _survey(self) -> tuple[Scales, UsualSuccess]:
        env, signs, lengths, truncated = self.env, SuccessSigns(), list[int](), list[bool]()
        survey = Survey(env.encoder, env.agents)
        for transition in random_play(env, self.samples, named=False):
            survey.add(transition)
            signs.add(transition)
            step, after = transition.step, transition.next_step
            if step.may_have(ended := after.over & step.active):
                lengths += after.time[ended].tolist()
                truncated += after.truncated[ended].tolist()
        refuse_own_limit(env, lengths, truncated)
        return survey.scales(), signs.usual()
