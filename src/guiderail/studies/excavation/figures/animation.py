"""A GIF of a dig, and the animation stage, which shows each arm's side by side."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from guiderail.envs.excavation import picture
from guiderail.envs.excavation.site import Snapshot
from guiderail.report import style
from guiderail.report.gif import Reel, write_gif
from guiderail.studies.excavation.evaluation import film
from guiderail.studies.excavation.figures.settings import DigSettings, Film
from guiderail.studies.excavation.guidance.partition import Region
from guiderail.study import FigureStyle, Job

SIDE, MAX_FRAMES = 256, 200
NOTE = "Purple is to dig, green dug, and blue a pile. A red arm is loaded. Outlines are regions."

Dig = tuple[Sequence[Snapshot], Sequence[Region]]


def _reels(digs: Mapping[str, Dig], panel_per_region: bool) -> Iterator[Reel]:
    """A long episode skips steps."""
    every = -(-max(len(snapshots) for snapshots, _ in digs.values()) // MAX_FRAMES)

    def draw(title: str, dig: Dig, at: int, side: int) -> tuple[str, Image.Image]:
        step = min(at * every, len(dig[0]) - 1)
        scale = max(1, side // dig[0][0].map.size)
        return f"{title}: step {step}", picture.draw(dig[0][step], scale, [r.box for r in dig[1]])

    for title, (snapshots, regions) in digs.items():
        apart = {f"{title}, region {at}": [region] for at, region in enumerate(regions)}
        for name, framed in (apart if panel_per_region else {title: regions}).items():
            frames = -(-(len(snapshots) - 1) // every) + 1
            yield Reel(frames, partial(draw, name, (snapshots, framed)))


def write(
    path: Path, digs: Mapping[str, Dig], settings: Film, look: FigureStyle, note: str = NOTE
) -> None:
    reels, pause = list(_reels(digs, settings.panel_per_region)), round(1000 / settings.fps)
    write_gif(path, reels, look, note, picture.PALETTE.tolist(), pause, SIDE)


def dig(job: Job[DigSettings]) -> None:
    digs = {
        style.label(arm): film.load(next(job.inputs[arm.name].glob(f"*/{film.FILE}")))
        for arm in job.settings.arms
    }
    style.save_note(job.out, NOTE)
    write(job.out / "figure.gif", digs, job.settings.film, job.settings, note="")
