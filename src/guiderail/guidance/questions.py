"""The standard question: which action, in a situation described in words."""

from pathlib import Path

from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Question

PROMPT = Path("prompts/gymnasium/action.txt")


def action_question(
    prompt: Path, instruction: str, actions: tuple[str, ...], description: str
) -> Question:
    """The question that a `ModelGuide` asks.

    Args:
        prompt: A template that may use the other three arguments by name.
        instruction: What the agent should do.
        actions: The names that the model chooses among.
        description: The situation.
    """
    return read_prompt(
        prompt, actions, instruction=instruction, actions=actions, description=description
    )
