"""PPO with guidance, on any batch of environments and any actor-critic."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Protocol

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.curves import POINTS, EpisodeLog, learning_curve
from guiderail.rl.interfaces import Array, Environment, Guidance, State, Step
from guiderail.rl.jitted import JittedRollouts, can_be_jitted
from guiderail.rl.optimiser import TrainState
from guiderail.rl.policy.memory import sequences
from guiderail.rl.rollout import ENDLESS, GUIDANCE_NOISE, Carry, HostRollouts, Noise, Play, Rollout
from guiderail.rl.scaling.reward_unit import RewardUnit
from guiderail.rl.schedule import ramp
from guiderail.rl.settings import PpoSettings

MAX_ROLLOUT = 500_000_000  # inputs, of four bytes each
# In units of reward. Where a rollout earns nothing, its advantages are only the critic's noise.
# Scaled up in full, they would drive the policy into a corner before it has found any reward.
ADVANTAGE_NOISE = 0.03
WIDE_VECTORS: Any = {"xla_cpu_prefer_vector_width": 512}  # where the processor has them

# A rollout on the host is many small calls, and handing one to another thread takes longer than
# it does. In a job, which has one core, there is nothing to gain from that thread.
if os.environ.get("PJRT_NPROC") == "1":
    jax.config.update("jax_cpu_enable_async_dispatch", False)  # type: ignore[no-untyped-call]


class Sample(NamedTuple):
    """What an actor-critic needs to evaluate an action that was taken."""

    inputs: Array
    legal: Array
    action: Array
    noise: Array  # that drew the action
    log_prior: Array  # None, if there is no prior
    memory: State = ()
    follows: Array = None  # in a recurrent policy, whether its episode has the step before
    imitation: Array = None  # the weight of copying the action, for a network that does so


class ActorCritic(Protocol):
    """A policy and its value function. It is hashable, and `act` and `value` are jitted."""

    def init(self, key: Array, gamma: float) -> Any:
        """New weights."""

    def blank_carry(self, rows: int) -> State:
        """Its memory, before any step."""

    def for_inputs(self, inputs: Array) -> "ActorCritic":
        """Itself, or a quicker form that gives the same on these inputs of a rollout."""

    def noise(self, random: np.random.Generator, *shape: int) -> np.ndarray:
        """What draws an action. With zeros, the policy takes its likeliest one."""

    def act(
        self, params: Any, carry: State, inputs: Array, legal: Array, noise: Array
    ) -> tuple[State, Array]: ...

    def value(self, params: Any, carry: State, inputs: Array) -> Array: ...

    def evaluate(self, params: Any, sample: Sample) -> ppo.PolicyOutput: ...


class Experience(NamedTuple):
    """A rollout as PPO learns from it, with time and rows as the first axes.

    Attributes:
        counts: The steps that the critic learns from, if those are more than `chosen`.
        played: The actions that the loss is on, if not those that the policy drew.
    """

    sample: Sample
    reward: Array  # in units, with the shaping and the value of what a time limit cut off
    done: Array
    chosen: Array  # the policy chose the action
    last: tuple[State, Array]  # the policy's carry and the inputs, after the last step
    counts: Array = None
    played: Array = None


def as_batch(
    network: ActorCritic, settings: PpoSettings, params: Any, experience: Experience
) -> ppo.Batch:
    """Acting keeps no values or log-probabilities: one pass over the whole rollout is cheaper."""
    sample, reward, done, chosen, last, counts, played = experience
    counts = chosen if counts is None else counts
    sample = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), sample)
    output = network.evaluate(params, sample._replace(follows=None))
    if played is not None:
        sample = sample._replace(action=played.reshape(sample.action.shape))
    value = output.value.reshape(reward.shape)
    # A step that does not count has no error, and passes none back. So a hand-over is cut like a
    # time limit, or the learner would be paid to get stuck.
    reward, done = jnp.where(counts, reward, value), done | ~counts
    last_value, discounts = network.value(params, *last), (settings.gamma, settings.gae_lambda)
    advantage = ppo.advantages(reward, value, last_value, done, *discounts).ravel()
    target = advantage + output.value
    return ppo.Batch(sample, output.log_prob, advantage, target, counts.ravel(), chosen.ravel())


@partial(jax.jit, static_argnums=(0, 1), compiler_options=WIDE_VECTORS)
def update(
    network: ActorCritic,
    settings: PpoSettings,
    state: TrainState,
    experience: Experience,
    order: Array,
    coefficients: ppo.Coefficients,
) -> tuple[TrainState, ppo.Diagnostics]:
    batch = as_batch(network, settings, state.params, experience)
    return ppo.update(state, batch, network.evaluate, order, settings, coefficients)


@contextmanager
def open_rollouts(
    env: Environment, network: ActorCritic, params: Any, guidance: Guidance, size: int, seed: int
) -> Iterator[HostRollouts | JittedRollouts]:
    """Jitted, where the environment is written in JAX and the guidance can be traced."""

    def action_for(step: Step) -> Array:
        noise = network.noise(np.random.default_rng(0), rows := len(step.over))
        return network.act(params, network.blank_carry(rows), step.inputs, step.legal, noise)[1]

    if envs := env.jax_batch(size, seed):
        game = Play(envs, guidance, training=True)
        if can_be_jitted(game, action_for):
            yield JittedRollouts(game, network.act, network.value)
            return
    with env.batch(size, "train", seed) as envs:
        yield HostRollouts(Play(envs, guidance, training=True), network.act, network.value)


class Trainer:
    """The parts of an iteration of PPO. `learn` calls them in turn, and so may a study.

    Attributes:
        length: The steps of each environment in a rollout.
        carry: Where the last rollout ended.
        saved: The same, as a checkpoint holds it.
    """

    def __init__(
        self,
        rollouts: HostRollouts | JittedRollouts,
        network: ActorCritic,
        settings: PpoSettings,
        seed: int,
        iterations: int,
        epsilon: float = ppo.EPSILON,
    ) -> None:
        self._rollouts, self._network, self._settings = rollouts, network, settings
        self._seed, self._iterations, self._epsilon = seed, iterations, epsilon
        envs, self._guidance = rollouts.game.envs, rollouts.game.guidance
        self.length, self.rows = (
            _rollout_length(settings, envs.num_envs),
            envs.num_envs * envs.agents,
        )
        self.carry = Carry.blank(envs, self._guidance, network.blank_carry(self.rows))
        self.saved = rollouts.save(self.carry)

    def restore(self, saved: State) -> None:
        """Go back to a checkpoint, unless it is where the last rollout ended."""
        if saved is not self.saved:
            self.carry, self.saved = self._rollouts.restore(saved), saved

    def collect(self, params: Any, index: int, episodes: int = ENDLESS) -> tuple[Rollout, Array]:
        """The rollout of one iteration, and the noise that drew its actions."""
        random, shape = np.random.default_rng([self._seed, index]), (self.length, self.rows)
        noise = Noise(
            self._network.noise(random, *shape), random.random((*shape, GUIDANCE_NOISE), np.float32)
        )
        progress = index / self._iterations
        self.carry, rollout = self._rollouts.collect(self.carry, params, noise, progress, episodes)
        self.saved = self._rollouts.save(self.carry)
        return jax.tree.map(np.asarray, rollout), noise.policy

    def experience(self, rollout: Rollout, noise: Array, unit: float) -> Experience:
        """Of the last rollout, with its rewards divided by `unit`."""
        own = 0.0 if self._guidance.replaces_reward else rollout.reward.astype(float) / unit
        reward = own + self._settings.gamma * rollout.bootstrap
        log_prior = self._guidance.log_prior(rollout.situations, rollout.active)
        taken_over = np.False_ if rollout.taken_over is None else rollout.taken_over
        sample = Sample(rollout.inputs, rollout.legal, rollout.action, noise, log_prior)
        if not isinstance(rollout.memory, tuple):
            follows = rollout.memory.any(axis=-1)  # it is cleared as an episode begins
            follows[0] = False
            sample = sample._replace(memory=rollout.memory, follows=follows)
        return Experience(
            sample=sample,
            reward=np.float32(reward + _checked_shaping(rollout)),
            done=rollout.terminated | rollout.truncated,
            chosen=rollout.active & ~taken_over,
            last=(self.carry.policy, self.carry.step.inputs),
        )

    def update(
        self, learning: TrainState, experience: Experience, index: int
    ) -> tuple[TrainState, ppo.Diagnostics]:
        settings, progress = self._settings, index / self._iterations
        lr = settings.lr * ramp(1 - progress, settings.lr_decay)
        kl_weight = self._guidance.kl_weight(progress)
        weights = ppo.Coefficients(lr, settings.entropy, kl_weight, self._epsilon)
        (random,) = np.random.default_rng([self._seed, index]).spawn(1)
        size, epochs = self.length * self.rows, settings.epochs
        if experience.sample.follows is None:
            order = ppo.permutations(random, size, epochs)
        else:
            order = sequences(random, self.length, self.rows, epochs, size // settings.minibatches)
        network = self._network.for_inputs(experience.sample.inputs)
        learning, diagnostics = update(network, settings, learning, experience, order, weights)
        return learning, diagnostics


class Progress(NamedTuple):
    """What a checkpoint holds."""

    learning: TrainState
    rollouts: State
    episodes: EpisodeLog
    unit: RewardUnit


def learn(
    run: loop.RunContext,
    env: Environment,
    network: ActorCritic,
    guidance: Guidance,
    *,
    steps: int,
    settings: PpoSettings,
    reward_unit: float,
) -> tuple[Any, pd.DataFrame]:
    """Train one seed. Gives the weights, which all agents share, and the learning curve.

    Args:
        steps: In all copies together, with a guide's. It is rounded up to whole iterations.
        reward_unit: Random play's typical return, or 0 if it earned nothing.
    """
    params = network.init(jax.random.key(run.seed), settings.gamma)
    with open_rollouts(env, network, params, guidance, settings.num_envs, run.seed) as rollouts:
        envs, iterations = rollouts.game.envs, -(-steps // settings.batch_size)
        trainer = Trainer(rollouts, network, settings, run.seed, iterations, ADVANTAGE_NOISE)
        if (inputs := trainer.length * trainer.carry.step.inputs.size) > MAX_ROLLOUT:
            raise GuiderailError(
                f"`ppo`: one rollout would take {inputs * 4e-9:.1f} GB; lower `num_envs` or "
                "`num_steps`"
            )
        size = settings.batch_size
        width = size * -(-iterations // POINTS)

        def iterate(progress: Progress, index: int) -> tuple[Progress, list[Scalars]]:
            trainer.restore(progress.rollouts)
            rollout, noise = trainer.collect(progress.learning.params, index)
            done = rollout.terminated | rollout.truncated | ~rollout.active
            unit = progress.unit.after(rollout.reward.astype(float), done)
            experience = trainer.experience(rollout, noise, unit.size or 1)
            learning, diagnostics = trainer.update(progress.learning, experience, index)
            episodes, returns = progress.episodes.after(rollout, envs.agents, index * size, width)
            row = ppo.logged((index + 1) * size, diagnostics)
            if len(returns):
                row["train/return"] = float(returns.mean())
            return Progress(learning, trainer.saved, episodes, unit), [row]

        log = EpisodeLog.empty(trainer.rows, shaped=rollouts.game.shapes)
        learning = optimiser.init(params, settings)
        start = Progress(learning, trainer.saved, log, RewardUnit.of(reward_unit))
        progress, _ = loop.train(run, start, iterate, iterations)
        taken_over = progress.episodes.taken_over if rollouts.game.takes_over else None
        # Left out, the episodes that are under way would bias the curve towards short ones.
        trainer.restore(progress.rollouts)
        index = iterations
        while index == iterations or not np.all(trainer.carry.step.over):
            rollout, _ = trainer.collect(progress.learning.params, index, episodes=0)
            episodes, _ = progress.episodes.after(rollout, envs.agents, index * size, width)
            progress, index = progress._replace(episodes=episodes), index + 1
    table, unit = progress.episodes.table, progress.unit.size
    return progress.learning.params, learning_curve(
        table, size * iterations, width, taken_over, unit
    )


def _rollout_length(settings: PpoSettings, num_envs: int) -> int:
    """A vector environment may bring its own size. An iteration has as many steps all the same."""
    if settings.batch_size % num_envs:
        raise GuiderailError(
            f"`environment`: its {num_envs} copies do not divide the {settings.batch_size:,} steps "
            f"of an iteration. Set `ppo: {{num_envs: {num_envs}}}`, or let its function take "
            "`num_envs`"
        )
    return settings.batch_size // num_envs


def _checked_shaping(rollout: Rollout) -> Array:
    if rollout.shaping is None:
        return 0.0
    for extra in rollout.shaping[~np.isfinite(rollout.shaping)]:
        raise GuiderailError(f"`mechanism`: its guidance gave a reward of {extra}")
    return rollout.shaping
