"""PPO on one machine at a time, alone on a whole map."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Int

from guiderail.envs.excavation import rewards, rules
from guiderail.envs.excavation.rewards import shaped_reward
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.training_maps import TrainingMaps, training_maps
from guiderail.io import write_table
from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.loop import Scalars
from guiderail.rl.networks import sample
from guiderail.rl.optimiser import TrainState
from guiderail.rl.schedule import ramp
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.policy_file import FILE
from guiderail.studies.excavation.learning.settings import Curriculum, Training
from guiderail.studies.excavation.maps import read_training_levels
from guiderail.study import Job, Run, seed_folder

PATIENCE = 80  # steps with no digging that end an episode, under shaped rewards
POINTS = 200  # on the learning curve at most


class Standing(NamedTuple):
    rung: Int[Array, ""]  # of the curriculum, or with none the level
    streak: Int[Array, ""]  # successes in a row, or failures if negative


class Env(NamedTuple):
    state: State
    standing: Standing
    steps: Int[Array, ""]
    idle: Int[Array, ""]


def promoted(standing: Standing, success: Array, noise: Array, ladder: Curriculum) -> Standing:
    """From the top rung, a promotion goes to any."""
    rung, streak = standing
    streak = jnp.where(success, streak.clip(0) + 1, streak.clip(max=0) - 1)
    up, down = streak >= ladder.up_after, -streak >= ladder.down_after
    higher = jnp.where(rung + 1 < len(ladder.levels), rung + 1, noise % len(ladder.levels))
    return Standing(jnp.where(up, higher, (rung - down).clip(0)), jnp.where(up | down, 0, streak))


def _level(settings: Training, rung: Array) -> Array:
    ladder = settings.curriculum.levels if settings.curriculum else settings.levels
    return jnp.array([settings.levels.index(level) for level in ladder])[rung]


def _begun(settings: Training, maps: TrainingMaps, standing: Standing, noise: Array) -> Env:
    zero = jnp.zeros((), jnp.int32)
    return Env(maps.start(_level(settings, standing.rung), noise), standing, zero, zero)


def _advance(
    settings: Training, maps: TrainingMaps, env: Env, action: Array, noise: Array
) -> tuple[Env, tuple[Array, Array, Array]]:
    """The env goes on to a new episode where this one ends."""
    state, effect = rules.step(env.state, action)
    success, idle = rules.succeeded(state), jnp.where(effect.dug > 0, 0, env.idle + 1)
    ended = success | (env.steps >= maps.max_steps[_level(settings, env.standing.rung)])
    if settings.rewards == "shaped":
        reward, ended = shaped_reward(env.state, state, effect), ended | (idle >= PATIENCE)
    else:
        reward = rewards.reward(env.state, action, effect, success, settings.rewards == "sparse")
    standing = env.standing._replace(rung=noise[0] % len(settings.levels))
    if settings.curriculum:
        standing = promoted(env.standing, success, noise[0], settings.curriculum)
    fresh = _begun(settings, maps, standing, noise[1])
    going_on = Env(state, env.standing, env.steps + 1, idle)
    return jax.tree.map(partial(jnp.where, ended), fresh, going_on), (reward, ended, success)


def _evaluate(settings: Training, params: Any, inputs: Any) -> ppo.PolicyOutput:
    obs, allowed, action, old_value, target = inputs
    logits, value = networks.apply(settings.network, params, obs)
    if limit := settings.ppo.value_clip:  # the loss is that of the worse of the two
        clipped = old_value + (value - old_value).clip(-limit, limit)
        value = jnp.where(abs(clipped - target) > abs(value - target), clipped, value)
    return ppo.categorical(logits, value, allowed, action, jnp.zeros_like(logits))


@partial(jax.jit, static_argnums=0, donate_argnums=(2, 3))
def _iterate(
    settings: Training,
    maps: TrainingMaps,
    state: TrainState,
    envs: Env,
    noise: tuple[Array, Array],
    order: Array,
    coefficients: ppo.Coefficients,
) -> tuple[TrainState, Env, Array, ppo.Diagnostics]:
    """Also gives the sums of episodes, successes and rewards, and PPO's diagnostics."""
    network = settings.network

    def act(envs: Env, noise: tuple[Array, Array]) -> tuple[Env, ppo.Transition]:
        obs, allowed = networks.observe_batch(network, envs.state)
        logits, value = networks.apply(network, state.params, obs)
        action = sample(logits, allowed, noise[0])
        log_prob = ppo.categorical(logits, value, allowed, action, logits).log_prob
        envs, outcome = jax.vmap(partial(_advance, settings, maps))(envs, action, noise[1])
        return envs, ppo.Transition((obs, allowed, action, value), log_prob, value, *outcome)

    def value(envs: Env) -> Array:
        return networks.apply(
            network, state.params, networks.observe_batch(network, envs.state)[0]
        )[1]

    envs, batch, steps = ppo.collect(act, value, envs, noise, settings.ppo)
    batch, evaluate = (
        batch._replace(inputs=(*batch.inputs, batch.target)),
        partial(_evaluate, settings),
    )
    state, diagnostics = ppo.update(state, batch, evaluate, order, settings.ppo, coefficients)
    sums = jnp.stack([steps.done.sum(), steps.info.sum(), steps.reward.sum()])
    return state, envs, sums, diagnostics


