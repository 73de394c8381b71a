"""The train stage."""

from guiderail.io import write_table
from guiderail.studies.wildfire.guidance.guides import guide_for
from guiderail.studies.wildfire.learning import backends
from guiderail.studies.wildfire.learning.flight import Range
from guiderail.studies.wildfire.learning.training import learn
from guiderail.studies.wildfire.settings import WEIGHTS, Training
from guiderail.study import Job, Run


def run(job: Job[Training]) -> None:
    settings = job.settings

    def train_seed(run: Run) -> None:
        guide = guide_for(settings.control, job.files, run.model, "train", run.seed)
        with backends.opened(
            settings.scenario,
            job.inputs.get("maps"),
            "train",
            run.seed,
            count=settings.ppo.num_envs,
            camera=settings.network.camera,
        ) as backend:
            where = Range(backend, guide, every_step=settings.control.controller == "human")
            trained, curve = learn(run, settings, where)
        trained.save(run.out / WEIGHTS)
        write_table(run.out / "curve.csv", curve)

    job.each_seed(train_seed)
