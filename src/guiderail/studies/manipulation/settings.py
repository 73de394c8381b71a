"""The settings of the study's stages."""

from pathlib import Path

from guiderail.envs.manipulation.tasks import Problem, TaskName
from guiderail.llm.config import Form
from guiderail.studies.manipulation.learning.settings import Budget, Clone, Ppo, Td3
from guiderail.study import FigureSettings, Settings

# Imported by name, so that it counts only for the arms that ask a model.
ASKING = "guiderail.studies.manipulation.guidance.asking"


class Asking(Settings):
    form: Form
    planner: str  # the model's name
    prompts: dict[str, Path]


class Planning(Settings):
    tasks: tuple[TaskName, ...]
    asking: Asking | None = None
    files: dict[TaskName, Path] | None = None
    noise: float = 0.0  # the chance that a step is scrambled
    seeds: tuple[int, ...] = ()  # none, where all seeds follow the same plans


class Scrambling(Settings):
    seeds: tuple[int, ...]
    tasks: tuple[TaskName, ...]


class Demonstrating(Settings):
    seeds: tuple[int, ...]
    problem: Problem
    episodes: int


class Cloning(Settings):
    seeds: tuple[int, ...]
    clone: Clone


class Training(Settings):
    seeds: tuple[int, ...]
    problem: Problem
    budget: Budget
    learner: Ppo | Td3
    dense: bool


class Evaluation(Settings):
    seeds: tuple[int, ...]
    arm: str
    problems: tuple[Problem, ...]
    episodes: int


class Drawing(FigureSettings):
    plan_rows: dict[str, str]  # for each guided arm, its plan-only arm