def improve(
    settings: Training, maps: TrainingMaps, params: Any, run: loop.RunContext
) -> tuple[Any, list[Scalars]]:
    budget, maps = settings.ppo, jax.device_put(maps)
    size, shape = budget.batch_size, (budget.num_steps, budget.num_envs)
    together = -(-budget.iterations // POINTS)

    def one_point(carry: tuple[TrainState, Env], point: int) -> tuple[Any, list[Scalars]]:
        (state, envs), totals = carry, np.zeros(3)
        iterations = range(point * together, min((point + 1) * together, budget.iterations))
        for index in iterations:
            rng = np.random.default_rng([run.seed, 3, index])
            noise = rng.random(shape, np.float32), rng.integers(2**31, size=(*shape, 2), dtype="i4")
            lr = budget.lr * ramp(1 - index / budget.iterations, budget.lr_decay)
            order = ppo.permutations(rng, size, budget.epochs)
            given = noise, order, ppo.Coefficients(lr, budget.entropy)
            state, envs, sums, diagnostics = _iterate(settings, maps, state, envs, *given)
            totals += np.asarray(sums)
        episodes, completed, reward = totals.tolist()
        row = {
            "step": iterations.stop * size,
            "episodes": episodes,
            "reward": reward / len(iterations) / size,
            "completed": completed / max(episodes, 1),
        }
        return (state, envs), [row, ppo.logged(iterations.stop * size, diagnostics)]

    rungs = np.arange(budget.num_envs, dtype="i4") % (
        1 if settings.curriculum else len(settings.levels)
    )
    noise = np.random.default_rng([run.seed, 4]).integers(2**31, size=budget.num_envs)
    begun = jax.jit(jax.vmap(partial(_begun, settings), (None, 0, 0)))
    start = optimiser.init(params, budget), begun(maps, Standing._make((rungs, 0 * rungs)), noise)
    (state, _), curve = loop.train(run, start, one_point, -(-budget.iterations // together))
    return state.params, curve


def run(job: Job[Training]) -> None:
    settings, network = job.settings, job.settings.network
    levels = read_training_levels(job.inputs["maps"], settings.levels)

    def train(run: Run) -> None:
        if "start" in job.inputs:
            params = Policy.load(job.inputs["start"] / seed_folder(run.seed) / FILE).params
        else:
            params = networks.initialiser(network)(jax.random.key(run.seed))
        maps = training_maps(levels, settings.mirrored, run.seed)
        params, curve = improve(settings, maps, params, run)
        Policy(network, params).save(run.out / FILE)
        write_table(run.out / "curve.csv", pd.DataFrame(curve))

    job.each_seed(train)
