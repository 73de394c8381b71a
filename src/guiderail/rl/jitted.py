"""The rollout in an environment that is written in JAX: one `scan`, with the guidance inside it."""

import logging
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from guiderail.errors import UntraceableError
from guiderail.rl.interfaces import Array, Context, Envs, Guidance, State, Step
from guiderail.rl.rollout import ENDLESS, GUIDANCE_NOISE, Carry, Noise, Play, Rollout

log = logging.getLogger(__name__)


@lru_cache(maxsize=4)  # the runs of an arm share it, unless each has guidance of its own
def _compiled(
    envs: Envs, guidance: Guidance, act: Callable[..., Any], value: Callable[..., Array]
) -> Callable[..., tuple[Carry, Rollout]]:
    game = Play(envs, guidance, training=True)

    def scan(
        carry: Carry, params: Any, noise: Noise, progress: Array, episodes: Array
    ) -> tuple[Carry, Rollout]:
        def one_step(before: Carry, noise: Noise) -> tuple[Carry, Rollout]:
            def actor(policy: State, step: Step) -> Any:
                return act(params, policy, step.inputs, step.legal, noise.policy)

            carry, transition = game.transition(before, actor, progress, noise.guidance, episodes)
            step = carry.step
            bootstrap = lax.cond(
                step.truncated.any(),
                lambda: step.truncated * value(params, carry.policy, step.inputs),
                lambda: jnp.zeros(len(step.over)),
            )
            same_types = jax.tree.map(lambda new, old: new.astype(old.dtype), carry, before)
            return same_types, Rollout.row(transition, bootstrap)

        return lax.scan(one_step, carry, noise)

    return jax.jit(scan)


class JittedRollouts:
    """As `HostRollouts`."""

    def __init__(self, game: Play, act: Callable[..., Any], value: Callable[..., Array]) -> None:
        self.game, self._compiled = game, _compiled(game.envs, game.guidance, act, value)

    def collect(
        self, carry: Carry, params: Any, noise: Noise, progress: float, episodes: int = ENDLESS
    ) -> tuple[Carry, Rollout]:
        """A rollout that lacked some advice is played again, so it never depends on who asked."""
        while True:
            end, rollout = self._compiled(carry, params, noise, float(progress), episodes)
            if (advised := self.game.guidance.ask(carry.guidance, end.guidance)) is None:
                return end, rollout
            carry = carry._replace(guidance=advised)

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
        guidance.situations(step)
        guidance.adjust(state, step, action_for(step))
        guidance.reward(state, step, step)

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
