"""The animation stage: each arm's first test episode, side by side."""

from pathlib import Path

from PIL import Image

from guiderail.envs.wildfire import picture
from guiderail.envs.wildfire.frame import Frame
from guiderail.envs.wildfire.picture import INKS
from guiderail.io import read_arrays, read_table
from guiderail.report import style
from guiderail.report.gif import Reel, write_gif
from guiderail.studies.wildfire.evaluation.labels import HELP_OFF, HELP_ON
from guiderail.study import FigureSettings, Job

SIDE, MILLISECONDS = 300, 70
NOTE = "Backend: {}. White planes hold water. A line shows where the autopilot takes a plane."


def _reel(title: str, path: Path) -> Reel:
    film = read_arrays(path)
    frames = list(map(Frame._make, zip(*(film[name] for name in Frame._fields), strict=True)))

    def draw(at: int, side: int) -> tuple[str, Image.Image]:
        return f"{title}: step {frames[at].clock}", picture.draw(frames[at], side)

    return Reel(len(frames), draw)


def episode(job: Job[FigureSettings]) -> None:
    reels = []
    for arm in job.settings.arms:
        condition = HELP_OFF if arm.guide == "none" else HELP_ON
        (path,) = job.inputs[arm.name].glob(f"*/{condition}.npz")
        reels.append(_reel(f"{style.label(arm)}, {condition.replace('_', ' ')}", path))
    note = NOTE.format(read_table(path.with_name("episodes.csv"))["backend"][0])
    style.save_note(job.out, note)
    write_gif(job.out / "figure.gif", reels, job.settings, "", INKS, MILLISECONDS, SIDE)
