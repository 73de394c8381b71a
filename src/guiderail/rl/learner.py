"""The standard learner: PPO on any environment, with a KL penalty towards a guide's prior."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from jaxtyping import Array

from guiderail.rl import actor_critic, loop, optimiser, ppo
from guiderail.rl.actor_critic import Architecture, Inputs, Policy
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.curves import episode_means, mean_by_step
from guiderail.rl.optimiser import TrainState
from guiderail.rl.rollout import Bookmark, Collector, HostEnv, Rollout
from guiderail.rl.schedule import ramp
from guiderail.rl.settings import MlpSettings, PpoSettings, Scales

POINTS = 40  # on a learning curve


class Prior(NamedTuple):
    """What the policy is kept near.

    Attributes:
        probs: Gives a probability above zero for each named action, from an observation.
        kl_weight: The weight of the policy's divergence from it.
        decay: The last share of training, over which that weight falls to zero.
    """

    probs: Callable[[Any], np.ndarray]
    kl_weight: float
    decay: float


def as_batch(
    architecture: Architecture,
    settings: PpoSettings,
    params: Any,
    rollout: Rollout,
    noise: Array,
    log_prior: Array,
) -> ppo.Batch:
    """Where time ran out, the value of what came next counts as reward."""
    values, later = (
        actor_critic.forward(architecture, params, inputs)[2]
        for inputs in (rollout.inputs, rollout.next_inputs)
    )
    reward = rollout.reward / architecture.scales.value + settings.gamma * later * rollout.truncated
    inputs = Inputs(rollout.inputs, rollout.legal, rollout.action, noise, log_prior)
    steps = ppo.Transition(inputs, values, values, reward, rollout.terminated | rollout.truncated)
    batch = ppo.as_batch(steps, later[-1], settings)
    # Acting keeps no log-probabilities: one pass over the whole batch is cheaper.
    output = actor_critic.evaluate(architecture, params, batch.inputs)
    return batch._replace(log_prob=output.log_prob)


@partial(jax.jit, static_argnums=(0, 1))
def _update(
    architecture: Architecture,
    settings: PpoSettings,
    state: TrainState,
    collected: tuple[Rollout, Array, Array],
    order: Array,
    coefficients: ppo.Coefficients,
) -> tuple[TrainState, ppo.Diagnostics]:
    batch = as_batch(architecture, settings, state.params, *collected)
    evaluate = partial(actor_critic.evaluate, architecture)
    return ppo.update(state, batch, evaluate, order, settings, coefficients)


def learn(
    place: loop.Place,
    envs: Sequence[HostEnv],
    *,
    steps: int,
    settings: PpoSettings,
    network: MlpSettings,
    scales: Scales,
    prior: Prior | None = None,
) -> tuple[Policy, pd.DataFrame]:
    """Train one seed. Gives the policy, and its learning curve as `step` and `return`.

    Args:
        place: The run, which gives the seed and keeps the checkpoints.
        envs: `settings.num_envs` copies of a `guiderail.envs.CheckedEnv`.
        steps: In all of them together. It is rounded up to whole iterations.
        settings: Of PPO.
        network: The size of the actor, and of the critic.
        scales: Of the inputs and the rewards.
        prior: A guide's advice, if there is one.
    """
    architecture, size = Architecture.of(network, scales, envs[0]), settings.batch_size
    collector, act = Collector(envs, place.seed), actor_critic.actor(architecture)
    iterations, reached = -(-steps // size), None

    def iterate(carry: tuple[TrainState, Bookmark], index: int) -> tuple[Any, list[Scalars]]:
        nonlocal reached
        state, bookmark = carry
        if bookmark is not reached:
            collector.go_to(bookmark)
        random, left = np.random.default_rng([place.seed, index]), 1 - index / iterations
        noise = actor_critic.draw_noise(architecture, random, settings.num_steps, len(envs))
        rollout, probs, returns = collector.collect(
            partial(act, state.params), noise, prior.probs if prior else None
        )
        log_prior, kl_weight = np.zeros(rollout.legal.shape, np.float32), 0.0
        if prior:
            log_prior[:] = np.log(probs).reshape(log_prior.shape)
            kl_weight = prior.kl_weight * ramp(left, prior.decay)
        lr = settings.lr * ramp(left, settings.lr_decay)
        state, diagnostics = _update(
            *(architecture, settings, state, (rollout, noise, log_prior)),
            ppo.permutations(random, size, settings.epochs),
            ppo.Coefficients(lr, settings.entropy, kl_weight),
        )
        reached, step = collector.bookmark, (index + 1) * size
        rows = [episode_means(step, [{"return": value} for value in returns])] if returns else []
        return (state, reached), [*rows, ppo.logged(step, diagnostics)]

    params = actor_critic.new_params(architecture, jax.random.key(place.seed))
    start = optimiser.init(params, settings), collector.bookmark
    (state, _), history = loop.train(place, start, iterate, iterations)
    curve = _curve(history, size * iterations, size * -(-iterations // POINTS))
    return Policy(architecture, state.params), curve


def _curve(history: list[Scalars], steps: int, width: int) -> pd.DataFrame:
    """The mean return in each stretch of `width` steps, or in the last where an episode ended."""
    rows = pd.DataFrame(history, columns=["step", "episodes", "return"], dtype=float)
    ends = (-(-rows["step"] // width) * width).clip(upper=steps).astype(int)
    means = mean_by_step(rows.assign(step=ends)).set_index("step")["return"]
    every = pd.Index([*range(width, steps, width), steps], name="step")
    return means.reindex(every).ffill().dropna().reset_index()


def evaluate(
    policy: Policy, env: HostEnv, *, seed: int, episodes: int, greedy: bool
) -> pd.DataFrame:
    """Play episodes that training never saw. Gives each one's `episode`, `return` and `steps`.

    Args:
        policy: From `learn`. It acts alone, with no guide.
        env: A `guiderail.envs.CheckedEnv`.
        seed: Picks the episodes. Every policy gets the same ones.
        episodes: How many.
        greedy: Whether it takes its likeliest action, or else draws one.
    """
    act, rows = actor_critic.actor(policy.architecture), []
    for episode in range(episodes):
        env.reset("test", seed, episode)
        random, done = np.random.default_rng([seed, episode]), False
        while not done:
            noise = actor_critic.draw_noise(policy.architecture, random, 1) * (not greedy)
            done = any(env.step(act(policy.params, [env], noise)[0])[1:])
        rows.append({"episode": episode, "return": env.episode_return, "steps": env.steps})
    return pd.DataFrame(rows)
