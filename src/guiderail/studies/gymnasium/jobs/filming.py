"""The animation stage: the first test episode of some arms, side by side."""

from pathlib import Path

import numpy as np

from guiderail.envs import Task
from guiderail.errors import GuiderailError
from guiderail.experiment.films import write_film
from guiderail.report import style
from guiderail.report.gif import write_no_gif
from guiderail.report.terms import capitalised
from guiderail.studies.gymnasium.settings import ACTIONS, Film
from guiderail.study import Job, seed_folder


def recorded(evaluated: Path, seed: int) -> np.ndarray:
    """The actions of a run's first test episode, from the folder of its evaluate stage."""
    if not (path := evaluated / seed_folder(seed) / ACTIONS).exists():
        raise GuiderailError(f"an earlier release tested {evaluated.name}, and kept no actions")
    return np.asarray(np.load(path, allow_pickle=False))


def run(job: Job[Film]) -> None:
    """An environment that cannot be drawn costs the experiment nothing but its film."""
    settings = job.settings
    try:
        episodes = {
            style.label(arm): recorded(job.inputs[arm.name], settings.seed) for arm in settings.arms
        }
        write_film(
            job.out / "figure.gif", Task.of(settings.task), settings.seed, episodes, settings
        )
    except GuiderailError as error:
        write_no_gif(job.out, f"There is no film. {capitalised(str(error).splitlines()[0])}.")
