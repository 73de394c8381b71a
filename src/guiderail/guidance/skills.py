"""Skills: the user's functions that act until they end."""

from typing import Any

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import Problem


def skills_choice(problem: Problem, skill: str, agent: Any) -> np.ndarray | None:
    """A skill gives an action or its name, or None once it has ended."""
    action = problem.reader.skills[skill](agent.observation, agent.info)
    if action is None:
        return None
    env = problem.env
    if isinstance(action, str) and action in env.names:
        choice = env.named_choice(env.names.index(action))
    else:
        choice = env.actions.from_trainer(action, "skills")
    if env.points is None and not agent.legal[choice]:
        raise GuiderailError(f"`skills`: '{skill}' chose '{env.names[choice]}', which is masked")
    return choice
