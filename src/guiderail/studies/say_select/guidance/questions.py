"""The five questions that give the listener its prior: one for each number that can be said."""

from pathlib import Path

from guiderail.envs.say_select.convention import CHOICES, NUMBERS
from guiderail.errors import GuiderailError
from guiderail.llm.prompt import read_prompt
from guiderail.study import Question


def questions(prompt: Path) -> list[Question]:
    asked = [read_prompt(prompt, tuple(map(str, CHOICES)), number=said) for said in NUMBERS]
    if len(set(asked)) == 1:
        raise GuiderailError(f"{prompt}: never uses {{{{ number }}}}, the number that was said")
    return asked
