"""The rollout in an environment that is written in JAX: one loop, with the guidance inside it."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from guiderail.errors import UntraceableError
from guiderail.rl.interfaces import Array, Context, Envs, Guidance, State, Step
from guiderail.rl.rollout import ENDLESS, GUIDANCE_NOISE, Carry, Noise, Play, Rollout

log = logging.getLogger(__name__)


class _Programs:
    """What is compiled for one batch, guidance and network."""

    def __init__(
        self, envs: Envs, guidance: Guidance, act: Callable[..., Any], value: Callable[..., Array]
    ) -> None:
        self._game, self._act, self._value = Play(envs, guidance, training=True), act, value
        self.scan, self.blank = jax.jit(self._scan), jax.jit(self._blank)
        self.until_pause = jax.jit(self._until_pause, donate_argnums=0)

    def _step(
        self, before: Carry, params: Any, noise: Noise, progress: Array
    ) -> tuple[Carry, Rollout]:
        def actor(policy: State, step: Step) -> Any:
            return self._act(params, policy, step.inputs, step.legal, noise.policy)

        carry, transition = self._game.step(before, actor, progress, noise.guidance)
        step = carry.step
        bootstrap = lax.cond(
            step.truncated.any(),
            lambda: step.truncated * self._value(params, carry.policy, step.inputs),
            lambda: jnp.zeros(len(step.over)),
        )
        return carry, Rollout.row(transition, bootstrap)

    def _scan(
        self, carry: Carry, params: Any, noise: Noise, progress: Array, episodes: Array
    ) -> tuple[Carry, Rollout]:
        def one_step(before: Carry, noise: Noise) -> tuple[Carry, Rollout]:
            carry, row = self._step(self._game.restart(before, episodes), params, noise, progress)
            return _typed_as(carry, before), row

        return lax.scan(one_step, carry, noise)

    def _blank(self, carry: Carry, params: Any, noise: Noise) -> Rollout:
        first = jax.tree.map(lambda leaf: leaf[0], noise)
        _, row = jax.eval_shape(self._step, carry, params, first, 0.0)
        steps = len(noise.policy)
        return jax.tree.map(lambda leaf: jnp.zeros((steps, *leaf.shape), leaf.dtype), row)  # type: ignore[no-any-return]

    def _until_pause(
        self,
        rollout: Rollout,
        carry: Carry,
        start: Array,
        params: Any,
        noise: Noise,
        progress: Array,
        episodes: Array,
    ) -> tuple[Rollout, Carry, Array]:
        """Fill rows from `start` on. A callback would do too, but JAX keeps none in its cache."""

        def one_step(loop: Any) -> Any:
            rollout, before, at, _ = loop
            carry, row = self._step(before, params, jax.tree.map(lambda x: x[at], noise), progress)
            carry = _typed_as(self._game.restart(carry, episodes), before)
            write = partial(lax.dynamic_update_index_in_dim, index=at, axis=0)
            stops = self._game.guidance.pauses(carry.guidance, carry.step)
            return (
                jax.tree.map(write, rollout, row),
                carry,
                at + 1,
                stops | (at + 1 == len(noise.policy)),
            )

        return lax.while_loop(lambda loop: ~loop[3], one_step, (rollout, carry, start, False))[:3]


def _typed_as(carry: Carry, like: Carry) -> Carry:
    return jax.tree.map(lambda new, old: new.astype(old.dtype), carry, like)  # type: ignore[no-any-return]


# Runs share them, if their envs and guidance are equal.
_programs: Callable[..., _Programs] = lru_cache(maxsize=8)(_Programs)


class JittedRollouts:
    """As `HostRollouts`."""

    def __init__(self, game: Play, act: Callable[..., Any], value: Callable[..., Array]) -> None:
        self.game, self._programs = game, _programs(game.envs, game.guidance, act, value)

    def collect(
        self, carry: Carry, params: Any, noise: Noise, progress: float, episodes: int = ENDLESS
    ) -> tuple[Carry, Rollout]:
        """A rollout that lacked some advice is played again, so it never depends on who asked."""
        play = self._with_pauses if self.game.attends else self._programs.scan
        while True:
            end, rollout = play(carry, params, noise, float(progress), episodes)
            if (advised := self.game.guidance.ask(carry.guidance, end.guidance)) is None:
                return end, rollout
            carry = carry._replace(guidance=advised)

    def _with_pauses(
        self, carry: Carry, params: Any, noise: Noise, progress: float, episodes: int
    ) -> tuple[Carry, Rollout]:
        carry, noise, at = self.game.restart(carry, episodes), jax.device_put(noise), 0
        rollout, given = (
            self._programs.blank(carry, params, noise),
            (params, noise, progress, episodes),
        )
        while at < len(noise.policy):
            rollout, carry, done = self._programs.until_pause(
                rollout, self.game.attend(carry), at, *given
            )
            at = int(done)
        return carry, rollout

    def save(self, carry: Carry) -> State:
        return carry

    def restore(self, saved: State) -> Carry:
        return jax.tree.map(jnp.asarray, saved)  # type: ignore[no-any-return]


def can_be_jitted(game: Play, action_for: Callable[[Step], Array]) -> bool:
    """Whether JAX can trace the guidance and the goals. If not, the user is told once."""
    guidance = game.guidance

    def trial(step: Step) -> None:
        context = Context(0.0, jnp.zeros((len(step.over), GUIDANCE_NOISE)), step.active)
        state = game.consult(guidance.init(step), step, context)[0]
        acting = step._replace(action=guidance.adjust(state, step, action_for(step)))
        guidance.situations(acting)
        guidance.reward(state, acting, step)

    try:
        step = game.envs.blank()[1]
        try:
            jax.eval_shape(trial, step)
        except (TypeError, IndexError) as error:  # as JAX's own errors of tracing are
            raise UntraceableError(f"`mechanism`: {type(guidance).__name__}") from error
    except UntraceableError as error:
        _warn_once(str(error))
        return False
    return True


@cache
def _warn_once(name: str) -> None:
    log.warning(
        "warning: %s cannot be traced by JAX, so its rollouts are stepped from Python", name
    )
