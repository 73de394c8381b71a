"""The standard question: which action, in a situation described in words."""

from pathlib import Path

from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Question

PROMPT = Path("prompts/gymnasium/action.txt")


def action_question(
    prompt: Path,
    instruction: str,
    actions: tuple[str, ...],
    description: str,
    *,
    embedded: bool = False,
) -> Question:
    """The question that a `ModelGuide` asks.

    Args:
        prompt: A template that may use the other arguments by name.
        instruction: What the agent should do.
        actions: The names that the model chooses among.
        description: The situation.
        embedded: Whether the model runs in the job, and so is a small one.
    """
    values = {"instruction": instruction, "actions": actions, "description": description}
    return read_prompt(prompt, actions, **values, embedded=embedded)
