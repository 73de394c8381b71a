"""A batch of environments that are written in JAX: for a jitted rollout, or stepped from Python."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from guiderail.envs.adapters.backends.drivers import MASK, Driver
from guiderail.envs.adapters.backends.pure import Pure, Timestep
from guiderail.envs.adapters.backends.rows import Rows
from guiderail.envs.adapters.batch import Batch, Results
from guiderail.envs.adapters.user.user_code import called
from guiderail.rl.interfaces import Array, State, Step

if TYPE_CHECKING:
    from guiderail.envs.adapters.environment import Environment

RESET_SHARE = 32  # one environment in so many is reset at a time


@partial(jax.jit, static_argnums=(0, 1))
def _blank(env: Pure, num_envs: int) -> Timestep:
    one = jax.eval_shape(env.init, jax.random.key(0))
    blank: Timestep = jax.tree.map(lambda leaf: jnp.zeros((num_envs, *leaf.shape), leaf.dtype), one)
    return blank


def _reset_where(env: Pure, now: Timestep, due: Array, key_of: Callable[..., Array]) -> Timestep:
    """A reset may cost far more than a step, and few end at once. So only those due are made."""
    handful = -(-len(due) // RESET_SHARE)

    def reset_some(carry: tuple[Timestep, Array]) -> tuple[Timestep, Array]:
        now, due = carry
        envs = (
            due.argmax()[None]
            if handful == 1
            else jnp.nonzero(due, size=handful, fill_value=len(due))[0]
        )
        fresh = jax.vmap(lambda at: env.init(key_of(at)))(envs)

        def put(every: Array, some: Array) -> Array:
            return every.at[envs].set(some, mode="drop")

        return jax.tree.map(put, now, fresh), put(due, False)

    return lax.while_loop(lambda carry: carry[1].any(), reset_some, (now, due))[0]


def _step(env: Pure, now: Timestep, actions: Array) -> Timestep:
    """In the types of the first state, which a loop must keep."""
    by_env = actions.reshape(-1, env.agents, *actions.shape[1:])
    after = jax.vmap(env.step)(now.state, by_env)
    same: Timestep = jax.tree.map(
        lambda new, old: new if new.dtype == old.dtype else new.astype(old.dtype), after, now
    )
    return same


def _rows(tree: Any) -> Any:
    """Merge the env and agent axes."""
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), tree)


class JaxBatch(Batch):
    """Its state is the environments' last `Timestep`, and the key that their episodes come from."""

    def __init__(self, env: "Environment", pure: Pure, num_envs: int, seed: int) -> None:
        super().__init__(env, num_envs)
        self._pure, self._seed = pure, seed

    def __eq__(self, other: object) -> bool:
        """The seed is only in the state, so batches that differ in it share compiled programs."""
        return isinstance(other, JaxBatch) and hash(other) == hash(self) and other.env is self.env

    def __hash__(self) -> int:
        return hash((self.env, self.num_envs))

    def blank(self) -> tuple[State, Step]:
        now = _blank(self._pure, self.num_envs)
        step = self._blank_step(_rows(now.obs), None, jnp)
        if goals := self.env.goals:  # so that one that cannot be traced is found at once
            jax.eval_shape(goals.holding, step, step.active)
        return (now, jax.random.key(self._seed)), step

    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:
        (now, key), numbers = state, step.episode + self.num_envs
        rows = step.over & (numbers < episodes)

        def key_of(env: Array) -> Array:
            return jax.random.fold_in(key, numbers[env * self.agents])

        now = _reset_where(self._pure, now, rows[:: self.agents], key_of)
        return (now, key), self._restarted(step, self._results(now, rows), rows, numbers)

    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:
        now = _step(self._pure, state[0], self.env.actions.for_environments(action))
        return (now, state[1]), self._stepped(step, self._results(now, step.active))

    def _results(self, now: Timestep, present: Array) -> Results:
        obs, reward, terminated, truncated, mask = _rows(now[1:])
        mask = mask if self.env.spec.masks else None
        return Results(obs, None, present, reward * present, terminated, truncated, mask)

    def _inputs(self, obs: Any, achieved: Array) -> Array:
        return self.env.encoder(obs, achieved, jnp)


@partial(jax.jit, static_argnums=0, donate_argnums=1)
def _reset_by_seed(env: Pure, now: Timestep, due: Array, seeds: Array) -> Timestep:
    return _reset_where(env, now, due, lambda at: jax.random.key(seeds[at]))


_step_once = jax.jit(_step, static_argnums=0, donate_argnums=1)


def unstacked(batch: Any) -> list[Any]:
    leaves, structure = jax.tree.flatten(batch)
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


class FromPython:
    """A `Backend`, for random play, tests, a user's trainer and guidance that cannot be traced."""

    seeds_episodes = resets_at_will = True
    drivers: Sequence[Driver] = ()

    def __init__(self, pure: Pure, num_envs: int, subject: str, masks: bool) -> None:
        self._pure, self.num_envs, self._subject, self._masks = pure, num_envs, subject, masks
        self._now = called(f"{subject} its reset", _blank, pure, num_envs)
        self._ended = np.ones(num_envs * pure.agents, bool)

    def reset(self, seeds: Mapping[int, int]) -> tuple[list[int], Results]:
        due, every = np.zeros(self.num_envs, bool), np.zeros(self.num_envs, np.uint32)
        due[[*seeds]], every[[*seeds]] = True, [*seeds.values()]
        given = self._pure, self._now, due, every
        self._now = called(f"{self._subject} its reset", _reset_by_seed, *given)
        self._ended &= ~due.repeat(self._pure.agents)
        return list(seeds), self._results(~self._ended)

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Results:
        self._now = called(f"{self._subject} its step", _step_once, self._pure, self._now, actions)
        results = self._results(playing & ~self._ended)
        self._ended |= results.terminated | results.truncated
        self._pure.check(self._now.state, self._subject)
        return results

    def _results(self, present: np.ndarray) -> Results:
        obs, reward, terminated, truncated, mask = _rows(jax.tree.map(np.array, self._now[1:]))
        infos = [{}] * len(present) if mask is None else [{MASK: row} for row in mask]
        reward, mask = np.where(present, reward, np.float64(0)), mask if self._masks else None
        return Results(Rows(obs, unstacked), infos, present, reward, terminated, truncated, mask)

    def render(self) -> None:
        """It draws nothing."""

    def close(self) -> None:
        """It holds nothing that needs closing."""
