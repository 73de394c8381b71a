"""A warm start: the network learns what the planner does, and what that earns."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from guiderail.errors import GuiderailError
from guiderail.rl import loop, ppo
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.optimiser import Learning, begin, descend
from guiderail.studies.excavation.drivers import networks
from guiderail.studies.excavation.drivers.planner import Planner, Scene
from guiderail.studies.excavation.drivers.policy import Policy
from guiderail.studies.excavation.drivers.policy_file import FILE
from guiderail.studies.excavation.drivers.scenes import scene_of
from guiderail.studies.excavation.learning.course import Course, course_for, shaped_reward
from guiderail.studies.excavation.learning.settings import Cloning, Network
from guiderail.studies.excavation.machine import WAIT
from guiderail.studies.excavation.simulator import rules
from guiderail.studies.excavation.simulator.rules import State
from guiderail.study import Job, Run

WORLDS, LONGEST = 64, 250  # steps; a longer episode is one in which the planner is lost


class Examples(NamedTuple):
    inputs: Any
    allowed: Array
    action: Array
    earned: Array  # from that step on, discounted


@partial(jax.jit, static_argnums=0)
def _advance(network: Network, before: State, actions: Array) -> tuple[State, Any]:
    states, effects = jax.vmap(rules.step)(before, actions)
    success = jax.vmap(rules.succeeded)(states)
    reward = jax.vmap(shaped_reward)(before, states, effects)
    return states, (networks.sense(network, states), jax.vmap(scene_of)(states), reward, success)


def _demonstrate(settings: Cloning, states: State) -> Examples:
    """The steps of those episodes that the planner completes."""
    planners, actions = [Planner() for _ in range(WORLDS)], np.full(WORLDS, WAIT, np.int32)
    steps, rewards = [], []
    for _ in range(LONGEST):
        states, shown = _advance(settings.network, states, actions)
        seen, scenes, reward, done = jax.device_get(shown)
        rewards.append(reward * (actions != WAIT))
        actions = np.full(WORLDS, WAIT, np.int32)
        for world in np.flatnonzero(~done):
            actions[world] = planners[world].act(Scene._make(part[world] for part in scenes))
        steps.append((*seen, actions))
        if done.all():
            break
    earned = np.array([*rewards[1:], 0 * reward], np.float32)
    for at in reversed(range(len(earned) - 1)):
        earned[at] += settings.gamma * earned[at + 1]
    examples = Examples._make((*rules.stacked(steps), earned))
    kept: Examples = jax.tree.map(lambda leaf: leaf[(examples.action != WAIT) & done], examples)
    return kept


def demonstrations(settings: Cloning, course: Course, seed: int) -> Examples:
    rng, parts = np.random.default_rng([seed, 1]), []
    for first in range(0, settings.clone.episodes, WORLDS):
        levels = (first + np.arange(WORLDS)) % len(settings.levels)
        parts.append(_demonstrate(settings, course.start(levels, rng.integers(2**31, size=WORLDS))))
    examples: Examples = jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
    if not len(examples.action):
        raise GuiderailError("the planner completed no training map, so there is nothing to clone")
    return examples


@partial(jax.jit, static_argnums=0)
def _epoch(
    settings: Cloning, learning: Learning, examples: Examples, batches: Array, rates: Array
) -> tuple[Learning, Array]:
    def loss(params: Any, part: Examples) -> tuple[Array, Array]:
        logits, value = networks.apply(settings.network, params, part.inputs)
        chosen = ppo.judge_choice(logits, value, part.allowed, part.action, logits).log_chance
        return (optax.huber_loss(value, part.earned) - chosen).mean(), -chosen.mean()

    def update(learning: Learning, batch: tuple[Array, Array]) -> tuple[Learning, Array]:
        part = jax.tree.map(lambda leaf: leaf[batch[0]], examples)
        slope, surprise = jax.grad(loss, has_aux=True)(learning.params, part)
        return descend(learning, slope, batch[1], settings.clone), surprise

    learning, surprises = jax.lax.scan(update, learning, (batches, rates))
    return learning, jnp.mean(surprises)


def clone(settings: Cloning, course: Course, place: loop.Place) -> Any:
    """The parameters, after a rate that falls to zero."""
    examples = jax.device_put(demonstrations(settings, course, place.seed))
    count, own = len(examples.action), settings.clone
    updates = -(-count // own.batch)

    def epoch(learning: Learning, index: int) -> tuple[Learning, list[Scalars]]:
        order = np.random.default_rng([place.seed, 2, index]).permutation(count)
        rates = own.lr * (1 - (index + np.arange(updates) / updates) / own.epochs)
        batches = np.resize(order, (updates, own.batch))
        learning, surprise = _epoch(settings, learning, examples, batches, rates)
        return learning, [{"step": (index + 1) * count, "cross_entropy": float(surprise)}]

    fresh = networks.initialiser(settings.network)(jax.random.key(place.seed))
    return loop.train(place, begin(fresh, own), epoch, own.epochs)[0].params


def run(job: Job[Cloning]) -> None:
    def train(run: Run) -> None:
        params = clone(job.settings, course_for(job, run.seed), run)
        Policy(job.settings.network, params).save(run.out / FILE)

    job.each_seed(train)
