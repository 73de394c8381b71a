"""The train stage: guiderail's PPO or the user's own trainer, with an arm's guidance."""

from dataclasses import replace

import numpy as np

from guiderail.experiment import PPO, OwnTrainer, run_arm
from guiderail.experiment.policies import OWN_FILES, WEIGHTS, Interface
from guiderail.io.settings import changed
from guiderail.io.tables import write_table
from guiderail.studies.gymnasium.jobs.inputs import arm_of, task_of, tuned
from guiderail.studies.gymnasium.jobs.marking import marking
from guiderail.studies.gymnasium.settings import ACTIONS, CURVE, TEST, OwnTraining, Training
from guiderail.study import Job, Run


def run(job: Job[Training | OwnTraining]) -> None:
    settings, guiding = job.settings, job.settings.penalty
    advice, strength = (guiding.advice, guiding.strength) if guiding else (None, None)
    task, changes = task_of(job, settings.task, advice), tuned(job) | settings.changes
    novelty = changes.pop("novelty", settings.novelty)

    def train_seed(run: Run) -> None:
        arm = replace(arm_of(job, advice, run, strength=strength), novelty=novelty)
        if isinstance(settings, Training):
            ppo = PPO(settings.steps, changed(settings.ppo, changes), settings.network)
            with marking(job, run, task, arm):
                result = run_arm(task, arm, ppo, run)
            result.policy.save(run.out / WEIGHTS)
            Interface.of(task, corrects_skills=result.guidance.overrides("adjust")).save(run.out)
        else:
            gamma, pays_prior = guiding.gamma if guiding else 1, settings.guidance_in == "reward"
            own = settings.steps, settings.trainer, gamma, pays_prior, run.out / OWN_FILES
            with marking(job, run, task, arm):
                result = run_arm(task, arm, OwnTrainer(*own), run)
                episodes = result.test(settings.episodes, success=settings.success)
            write_table(run.out / TEST, episodes.assign(training_steps=result.steps))
            np.save(run.out / ACTIONS, result.first_actions(greedy=False))
        write_table(run.out / CURVE, result.curve)

    job.each_seed(train_seed)
