"""A warm start: the network learns what the planner does, and what that earns."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array

from guiderail.envs.excavation import rules
from guiderail.envs.excavation.machine import WAIT
from guiderail.envs.excavation.rewards import shaped_reward
from guiderail.envs.excavation.rules import State
from guiderail.envs.excavation.training_maps import TrainingMaps, training_maps
from guiderail.errors import GuiderailError
from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.loop import Scalars
from guiderail.rl.optimiser import TrainState
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.learning.policy_file import FILE
from guiderail.studies.excavation.learning.scripted.planner import Planner, Scene, scene_of
from guiderail.studies.excavation.learning.settings import Cloning, Network
from guiderail.studies.excavation.maps import read_training_levels
from guiderail.study import Job, Run

NUM_ENVS, LONGEST = 64, 250  # steps; a longer episode is one in which the planner is lost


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
    return states, (
        networks.observe_batch(network, states),
        jax.vmap(scene_of)(states),
        reward,
        success,
    )


def _demonstrate(settings: Cloning, states: State) -> Examples:
    """The steps of those episodes that the planner completes."""
    planners, actions = [Planner() for _ in range(NUM_ENVS)], np.full(NUM_ENVS, WAIT, np.int32)
    steps, rewards = [], []
    for _ in range(LONGEST):
        states, shown = _advance(settings.network, states, actions)
        obs, scenes, reward, done = jax.device_get(shown)
        rewards.append(reward * (actions != WAIT))
        actions = np.full(NUM_ENVS, WAIT, np.int32)
        for env in np.flatnonzero(~done):
            actions[env] = planners[env].act(Scene._make(part[env] for part in scenes))
        steps.append((*obs, actions))
        if done.all():
            break
    earned = np.array([*rewards[1:], 0 * reward], np.float32)
    for at in reversed(range(len(earned) - 1)):
        earned[at] += settings.gamma * earned[at + 1]
    examples = Examples._make((*rules.stacked(steps), earned))
    kept: Examples = jax.tree.map(lambda leaf: leaf[(examples.action != WAIT) & done], examples)
    return kept


def demonstrations(settings: Cloning, maps: TrainingMaps, seed: int) -> Examples:
    rng, parts = np.random.default_rng([seed, 1]), []
    for first in range(0, settings.clone.episodes, NUM_ENVS):
        levels = (first + np.arange(NUM_ENVS)) % len(settings.levels)
        parts.append(_demonstrate(settings, maps.start(levels, rng.integers(2**31, size=NUM_ENVS))))
    examples: Examples = jax.tree.map(lambda *leaves: np.concatenate(leaves), *parts)
    if not len(examples.action):
        raise GuiderailError("the planner completed no training map, so there is nothing to clone")
    return examples


@partial(jax.jit, static_argnums=0)
def _epoch(
    settings: Cloning, learning: TrainState, examples: Examples, batches: Array, rates: Array
) -> tuple[TrainState, Array]:
    def loss(params: Any, part: Examples) -> tuple[Array, Array]:
        logits, value = networks.apply(settings.network, params, part.inputs)
        chosen = ppo.categorical(logits, value, part.allowed, part.action, logits).log_prob
        return (optax.huber_loss(value, part.earned) - chosen).mean(), -chosen.mean()

    def update(learning: TrainState, batch: tuple[Array, Array]) -> tuple[TrainState, Array]:
        part = jax.tree.map(lambda leaf: leaf[batch[0]], examples)
        grads, cross_entropy = jax.grad(loss, has_aux=True)(learning.params, part)
        return optimiser.apply_gradients(learning, grads, batch[1], settings.clone), cross_entropy

    learning, cross_entropies = jax.lax.scan(update, learning, (batches, rates))
    return learning, jnp.mean(cross_entropies)


def clone(settings: Cloning, maps: TrainingMaps, run: loop.RunContext) -> Any:
    """The parameters, after a rate that falls to zero."""
    examples = jax.device_put(demonstrations(settings, maps, run.seed))
    count, imitation = len(examples.action), settings.clone
    updates = -(-count // imitation.batch)

    def epoch(learning: TrainState, index: int) -> tuple[TrainState, list[Scalars]]:
        order = np.random.default_rng([run.seed, 2, index]).permutation(count)
        rates = imitation.lr * (1 - (index + np.arange(updates) / updates) / imitation.epochs)
        batches = np.resize(order, (updates, imitation.batch))
        learning, cross_entropy = _epoch(settings, learning, examples, batches, rates)
        return learning, [{"step": (index + 1) * count, "cross_entropy": float(cross_entropy)}]

    fresh = networks.initialiser(settings.network)(jax.random.key(run.seed))
    return loop.train(run, optimiser.init(fresh, imitation), epoch, imitation.epochs)[0].params


def run(job: Job[Cloning]) -> None:
    settings = job.settings
    levels = read_training_levels(job.inputs["maps"], settings.levels)

    def train(run: Run) -> None:
        params = clone(settings, training_maps(levels, settings.mirrored, run.seed), run)
        Policy(settings.network, params).save(run.out / FILE)

    job.each_seed(train)
