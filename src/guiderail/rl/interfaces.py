"""An environment and a guide, as the standard learner sees them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, Literal, NamedTuple, Protocol, Self

import numpy as np
from jaxtyping import Bool, Float

Phase = Literal["train", "test", "validation"]


class Agent(Protocol):
    inputs: Float[np.ndarray, "inputs"]
    legal: Bool[np.ndarray, "actions"]
    observation: Any
    info: Mapping[str, Any]
    active: bool
    reward: float
    truncated: bool
    seen: Any
    holds: Any
    taken_over: bool
    life_lost: bool


class Env(Protocol):
    """`guiderail.envs.CheckedEnv` is one, and explains each part."""

    steps: int
    episode_return: float
    over: bool
    limit: int
    num_actions: int
    points: Float[np.ndarray, "actions size"] | None  # the named actions, if they are continuous

    @property
    def agents(self) -> Sequence[Agent]: ...
    @property
    def space(self) -> Any: ...
    @property
    def actions(self) -> Any: ...
    @property
    def encoder(self) -> Any: ...
    @property
    def jitted(self) -> Any: ...
    @property
    def changes(self) -> dict[str, float]: ...

    def cut(self, steps: int) -> dict[str, float]: ...

    def copies(self, count: int) -> AbstractContextManager[Sequence[Self]]: ...

    def seed_of(self, phase: Phase, seed: int, episode: int) -> int: ...

    def reset(self, phase: Phase, seed: int, episode: int) -> None: ...

    def step(self, choices: Sequence[np.ndarray] | np.ndarray) -> None: ...


class Table(NamedTuple):
    """A prior by situation, for a jitted rollout.

    Attributes:
        situation: Gives a few whole numbers for an observation, under `jit`.
        probs: Gives the prior for one result of that, as a number or a list.
    """

    situation: Callable[[Any], Any]
    probs: Callable[[Any], np.ndarray]


class Prior(NamedTuple):
    """What the policy is kept near.

    Attributes:
        probs: Takes an observation and its info. Gives each named action a probability above 0.
            It may put the work off, by giving an object with `__array__`. That is read after the
            rollout.
        kl_weight: The weight of the policy's divergence from it.
        decay: The last share of training, over which that weight falls to zero.
        table: The same prior, in a form that is quicker in an environment written in JAX.
    """

    probs: Callable[[Any, Mapping[str, Any]], np.ndarray]
    kl_weight: float
    decay: float
    table: Table | None = None
