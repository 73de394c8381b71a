"""A plan from a model, in either form of question."""

from collections.abc import Mapping
from pathlib import Path

from guiderail.studies.manipulation.guidance.chain import Chain
from guiderail.studies.manipulation.guidance.choosing import steps_by_choice
from guiderail.studies.manipulation.guidance.plan_file import Planned
from guiderail.studies.manipulation.guidance.writing import steps_in_writing
from guiderail.studies.manipulation.settings import Asking
from guiderail.study import Model


def ask_for_plan(task: str, model: Model, asking: Asking, copies: Mapping[Path, Path]) -> Planned:
    prompts = {name: copies.get(path, path) for name, path in asking.prompts.items()}
    steps = steps_by_choice if asking.form == "choices" else steps_in_writing
    return Chain(task, model, prompts).planned(asking.planner, steps)
