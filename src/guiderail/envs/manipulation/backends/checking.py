"""`guiderail check` resets and steps each scene, in a process that a simulator may crash."""

import logging
import multiprocessing
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor

import numpy as np

from guiderail.envs.manipulation.backends.opening import open_scene
from guiderail.envs.manipulation.tasks import Problem

log = logging.getLogger(__name__)


def _reset_and_step(problem: Problem) -> None:
    scene = open_scene(problem)
    scene.reset(0)
    scene.step(np.zeros(7))


def scene_faults(problems: Sequence[Problem]) -> Iterator[str]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
        for problem in problems:
            try:
                worker.submit(_reset_and_step, problem).result()
            except Exception as error:  # a simulator can raise anything, or die
                yield f"manipulation: {problem.title} does not run: {type(error).__name__}: {error}"
            else:
                log.info("manipulation: %s resets and steps", problem.title)
