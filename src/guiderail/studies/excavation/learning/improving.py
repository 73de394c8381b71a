"""PPO on one machine at a time, alone on a whole map."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Int

from guiderail.rl import loop, ppo
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.optimiser import Learning, begin
from guiderail.rl.schedule import ramp
from guiderail.studies.excavation.drivers import networks
from guiderail.studies.excavation.drivers.policy import Policy
from guiderail.studies.excavation.drivers.policy_file import FILE
from guiderail.studies.excavation.learning.course import Course, course_for, shaped_reward
from guiderail.studies.excavation.learning.settings import Curriculum, Training
from guiderail.studies.excavation.simulator import rewards, rules
from guiderail.studies.excavation.simulator.rules import State
from guiderail.study import Job, Run, seed_folder
from guiderail.tables import write_table

PATIENCE = 80  # steps with no digging that end an episode, under shaped rewards
POINTS = 200  # on the learning curve at most


class Standing(NamedTuple):
    rung: Int[Array, ""]  # of the curriculum, or with none the level
    streak: Int[Array, ""]  # successes in a row, or failures if negative


class World(NamedTuple):
    state: State
    standing: Standing
    steps: Int[Array, ""]
    idle: Int[Array, ""]


def promoted(standing: Standing, success: Array, luck: Array, ladder: Curriculum) -> Standing:
    """From the top rung, a promotion goes to any."""
    rung, streak = standing
    streak = jnp.where(success, streak.clip(0) + 1, streak.clip(max=0) - 1)
    up, down = streak >= ladder.up_after, -streak >= ladder.down_after
    higher = jnp.where(rung + 1 < len(ladder.levels), rung + 1, luck % len(ladder.levels))
    return Standing(jnp.where(up, higher, (rung - down).clip(0)), jnp.where(up | down, 0, streak))


def _level(settings: Training, rung: Array) -> Array:
    ladder = settings.curriculum.levels if settings.curriculum else settings.levels
    return jnp.array([settings.levels.index(level) for level in ladder])[rung]


def _begun(settings: Training, course: Course, standing: Standing, luck: Array) -> World:
    zero = jnp.zeros((), jnp.int32)
    return World(course.start(_level(settings, standing.rung), luck), standing, zero, zero)


def _advance(
    settings: Training, course: Course, world: World, action: Array, luck: Array
) -> tuple[World, tuple[Array, Array, Array]]:
    """The world goes on to a new episode where this one ends."""
    state, effect = rules.step(world.state, action)
    success, idle = rules.succeeded(state), jnp.where(effect.dug > 0, 0, world.idle + 1)
    ended = success | (world.steps >= course.max_steps[_level(settings, world.standing.rung)])
    if settings.rewards == "shaped":
        reward, ended = shaped_reward(world.state, state, effect), ended | (idle >= PATIENCE)
    else:
        reward = rewards.reward(world.state, action, effect, success, settings.rewards == "sparse")
    standing = world.standing._replace(rung=luck[0] % len(settings.levels))
    if settings.curriculum:
        standing = promoted(world.standing, success, luck[0], settings.curriculum)
    fresh = _begun(settings, course, standing, luck[1])
    going_on = World(state, world.standing, world.steps + 1, idle)
    return jax.tree.map(partial(jnp.where, ended), fresh, going_on), (reward, ended, success)


def _judge(settings: Training, params: Any, inputs: Any) -> ppo.Judged:
    seen, allowed, action, old_value, target = inputs
    logits, value = networks.apply(settings.network, params, seen)
    if limit := settings.ppo.value_clip:  # the loss is that of the worse of the two
        clipped = old_value + (value - old_value).clip(-limit, limit)
        value = jnp.where(abs(clipped - target) > abs(value - target), clipped, value)
    return ppo.judge_choice(logits, value, allowed, action, jnp.zeros_like(logits))


@partial(jax.jit, static_argnums=0, donate_argnums=(2, 3))
def _round(
    settings: Training,
    course: Course,
    learning: Learning,
    worlds: World,
    luck: tuple[Array, Array],
    orders: Array,
    weights: ppo.Weights,
) -> tuple[Learning, World, Array]:
    own, network = settings.ppo, settings.network

    def act(worlds: World, luck: tuple[Array, Array]) -> tuple[World, Any]:
        seen, allowed = networks.sense(network, worlds.state)
        logits, value = networks.apply(network, learning.params, seen)
        action = networks.sample(logits, allowed, luck[0])
        log_chance = ppo.judge_choice(logits, value, allowed, action, logits).log_chance
        worlds, outcome = jax.vmap(partial(_advance, settings, course))(worlds, action, luck[1])
        return worlds, ((seen, allowed, action, value), log_chance, *outcome)

    worlds, (inputs, log_chance, reward, ended, success) = jax.lax.scan(act, worlds, luck)
    last = networks.apply(network, learning.params, networks.sense(network, worlds.state)[0])[1]
    advantage = ppo.advantages(reward, inputs[-1], last, ended, own.gamma, own.gae)
    target, every = advantage + inputs[-1], jnp.ones_like(ended)
    batch = ppo.Batch((*inputs, target), log_chance, advantage, target, every, every)
    batch = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), batch)
    learning = ppo.update(learning, batch, partial(_judge, settings), orders, own, weights)
    return learning, worlds, jnp.stack([ended.sum(), success.sum(), reward.sum()])


def improve(
    settings: Training, course: Course, params: Any, place: loop.Place
) -> tuple[Any, list[Scalars]]:
    own, course = settings.ppo, jax.device_put(course)
    size, together = own.worlds * own.steps, -(-own.rounds // POINTS)

    def chunk(at: tuple[Learning, World], index: int) -> tuple[Any, list[Scalars]]:
        (learning, worlds), totals = at, np.zeros(3)
        rounds = range(index * together, min((index + 1) * together, own.rounds))
        for round in rounds:
            rng, shape = np.random.default_rng([place.seed, 3, round]), (own.steps, own.worlds)
            luck = rng.random(shape, np.float32), rng.integers(2**31, size=(*shape, 2), dtype="i4")
            orders = np.array([rng.permutation(size) for _ in range(own.epochs)])
            lr = own.lr * ramp(1 - round / own.rounds, own.lr_decay)
            drawn = luck, orders, ppo.Weights(lr, own.entropy, 0.0)
            learning, worlds, sums = _round(settings, course, learning, worlds, *drawn)
            totals += np.asarray(sums)
        episodes, completed, reward = totals.tolist()
        row = {
            "step": rounds.stop * size,
            "episodes": episodes,
            "reward": reward / len(rounds) / size,
            "completed": completed / max(episodes, 1),
        }
        return (learning, worlds), [row]

    rungs = np.arange(own.worlds, dtype="i4") % (1 if settings.curriculum else len(settings.levels))
    luck = np.random.default_rng([place.seed, 4]).integers(2**31, size=own.worlds)
    begun = jax.jit(jax.vmap(partial(_begun, settings), (None, 0, 0)))
    start = begin(params, own), begun(course, Standing._make((rungs, 0 * rungs)), luck)
    (learning, _), curve = loop.train(place, start, chunk, -(-own.rounds // together))
    return learning.params, curve


def run(job: Job[Training]) -> None:
    network = job.settings.network

    def train(run: Run) -> None:
        if "start" in job.inputs:
            params = Policy.load(job.inputs["start"] / seed_folder(run.seed) / FILE).params
        else:
            params = networks.initialiser(network)(jax.random.key(run.seed))
        params, curve = improve(job.settings, course_for(job, run.seed), params, run)
        Policy(network, params).save(run.out / FILE)
        write_table(run.out / "curve.csv", pd.DataFrame(curve))

    job.each_seed(train)
