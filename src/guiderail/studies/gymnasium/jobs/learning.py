"""The train stage: guiderail's PPO or the user's own trainer, with an arm's guidance."""

from guiderail.experiment import PPO, OwnTrainer, run_arm
from guiderail.experiment.learners import Learner
from guiderail.io.tables import write_table
from guiderail.studies.gymnasium.jobs.inputs import arm_of, task_of
from guiderail.studies.gymnasium.settings import CURVE, TEST, WEIGHTS, OwnTraining, Training
from guiderail.study import Job, Run


def run(job: Job[Training | OwnTraining]) -> None:
    settings, guiding = job.settings, job.settings.penalty
    advice, strength = (guiding.advice, guiding.strength) if guiding else (None, None)
    task = task_of(job, settings.task, advice)
    learner: Learner
    if isinstance(settings, Training):
        learner = PPO(settings.steps, settings.ppo, settings.network)
    else:
        gamma, pays_prior = guiding.gamma if guiding else 1, settings.guidance_in == "reward"
        learner = OwnTrainer(settings.steps, settings.trainer, gamma, pays_prior)

    def train_seed(run: Run) -> None:
        result = run_arm(task, arm_of(job, advice, run, strength=strength), learner, run)
        write_table(run.out / CURVE, result.curve)
        if isinstance(settings, Training):
            result.policy.save(run.out / WEIGHTS)
        else:
            episodes = result.test(settings.episodes, success=settings.success)
            write_table(run.out / TEST, episodes.assign(training_steps=result.steps))

    job.each_seed(train_seed)
