"""The one question: which action, in a situation described in words."""

from pathlib import Path

from guiderail.study import Question, read_prompt


def question(prompt: Path, instruction: str, actions: tuple[str, ...], text: str) -> Question:
    return read_prompt(prompt, actions, instruction=instruction, actions=actions, description=text)
