"""The standard learner: PPO on any environment, with a guide's prior or its coaches."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from guiderail.errors import GuiderailError
from guiderail.rl import actor_critic, curves, loop, optimiser, ppo
from guiderail.rl.actor_critic import Architecture, Inputs, Policy
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.coaching import CoachedEnv, Coaching
from guiderail.rl.interfaces import Env, Prior
from guiderail.rl.jitted import JittedCollector
from guiderail.rl.optimiser import TrainState
from guiderail.rl.reward_unit import RewardUnit
from guiderail.rl.rollout import Collector, Rollout
from guiderail.rl.schedule import ramp
from guiderail.rl.settings import MlpSettings, PpoSettings, Scales

MAX_ROLLOUT = 500_000_000  # inputs, of four bytes each

# What a checkpoint holds: the weights, the collector's bookmark, past episodes and the unit.
Carry = tuple[TrainState, Any, curves.Episodes, RewardUnit]


def as_batch(
    architecture: Architecture,
    settings: PpoSettings,
    params: Any,
    rollout: Rollout,
    last_value: Array,
    noise: Array,
    log_prior: Array,
) -> ppo.Batch:
    """Acting keeps no values or log-probabilities: one pass over the whole rollout is cheaper."""
    inputs = Inputs(rollout.inputs, rollout.legal, rollout.action, noise, log_prior)
    flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), inputs)
    output = actor_critic.evaluate(architecture, params, flat)
    log_prob, value = (part.reshape(rollout.reward.shape) for part in output[:2])
    reward = rollout.reward + settings.gamma * rollout.bootstrap
    steps = ppo.Transition(inputs, log_prob, value, reward, rollout.done)
    return ppo.as_batch(steps, last_value, settings)._replace(counts=rollout.active.ravel())


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    architecture: Architecture,
    settings: PpoSettings,
    state: TrainState,
    collected: tuple[Rollout, Array, Array, Array],
    order: Array,
    coefficients: ppo.Coefficients,
) -> tuple[TrainState, ppo.Diagnostics]:
    batch = as_batch(architecture, settings, state.params, *collected)
    evaluate = partial(actor_critic.evaluate, architecture)
    return ppo.update(state, batch, evaluate, order, settings, coefficients)


@contextmanager
def _collector(
    env: Env, num_envs: int, architecture: Architecture, seed: int, prior: Prior | None
) -> Iterator[Any]:
    if env.jitted:
        yield JittedCollector(env, num_envs, architecture, seed, prior)
    else:
        with env.copies(num_envs) as envs:
            yield Collector(envs, architecture, seed, prior)


def learn(
    place: loop.Place,
    env: Env,
    *,
    steps: int,
    settings: PpoSettings,
    network: MlpSettings,
    scales: Scales,
    prior: Prior | None = None,
    coaching: Coaching | None = None,
) -> tuple[Policy, pd.DataFrame]:
    """Train one seed. Gives the policy, which all agents share, and its learning curve.

    The curve has a `return` at each `step`, and the step by which that point's episodes `ended`.
    With coaches, it also has the `shaped_return`, and any share of steps that were `taken_over`.

    Args:
        place: The run, which gives the seed and keeps the checkpoints.
        env: A `guiderail.envs.CheckedEnv`. Training runs in copies of it.
        steps: In all copies together. It is rounded up to whole iterations.
        settings: Of PPO.
        network: The size of the actor, and of the critic.
        scales: Of the inputs and the rewards.
        prior: A guide's advice, if there is one.
        coaching: Guidance inside the episodes. A guide's steps count against `steps`.
    """
    architecture, size, num_envs = (
        Architecture.of(network, scales, env),
        settings.batch_size,
        settings.num_envs,
    )
    agents, iterations, reached = num_envs * len(env.agents), -(-steps // size), None
    width = size * -(-iterations // curves.POINTS)
    if (inputs := settings.num_steps * agents * env.encoder.size) > MAX_ROLLOUT:
        raise GuiderailError(
            f"`ppo`: one rollout would take {inputs * 4e-9:.1f} GB; lower `num_envs` or `num_steps`"
        )

    def with_new(episodes: curves.Episodes, new: np.ndarray, index: int) -> curves.Episodes:
        ended = index * size + new[:, 0]
        timed = np.column_stack([ended - (new[:, 1] - 1) * num_envs, ended, new[:, 2:]])
        return curves.thinned(np.concatenate([episodes, timed]), width)

    def iterate(carry: Carry, index: int) -> tuple[Carry, list[Scalars]]:
        nonlocal reached
        state, bookmark, episodes, unit = carry
        if bookmark is not reached:
            collector.go_to(bookmark)
        random, left = np.random.default_rng([place.seed, index]), 1 - index / iterations
        noise = actor_critic.draw_noise(architecture, random, settings.num_steps, agents)
        rollout, last_value, probs, ended, shaping = collector.collect(state.params, noise)
        earned = np.asarray(rollout.reward, float)
        unit = unit.after(earned, np.asarray(rollout.done))
        rollout = rollout._replace(reward=earned / (unit.size or 1) + shaping)
        log_prior = np.log(np.ones(rollout.legal.shape) if probs is None else probs, dtype="f4")
        kl_weight = prior.kl_weight * ramp(left, prior.decay) if prior else 0.0
        lr = settings.lr * ramp(left, settings.lr_decay)
        state, diagnostics = _update(
            *(architecture, settings, state, (rollout, last_value, noise, log_prior)),
            ppo.permutations(random, settings.num_steps * agents, settings.epochs),
            ppo.Coefficients(lr, settings.entropy, kl_weight),
        )
        reached, step = collector.bookmark, (index + 1) * size
        rows = [ppo.logged(step, diagnostics)]
        if len(ended):
            rows.append({"step": step, "train/return": float(ended[:, 2].mean())})
        return (state, reached, with_new(episodes, ended, index), unit), [*rows]

    params = actor_critic.new_params(architecture, jax.random.key(place.seed), settings.gamma)
    coached: Any = CoachedEnv(env, coaching, size * iterations) if coaching else env
    with _collector(coached, num_envs, architecture, place.seed, prior) as collector:
        none = np.zeros((0, 3 + bool(coaching)))
        unit = RewardUnit.of(scales.value)
        start = optimiser.init(params, settings), collector.bookmark, none, unit
        (state, bookmark, episodes, unit), _ = loop.train(place, start, iterate, iterations)
        if bookmark is not reached:
            collector.go_to(bookmark)
        taken_over = collector.taken_over if coaching and coaching.takes_over else None
        last = collector.finish(state.params, np.random.default_rng([place.seed, iterations]))
    episodes = with_new(episodes, last, iterations)
    curve = curves.learning_curve(episodes, size * iterations, width, taken_over, unit.size)
    return Policy(architecture, state.params), curve
