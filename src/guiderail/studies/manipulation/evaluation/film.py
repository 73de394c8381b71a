"""An episode as its commands. A fresh scene replays it exactly, so no picture is taken in tests."""

from pathlib import Path
from typing import Literal

from guiderail.envs.manipulation.tasks import TASKS, Problem
from guiderail.study import Settings


class Film(Settings):
    format: Literal[1] = 1
    problem: Problem
    case: int
    commands: list[list[float]]
    ending: str

    def save(self, folder: Path) -> None:
        (folder / f"{self.problem.name}.film.json").write_text(self.model_dump_json(), "utf-8")


def films_in(folder: Path) -> list[Film]:
    films = (Film.model_validate_json(path.read_bytes()) for path in folder.glob("*.film.json"))
    return sorted(films, key=lambda film: list(TASKS).index(film.problem.task))
