"""The train stages: guiderail's PPO or the user's own trainer, with an arm's guidance."""

from functools import partial
from typing import Any

from guiderail.envs import CheckedEnv
from guiderail.io import write_table
from guiderail.rl import Coaching, Prior, Scales, learn, learn_with, play
from guiderail.studies.gymnasium.advising import Guides
from guiderail.studies.gymnasium.datasets import read_sample
from guiderail.studies.gymnasium.settings import CURVE, TEST, WEIGHTS, OwnTraining, Training
from guiderail.studies.gymnasium.success import with_success
from guiderail.studies.gymnasium.testing import with_help
from guiderail.study import Job, Run


def _guides(job: Job[Any], env: CheckedEnv) -> Guides | None:
    return job.settings.penalty and Guides(job, job.settings.penalty, env)


def _guidance(guides: Guides | None, run: Run) -> tuple[Prior | None, Coaching | None]:
    return guides.for_learner(run) if guides else (None, None)


def run(job: Job[Training]) -> None:
    settings, scales = job.settings, read_sample(Scales, job.inputs["environment"])

    def train_seed(run: Run) -> None:
        prior, coaching = _guidance(guides, run)
        policy, curve = learn(
            run,
            env,
            steps=settings.steps,
            settings=settings.ppo,
            network=settings.network,
            scales=scales,
            prior=prior,
            coaching=coaching,
        )
        policy.save(run.out / WEIGHTS)
        write_table(run.out / CURVE, curve)

    # A dataset from the first release is flat, whatever the observations hold.
    with CheckedEnv(settings.task.model_copy(update={"flatten": scales.flat})) as env:
        guides = _guides(job, env)
        job.each_seed(train_seed)


def own(job: Job[OwnTraining]) -> None:
    settings, dataset = job.settings, job.inputs["environment"]
    scales = read_sample(Scales, dataset)

    def train_seed(run: Run) -> None:
        with CheckedEnv(settings.task) as env:
            prior, coaching = _guidance(_guides(job, env), run)
            choose, curve, taken = learn_with(
                settings.trainer,
                env,
                seed=run.seed,
                steps=settings.steps,
                prior=prior,
                reward_scale=scales.value,
                coaching=coaching,
                pays_prior=settings.guidance_in == "reward",
            )

            def test(own: CheckedEnv) -> Any:
                played = partial(play, choose, own, seed=run.seed, episodes=settings.episodes)
                return with_success(played, settings.success, dataset)

            episodes = with_help(test, env, coaching)
        write_table(run.out / TEST, episodes.assign(training_steps=taken))
        write_table(run.out / CURVE, curve)

    job.each_seed(train_seed)
