"""One pure environment with its state, stepped from Python."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from PIL import Image, ImageDraw, ImageFont

from guiderail.envs.core import JaxEnv, State
from guiderail.errors import GuiderailError

TEXT_PICTURE = (640, 240)
FPS = 10


class TimeStep(NamedTuple):
    """What is copied to the host after a step. All but the first two have a row for each player."""

    current_player: Any
    truncated: Any
    terminated: Any
    rewards: Any
    masks: Any
    observations: Any


def _timestep(env: JaxEnv, state: State) -> TimeStep:
    players, masks = jnp.arange(len(env.agents)), state.legal_action_mask
    if not env.simultaneous:
        masks &= (players == state.current_player)[:, None]
    observations = jax.vmap(partial(env.observe, state))(players)
    ends = state.truncated, env.finished(state)
    return TimeStep(
        state.current_player, *ends, state.rewards, masks.astype(jnp.int8), observations
    )


@partial(jax.jit, static_argnums=0)
def _reset(env: JaxEnv, seed: Array) -> tuple[State, TimeStep]:
    return (state := env.init(jax.random.key(seed))), _timestep(env, state)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _step(env: JaxEnv, state: State, action: Array) -> tuple[State, TimeStep]:
    return (state := env.step(state, action)), _timestep(env, state)


class Stepper:
    timestep: TimeStep

    def __init__(self, env: JaxEnv, render_mode: str | None) -> None:
        if render_mode not in (None, *env.render_modes):
            modes = ", ".join(env.render_modes)
            raise GuiderailError(f"{env.name}: `render_mode` should be one of: {modes}")
        self.env, self._render_mode, self._space = env, render_mode, env.action_space()
        self.metadata = {
            "name": f"{env.name}_v{env.version}",
            "render_modes": list(env.render_modes),
            "render_fps": FPS,
        }
        self._state: State | None = None

    @property
    def state(self) -> State:
        if self._state is None:
            raise GuiderailError(f"{self.env.name}: call `reset` first")
        return self._state

    def reset(self, random: np.random.Generator) -> None:
        self._keep(*_reset(self.env, np.uint32(random.integers(2**32))))

    def step(self, action: np.ndarray) -> None:
        self._keep(*_step(self.env, self.state, action))

    def checked(self, action: Any) -> np.ndarray:
        """JAX would quietly clip an index. A continuous action may lie outside its bounds."""
        space, given = self._space, np.asarray(action)
        if space.shape:
            fits = given.shape == space.shape and given.dtype.kind in "fiub"
            fits = fits and bool(np.isfinite(given).all())
        else:
            fits = space.contains(given)
        if not fits:
            raise GuiderailError(f"{self.env.name}: the action {action!r} is not in {space}")
        return given.astype(np.float32 if space.shape else np.int32)

    def _keep(self, state: State, timestep: TimeStep) -> None:
        self._state, self.timestep = state, jax.tree.map(np.array, timestep)
        if self._render_mode == "human":
            self.render()

    def observation(self, player: int) -> Any:
        return jax.tree.map(lambda rows: rows[player].copy(), self.timestep.observations)

    def render(self) -> Any:
        if self._render_mode is None:
            raise GuiderailError(f"{self.env.name}: give `make` a `render_mode` first")
        frame = self.env.render(self.state)
        if self._render_mode == "human":
            return print(frame, end="\n\n")
        if self._render_mode == "rgb_array" and isinstance(frame, str):
            image = Image.new("RGB", TEXT_PICTURE, "white")
            ImageDraw.Draw(image).text(
                (12, 12), frame, "black", ImageFont.load_default(16), spacing=10
            )
            return np.array(image)
        return frame
