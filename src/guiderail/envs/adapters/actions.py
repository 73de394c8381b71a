"""What the user's names stand for in an action space."""

from copy import deepcopy
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from math import prod
from typing import Any

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from jaxtyping import Float

from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError

MAX_UNNAMED = 4096  # actions


@dataclass(frozen=True)
class Actions:
    """A policy chooses one of the named actions or, where they are continuous, any point."""

    space: Space[Any]
    named: np.ndarray  # as the environment takes them
    # Of continuous actions. A policy's point p is the action `middle + p * reach`.
    middle: Float[np.ndarray, "size"] | None = None
    reach: Float[np.ndarray, "size"] | None = None

    @cached_property
    def points(self) -> Float[np.ndarray, "names size"] | None:
        """The prototypes as a policy's points, if its actions are continuous."""
        if self.middle is None:
            return None
        return np.array([(a.ravel() - self.middle) / self.reach for a in self.named], np.float32)

    @cached_property
    def places(self) -> list[int]:
        """Of the named actions in a mask over a Discrete space."""
        assert isinstance(self.space, Discrete)
        return [int(action - self.space.start) for action in self.named]

    def for_environments(self, choices: Any) -> Any:
        """A batch of a policy's choices, as a new array of the environment's actions."""
        space, xp = self.space, choices.__array_namespace__()
        if self.reach is None:
            return xp.asarray(self.named)[choices]
        assert isinstance(space, Box)
        actions = (choices * self.reach + self.middle).reshape(-1, *space.shape)
        return actions.clip(space.low, space.high).astype(space.dtype)

    def named_choices(self, places: Any) -> Any:
        """The named actions at some places, as a policy's choices."""
        if self.points is None:
            return places
        return places.__array_namespace__().asarray(self.points)[places]

    def random_choice(self, legal: np.ndarray, random: np.random.Generator, named: bool) -> Any:
        """For one agent. Unless `named`, a continuous action is anywhere in its range."""
        if self.points is not None and not named:
            return random.uniform(-1, 1, self.points.shape[1])
        places = np.flatnonzero(legal)
        return self.named_choices(places[random.integers(len(places))])

    @property
    def trainer_space(self) -> Space[Any]:
        """What a user's own trainer chooses from."""
        return Discrete(len(self.named)) if self.reach is None else deepcopy(self.space)

    def as_choice(self, action: Any) -> Any:
        """An action of `trainer_space` as a policy's choice, unchecked."""
        return (
            action.reshape(())
            if self.reach is None
            else (action.ravel() - self.middle) / self.reach
        )

    def from_trainer(self, action: Any, key: str = "trainer") -> np.ndarray:
        """As `as_choice`, with a check."""
        size, count = 1 if self.reach is None else len(self.reach), len(self.named)
        try:
            given = np.asarray(action, float).reshape(size)
        except (TypeError, ValueError):
            given = np.full(size, np.nan)
        if self.reach is None and given[0] in range(count):
            return np.array(int(given[0]))
        if self.reach is not None and np.isfinite(given).all():
            return np.asarray(self.as_choice(given))
        raise GuiderailError(f"`{key}`: its action {brief(action)} is not in {self.trainer_space}")


def with_names(spec: EnvSpec, space: Space[Any]) -> EnvSpec:
    """Where the user names no actions, they go by their numbers, or by the ends of a Box."""
    if spec.actions or not isinstance(space, Discrete | Box | MultiDiscrete | MultiBinary):
        return spec
    named: dict[str, Any]
    if isinstance(space, Box):
        low = np.where(space.bounded_below, space.low, np.minimum(space.high - 2, -1))
        high = np.where(space.bounded_above, space.high, np.maximum(low + 2, 1))
        named = {"lowest": low, "middle": ((low + high) / 2).astype(space.dtype), "highest": high}
    else:
        sizes: Any = space.n if isinstance(space, Discrete) else getattr(space, "nvec", 2)
        counts = np.broadcast_to(sizes, space.shape or ()).ravel()
        if prod(counts.tolist()) > MAX_UNNAMED:
            raise GuiderailError(
                f"`actions`: {spec.title} has over {MAX_UNNAMED:,}; name those that matter"
            )
        every = np.array([*product(*map(range, counts))]) + np.ravel(getattr(space, "start", 0))
        named = {f"action {' '.join(map(str, action))}": action for action in every}
    return spec.model_copy(update={"actions": tuple(named), "prototypes": tuple(named.values())})


def actions_in(space: Space[Any], spec: EnvSpec) -> Actions:
    if not isinstance(space, Discrete | Box | MultiDiscrete | MultiBinary):
        raise GuiderailError(
            f"`environment`: its actions are {brief(space)}; wrap it so that they are Discrete, "
            "Box, MultiDiscrete or MultiBinary"
        )
    if spec.prototypes is None:
        return Actions(space, _numbered(space, spec))
    pairs = zip(spec.actions, spec.prototypes, strict=True)
    named = np.array([_prototype(space, *pair) for pair in pairs])
    if not (isinstance(space, Box) and space.dtype and space.dtype.kind == "f"):
        return Actions(space, named)
    spanned = np.array(named, float)
    low = np.where(space.bounded_below, space.low, spanned.min(axis=0)).ravel()
    high = np.where(space.bounded_above, space.high, spanned.max(axis=0)).ravel()
    return Actions(space, named, (low + high) / 2, np.where(high > low, (high - low) / 2, 1))


def _numbered(space: Space[Any], spec: EnvSpec) -> np.ndarray:
    if not isinstance(space, Discrete):
        kind = "continuous" if isinstance(space, Box) else "not a single choice"
        space.seed(0)
        example = ", ".join(
            f"{n}: {space.sample().round(1).astype(float).round(1).tolist()}"
            for n in spec.actions[:2]
        )
        raise GuiderailError(
            f"`actions`: those of {spec.title} are {kind} ({brief(space)}), so each name "
            f"needs a prototype, as in `actions: {{{example}}}`"
        )
    if len(spec.actions) != space.n:
        raise GuiderailError(
            f"`actions`: there are {len(spec.actions)} names, but {spec.title} has "
            f"{space.n} actions; name each one, in the order of their numbers"
        )
    return np.arange(space.start, space.start + space.n)


def _prototype(space: Space[Any], name: str, value: Any) -> Any:
    try:
        exact = np.array(value, float).reshape(space.shape or ())
        action = exact.astype(space.dtype) if np.isfinite(exact).all() else None
    except (TypeError, ValueError):
        action = None
    if action is None or not np.allclose(action, exact) or not space.contains(action):
        raise GuiderailError(
            f"`actions`: '{name}' is {brief(value)}, which is not in {brief(space)}"
        )
    return action
