"""The train stage: PPO on one policy that all planes share."""

from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

from guiderail.envs.wildfire.island import point_of
from guiderail.envs.wildfire.measures import Tally
from guiderail.envs.wildfire.tasks import learning_scale
from guiderail.io import write_table
from guiderail.rl import loop, optimiser, ppo
from guiderail.rl.curves import episode_means, mean_by_step
from guiderail.rl.interfaces import State
from guiderail.rl.learner import Experience, Trainer
from guiderail.rl.loop import Scalars
from guiderail.rl.optimiser import TrainState
from guiderail.rl.rollout import Rollout
from guiderail.studies.wildfire.guidance.guides import crew_for
from guiderail.studies.wildfire.learning.flight import Episode, Flight, episodes_in, opened
from guiderail.studies.wildfire.learning.policy import Policy, actor_critic
from guiderail.studies.wildfire.settings import WEIGHTS, OverrideMode, Training
from guiderail.study import Job, Run

IMITATION = 0.1
EMPTY_CURVE = ["step", "episodes", *Tally._fields]


class Progress(NamedTuple):
    """What a checkpoint holds."""

    learning: TrainState
    rollouts: State
    crew: State


def with_overrides(experience: Experience, rollout: Rollout, mode: OverrideMode) -> Experience:
    """The critic learns from the autopilot's steps too.

    Under `upstream` the actor does as well, with the autopilot's action set against the chance of
    the policy's own.
    """
    imitation = rollout.taken_over * np.float32(IMITATION if mode == "imitate" else 0)
    return experience._replace(
        sample=experience.sample._replace(imitation=imitation),
        chosen=rollout.active if mode == "upstream" else experience.chosen,
        counts=rollout.active,
        played=rollout.played,
    )


def learn(run: loop.RunContext, settings: Training, flight: Flight) -> tuple[Policy, pd.DataFrame]:
    """The policy, and a row for each point of training at which episodes ended."""
    network, scenario = actor_critic(settings.network), settings.scenario
    size = settings.ppo.batch_size * scenario.planes
    iterations, rollouts = -(-settings.steps // size), flight.rollouts(network.act, network.value)
    trainer = Trainer(rollouts, network, settings.ppo, run.seed, iterations)
    unit = 1 / learning_scale(scenario.task, scenario.rewards)

    def iterate(progress: Progress, index: int) -> tuple[Progress, list[Scalars]]:
        trainer.restore(progress.rollouts)
        flight.crew.restore(progress.crew)
        rollout, noise = trainer.collect(progress.learning.params, index)
        experience = trainer.experience(rollout, noise, unit)
        experience = with_overrides(experience, rollout, settings.override_mode)
        learning, diagnostics = trainer.update(progress.learning, experience, index)
        points: dict[int, list[Episode]] = {}
        for step, episode in episodes_in(rollout):
            del episode["episode"]
            points.setdefault(point_of(index * size + step * trainer.rows), []).append(episode)
        rows: list[Scalars] = [episode_means(*point) for point in points.items()]
        rows.append(ppo.logged((index + 1) * size, diagnostics))
        return Progress(learning, trainer.saved, flight.crew.save()), rows

    params = network.init(jax.random.key(run.seed), settings.ppo.gamma)
    start = Progress(optimiser.init(params, settings.ppo), trainer.saved, flight.crew.save())
    end, history = loop.train(run, start, iterate, iterations)
    rows = pd.DataFrame(history or None, columns=None if history else EMPTY_CURVE)
    # A point may span two iterations.
    return Policy(settings.network, end.learning.params), mean_by_step(rows)


def run(job: Job[Training]) -> None:
    settings, maps = job.settings, job.inputs.get("maps")
    count, camera = settings.ppo.num_envs, settings.network.camera

    def train_seed(run: Run) -> None:
        crew = crew_for(settings.control, job.files, run.model, "train", run.seed)
        with opened(
            settings.scenario, maps, "train", run.seed, crew, count=count, camera=camera
        ) as flight:
            policy, curve = learn(run, settings, flight)
        policy.save(run.out / WEIGHTS)
        write_table(run.out / "curve.csv", curve)

    job.each_seed(train_seed)
