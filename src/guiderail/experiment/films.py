"""Films of test episodes. A run keeps its first one's actions, and a film plays them again."""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from guiderail.envs import Task
from guiderail.report.display import number
from guiderail.report.gif import Reel, write_gif
from guiderail.report.terms import FigureStyle

MAX_FRAMES = 100  # a longer episode is shown at every second step, or third, and so on
SIDE, LINE = 280, 18  # pixels of a panel, and of the text in it
LETTERS, MILLISECONDS, INKS = 36, 120, 254


class Take(NamedTuple):
    frames: list[tuple[int, Image.Image]]  # each with its step
    score: float


def _take(task: Task, seed: int, actions: np.ndarray, every: int) -> Take:
    def frame() -> tuple[int, Image.Image]:
        image = Image.fromarray(envs.render()).convert("RGB")
        return int(step.time[0]), ImageOps.contain(image, (SIDE, SIDE), Image.Resampling.BOX)

    with task.drawable.env.batch(1, "test", seed) as envs:
        state, step = envs.restart(*envs.blank(), 1)
        frames = []
        for action in actions:
            if step.time[0] % every == 0:
                frames.append(frame())
            if step.over[0]:
                break
            state, step = envs.step(state, step, action)
        return Take([*frames, frame()], float(step.score[0]))


def write_film(
    path: Path, task: Task, seed: int, episodes: Mapping[str, np.ndarray], style: FigureStyle
) -> None:
    """A panel for each title, with the actions of that seed's first test episode."""
    every = -(-max(map(len, episodes.values())) // MAX_FRAMES)
    takes = {title: _take(task, seed, actions, every) for title, actions in episodes.items()}

    def reel(title: str, take: Take) -> Reel:
        def draw(index: int, side: int) -> tuple[str, Image.Image]:
            step, image = take.frames[index]
            end = f", return {number(take.score)}" if index == len(take.frames) - 1 else ""
            panel = Image.new("RGB", (side, side), "white")
            panel.paste(ImageOps.contain(image, (side, side - LINE)), (0, LINE))
            pen = ImageDraw.Draw(panel)
            pen.fontmode = "1"
            pen.text((2, 0), f"step {step}{end}", "black", font_size=12)
            return title if len(title) <= LETTERS else f"...{title[-LETTERS:]}", panel

        return Reel(len(take.frames), draw)

    some = [np.asarray(image) for take in takes.values() for _, image in take.frames[::10]]
    pixels = Image.fromarray(np.concatenate([image.reshape(-1, 1, 3) for image in some]))
    palette = pixels.quantize(INKS, Image.Quantize.FASTOCTREE).getpalette() or []
    inks = np.reshape(palette, (-1, 3))[:INKS].tolist()
    write_gif(path, [reel(*pair) for pair in takes.items()], style, "", inks, MILLISECONDS, SIDE)
