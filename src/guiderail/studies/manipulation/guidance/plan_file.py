"""Plans on disk: a user's own, and what a guidance stage leaves for each task."""

from pathlib import Path
from typing import Literal, Self

from guiderail.envs.manipulation.tasks import TASKS, TaskName
from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, write_atomic
from guiderail.io.yaml_file import Documents
from guiderail.studies.manipulation.guidance.plan import Plan
from guiderail.study import Settings

ENDINGS = (".json", ".yaml", ".yml")


def read_plan(path: Path, task: str | None = None) -> Plan:
    """From JSON or YAML."""
    documents = Documents()
    plan = documents.validate(Plan, documents.read(path))
    if task not in (None, plan.task):
        raise GuiderailError(f"{path}: is a plan for {plan.task}, not for {task}")
    return plan


def plan_files(path: Path) -> dict[TaskName, Path]:
    """By task: one file, or each `<task>.json` or `<task>.yaml` in a folder."""
    if not path.is_dir():
        return {read_plan(path).task: path}
    named = [
        f for f in sorted(path.iterdir()) if f.stem.lower() in TASKS and f.suffix.lower() in ENDINGS
    ]
    found = {read_plan(file, file.stem.lower()).task: file for file in named}
    if not found or len(found) < len(named):
        raise GuiderailError(f"{path}: should hold one plan for each task, such as pick_cube.json")
    return found


def write_plan(path: Path, plan: Plan) -> None:
    write_atomic(path, json_text(plan.model_dump(mode="json")))


class Exchange(Settings):
    link: str  # of the chain: sub-tasks, primitives, modes or goal poses
    asked: str  # in short; the transcript has it whole
    answer: str


class Planned(Settings):
    """What came of asking a guide: a plan, or else why there is none."""

    format: Literal[1] = 1
    plan: Plan | None = None
    fault: str = ""
    exchanges: tuple[Exchange, ...] = ()

    def save(self, folder: Path, task: str) -> None:
        """The plan stands alone too, so that `guide: file` can take the folder."""
        write_atomic(folder / f"{task}.chain.json", json_text(self.model_dump(mode="json")))
        if self.plan:
            write_plan(folder / f"{task}.json", self.plan)

    @classmethod
    def load(cls, folder: Path, task: str) -> Self:
        return cls.model_validate_json((folder / f"{task}.chain.json").read_bytes())
