"""What the user's names stand for in an action space."""

from copy import deepcopy
from itertools import product
from math import prod
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete
from jaxtyping import Float

from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError

MAX_UNNAMED = 4096  # actions


class Actions(NamedTuple):
    """A policy chooses one of the named actions or, where they are continuous, any point."""

    space: Space[Any]
    named: list[Any]  # as the environment takes them
    # Of continuous actions. A policy's point p is the action `middle + p * reach`.
    middle: Float[np.ndarray, "size"] | None = None
    reach: Float[np.ndarray, "size"] | None = None

    @property
    def points(self) -> Float[np.ndarray, "names size"] | None:
        """The prototypes as a policy's points, if its actions are continuous."""
        if self.middle is None:
            return None
        return np.array([(a.ravel() - self.middle) / self.reach for a in self.named], np.float32)

    @property
    def places(self) -> list[int]:
        """Of the named actions in a mask over a Discrete space."""
        assert isinstance(self.space, Discrete)
        return [int(action - self.space.start) for action in self.named]

    def for_environment(self, choice: np.ndarray) -> Any:
        """Always a new array, since an environment may edit the one that it is given."""
        if self.reach is not None:
            return self._point(choice)
        action = self.named[int(choice)]
        return action if isinstance(action, int) else action.copy()

    def for_jit(self, choice: Any) -> Any:
        import jax.numpy as jnp

        return jnp.asarray(self.named)[choice] if self.reach is None else self._point(choice)

    def _point(self, choice: Any) -> Any:
        space = self.space
        assert isinstance(space, Box)
        action = (choice * self.reach + self.middle).reshape(space.shape)
        return action.clip(space.low, space.high).astype(space.dtype)

    @property
    def trainer_space(self) -> Space[Any]:
        """What a user's own trainer chooses from."""
        return Discrete(len(self.named)) if self.reach is None else deepcopy(self.space)

    def from_trainer(self, action: Any, key: str = "trainer") -> np.ndarray:
        """As a policy's choice."""
        size, count = 1 if self.reach is None else len(self.reach), len(self.named)
        try:
            given = np.asarray(action, float).reshape(size)
        except (TypeError, ValueError):
            given = np.full(size, np.nan)
        if self.reach is None and given[0] in range(count):
            return np.array(int(given[0]))
        if self.reach is not None and np.isfinite(given).all():
            return np.asarray((given - self.middle) / self.reach)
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
                f"`actions`: {spec.environment} has over {MAX_UNNAMED:,}; name those that matter"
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
    named = [_prototype(space, *pair) for pair in zip(spec.actions, spec.prototypes, strict=True)]
    if not (isinstance(space, Box) and space.dtype and space.dtype.kind == "f"):
        return Actions(space, named)
    spanned = np.array(named, float)
    low = np.where(space.bounded_below, space.low, spanned.min(axis=0)).ravel()
    high = np.where(space.bounded_above, space.high, spanned.max(axis=0)).ravel()
    return Actions(space, named, (low + high) / 2, np.where(high > low, (high - low) / 2, 1))


def _numbered(space: Space[Any], spec: EnvSpec) -> list[int]:
    if not isinstance(space, Discrete):
        kind = "continuous" if isinstance(space, Box) else "not a single choice"
        space.seed(0)
        example = ", ".join(
            f"{n}: {space.sample().round(1).astype(float).round(1).tolist()}"
            for n in spec.actions[:2]
        )
        raise GuiderailError(
            f"`actions`: those of {spec.environment} are {kind} ({brief(space)}), so each name "
            f"needs a prototype, as in `actions: {{{example}}}`"
        )
    if len(spec.actions) != space.n:
        raise GuiderailError(
            f"`actions`: there are {len(spec.actions)} names, but {spec.environment} has "
            f"{space.n} actions; name each one, in the order of their numbers"
        )
    return list(range(space.start, space.start + space.n))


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
    return int(action) if isinstance(space, Discrete) else action
