"""The scene for a task on a backend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from guiderail.envs.manipulation.backends.scene import Scene
from guiderail.envs.manipulation.tasks import Problem

if TYPE_CHECKING:
    from guiderail.envs.manipulation.backends.maniskill import ManiSkillScene

MODULES = {"maniskill": "stock", "sapien_stand_in": "stand_ins", "rlbench": "rlbench"}


def module_of(problem: Problem) -> str:
    """It is imported by name, so that it counts only for the stages that use it."""
    return f"{__package__}.{MODULES[problem.backend]}"


def open_scene(problem: Problem) -> Scene:
    scene: Scene = import_module(module_of(problem)).SCENES[problem.task](problem.facts)
    return scene


def sapien_scene(problem: Problem, renderer: str | None = None, **options: Any) -> "ManiSkillScene":
    """`options` are those of ManiSkill's environments."""
    kind: type[ManiSkillScene] = import_module(module_of(problem)).SCENES[problem.task]
    return kind(problem.facts, renderer, **options)
