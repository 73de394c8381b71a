"""The files in prompts/manipulation/, and the values that each may use."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from guiderail.envs.manipulation.tasks import TASKS
from guiderail.llm.prompt import read_prompt
from guiderail.studies.manipulation.guidance.options import Options
from guiderail.studies.manipulation.guidance.wording import INSTRUCTIONS, LOOKS, THINGS
from guiderail.study import Question

VALUES = {  # besides `instruction`, `scene`, `looks` and `options`
    "sub_tasks": (),
    "primitive": ("sub_task",),
    "modes": ("sub_task", "primitive"),
    "pick_goal": ("sub_task", "name", "how"),
    "transport_goal": ("sub_task", "name", "how"),
    "choose_object": (),
    "choose_next": ("noun", "target"),
    "choose_style": ("noun", "target"),
    "choose_part": ("noun",),
    "choose_approach": ("noun",),
    "choose_closing": ("noun", "approach"),
    "choose_posture": ("noun", "target"),
    "choose_leading_part": ("noun", "target"),
    "choose_target_part": ("noun", "target", "part"),
    "choose_entry": ("noun", "target"),
}


def question(path: Path, task: str, choices: Sequence[str] = (), **values: str) -> Question:
    told = {"instruction": INSTRUCTIONS[task], "scene": scene_in_words(task), "options": choices}
    return read_prompt(path, tuple(choices), looks=LOOKS[task], **told, **values)


def trial(name: str) -> Callable[[Path], Question]:
    """Fills a prompt in, to find its faults while config is checked."""
    values: dict[str, Any] = {value: value for value in VALUES[name]}
    return partial(question, task="put_box", choices=("one", "two"), **values)


def scene_in_words(task: str) -> str:
    lines = []
    for name, thing in TASKS[task].things.items():
        noun, about = THINGS[task][name]
        parts = ", ".join(f"{part} {list(offset)}" for part, offset in thing.parts.items())
        matters = "matters" if thing.oriented else "does not matter"
        lines.append(f"- {name} ({noun}): {about}. Orientation {matters}. Parts: {parts}.")
    closings = ", ".join(map(str, Options(TASKS[task]).closings().values()))
    lines.append(f"The wrist turns slowly. As a closing line, it soonest reaches: {closings}.")
    return "\n".join(lines)
