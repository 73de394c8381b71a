"""The animation stage: each arm's first test episode, replayed in a scene that is drawn."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from guiderail.envs.manipulation.backends.opening import sapien_scene
from guiderail.envs.manipulation.tasks import Problem
from guiderail.report import style
from guiderail.report.gif import Reel, write_gif, write_no_gif
from guiderail.studies.manipulation.evaluation.film import Film, films_in
from guiderail.studies.manipulation.settings import Drawing
from guiderail.study import FigureStyle, Job

SIDE, EVERY, MILLISECONDS = 256, 3, 150  # a frame each three steps plays at the true speed
INKS = 254
NO_RENDERER = (
    "No films: no Vulkan device was found. docs/studies/manipulation-simulators.md has the cure."
)
NO_EPISODE = "No films: no episode was run in SAPIEN."

Shots = tuple[str, list[Image.Image]]  # with a title


def find_renderer() -> str | None:
    from guiderail.envs.manipulation.backends.headless import render_backend

    return render_backend()


def films(job: Job[Drawing]) -> None:
    recorded: dict[Problem, dict[str, Film]] = defaultdict(dict)
    for arm in job.settings.arms:
        for film in films_in(min(job.inputs[arm.name].glob("seed_*"))):
            recorded[film.problem][style.label(arm)] = film
    renderer = find_renderer() if recorded else None
    if renderer is None:
        return write_no_gif(job.out, NO_RENDERER if recorded else NO_EPISODE)
    # SAPIEN keeps its shaders only while a scene that has used them lives. A software device
    # takes far longer to compile them than to draw a film.
    keeper = sapien_scene(next(iter(recorded)), renderer)
    keeper.picture()
    firsts = []
    for problem, by_arm in recorded.items():
        shots = [(f"{arm}: {film.ending}", _replay(film, renderer)) for arm, film in by_arm.items()]
        _write(job.out / f"{problem.task}.gif", shots, job.settings, problem.title)
        firsts.append((problem.title, shots[0][1]))
    arms = dict.fromkeys(next(iter(by_arm)) for by_arm in recorded.values())
    note = f"Arm: {'; '.join(arms)}. This stage's folder has a GIF of every arm for each task."
    style.save_note(job.out, note)
    return _write(job.out / "figure.gif", firsts, job.settings, "")


def _replay(film: Film, renderer: str) -> list[Image.Image]:
    scene = sapien_scene(film.problem, renderer)
    scene.reset(film.case)
    frames = [scene.picture()]
    for step, command in enumerate(film.commands, 1):
        scene.step(np.array(command))
        if step % EVERY == 0 or step == len(film.commands):
            frames.append(scene.picture())
    return [Image.fromarray(frame) for frame in frames]


def _write(path: Path, shots: Sequence[Shots], figure_style: FigureStyle, note: str) -> None:
    def reel(title: str, frames: list[Image.Image]) -> Reel:
        return Reel(len(frames), lambda at, side: (title, frames[at].resize((side, side))))

    sample = Image.fromarray(np.hstack([np.asarray(frames[-1]) for _, frames in shots]))
    palette = sample.quantize(INKS, Image.Quantize.MAXCOVERAGE).getpalette() or []
    inks = np.reshape(palette, (-1, 3))[:INKS].tolist()
    write_gif(path, [reel(*shot) for shot in shots], figure_style, note, inks, MILLISECONDS, SIDE)
