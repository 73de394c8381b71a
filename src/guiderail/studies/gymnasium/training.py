"""The train stage: PPO, with a penalty for straying from the guide's prior."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.checkpoint import Scalars
from guiderail.rl.optimiser import Learning
from guiderail.rl.schedule import ramp
from guiderail.rl.settings import Ppo
from guiderail.studies.gymnasium import policy
from guiderail.studies.gymnasium.guides import Case, Guide, read_answers
from guiderail.studies.gymnasium.policy import Seen, Shape
from guiderail.studies.gymnasium.rollout import Bookmark, Round, Worlds
from guiderail.studies.gymnasium.sample import Scales
from guiderail.studies.gymnasium.settings import Training
from guiderail.studies.gymnasium.user_code import Reader
from guiderail.studies.gymnasium.world import World
from guiderail.study import Job, Run
from guiderail.tables import write_table

POINTS = 40  # on a learning curve


def run(job: Job[Training]) -> None:
    job.each_seed(partial(_train_seed, job))


def estimates(shape: Shape, settings: Ppo, params: Any, played: Round) -> tuple[Array, Array]:
    """Advantages and values. Where time ran out, the value of what came next counts as reward."""
    values, later = (policy.forward(shape, params, x)[2] for x in (played.inputs, played.after))
    rewards = played.reward / shape.scales.value + settings.gamma * later * played.truncated
    ended = played.terminated | played.truncated
    return ppo.advantages(rewards, values, later[-1], ended, settings.gamma, settings.gae), values


@partial(jax.jit, static_argnums=(0, 1))
def update(
    shape: Shape,
    settings: Ppo,
    learning: Learning,
    played: Round,
    guided: tuple[Array, Array],  # the noise, and the log of the prior
    orders: Array,
    weights: ppo.Weights,
) -> Learning:
    advantage, values = estimates(shape, settings, learning.params, played)
    steps = played.inputs, played.legal, played.choice, *guided
    seen = Seen(*(part.reshape(values.size, *part.shape[2:]) for part in steps))
    judge, every = partial(policy.judge, shape), jnp.ones(values.size, bool)
    before, target = judge(learning.params, seen).log_chance, advantage + values
    batch = ppo.Batch(seen, before, advantage.ravel(), target.ravel(), every, every)
    return ppo.update(learning, batch, judge, orders, settings, weights)


def _guide(job: Job[Training], run: Run) -> tuple[Callable[[Any], Case] | None, Guide | None]:
    if not (pull := job.settings.pull):
        return None, None
    actions = job.settings.task.actions
    reader, answers = Reader(pull.advice.words, actions), read_answers(job.inputs["guidance"])
    guide = Guide(pull.advice, actions, job.files, run.model, answers, run.seed)
    return lambda seen: Case(reader.describe(seen), reader.rule(seen)), guide


def _train_seed(job: Job[Training], run: Run) -> None:
    settings, learner, pull = job.settings, job.settings.ppo, job.settings.pull
    stride = learner.worlds * learner.steps
    rounds, (read, guide) = -(-settings.steps // stride), _guide(job, run)
    with ExitStack() as stack:
        copies = [stack.enter_context(World(settings.task)) for _ in range(learner.worlds)]
        shape = Shape.of(settings.network, Scales.read(job.inputs["environment"]), copies[0])
        worlds, act, reached = Worlds(copies, run.seed), policy.actor(shape), None

        def chunk(state: tuple[Learning, Bookmark], index: int) -> tuple[Any, list[Scalars]]:
            nonlocal reached
            learning, bookmark = state
            if bookmark is not reached:
                worlds.go_to(bookmark)
            random, left = np.random.default_rng([run.seed, index]), 1 - index / rounds
            noise = policy.draw_noise(shape, random, learner.steps, learner.worlds)
            played = worlds.play(partial(act, learning.params), noise, read)
            log_prior, strength = np.zeros(played.round.legal.shape, np.float32), 0.0
            if pull and guide:
                scores = np.array([guide.scores(case) for case in played.cases])
                log_prior[:] = np.log(pull.shaping.chances(scores)).reshape(log_prior.shape)
                strength = pull.strength * ramp(left, pull.decay)
            weights = ppo.Weights(
                learner.lr * ramp(left, learner.lr_decay), learner.entropy, strength
            )
            orders = np.array([random.permutation(stride) for _ in range(learner.epochs)])
            learning = update(
                shape, learner, learning, played.round, (noise, log_prior), orders, weights
            )
            reached, ended = worlds.bookmark, len(played.returns)
            mean = sum(played.returns) / max(ended, 1)
            rows: list[Scalars] = [
                {"step": (index + 1) * stride, "episodes": ended, "return": mean}
            ]
            return (learning, reached), rows if ended else []

        learning = optimiser.begin(policy.new_params(shape, jax.random.key(run.seed)), learner)
        (learning, _), history = loop.train(run, (learning, worlds.bookmark), chunk, rounds)
    policy.save(run.out, shape, learning.params)
    write_table(
        run.out / "curve.csv", _curve(history, stride * rounds, stride * -(-rounds // POINTS))
    )


def _curve(history: list[Scalars], steps: int, width: int) -> pd.DataFrame:
    """The mean return in each stretch of `width` steps, or in the last where an episode ended."""
    rows = pd.DataFrame(history, columns=["step", "episodes", "return"], dtype=float)
    ends = (-(-rows["step"] // width) * width).clip(upper=steps).astype(int)
    sums = (rows["return"] * rows["episodes"]).groupby(ends).sum()
    means = (sums / rows["episodes"].groupby(ends).sum()).rename("return")
    every = pd.Index([*range(width, steps, width), steps], name="step")
    return means.reindex(every).ffill().dropna().reset_index()
