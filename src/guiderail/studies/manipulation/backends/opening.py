"""The scene for a task on a backend. A simulator is imported only when it is asked for."""

from typing import TYPE_CHECKING, Any

from guiderail.errors import GuiderailError
from guiderail.studies.manipulation.backends.installed import missing
from guiderail.studies.manipulation.backends.scene import Scene
from guiderail.studies.manipulation.tasks import Problem

if TYPE_CHECKING:
    from guiderail.studies.manipulation.backends.maniskill import ManiSkillScene


def open_scene(problem: Problem) -> Scene:
    if why := missing(problem.backend):
        raise GuiderailError(why)
    if problem.backend != "rlbench":
        return sapien_scene(problem)
    from guiderail.studies.manipulation.backends.rlbench import SCENES

    return SCENES[problem.task](problem.facts)


def find_renderer() -> str | None:
    from guiderail.studies.manipulation.backends.headless import render_backend

    return render_backend()


def sapien_scene(problem: Problem, renderer: str | None = None, **options: Any) -> "ManiSkillScene":
    """`options` are those of ManiSkill's environments."""
    # First, so that it is the one that imports SAPIEN.
    from guiderail.studies.manipulation.backends import headless, stand_ins, stock  # noqa: F401

    scenes = {
        "pick_cube": stock.PickCube,
        "stack_cube": stock.StackCube,
        "peg_insert": stock.PegInsert,
        "take_lid": stand_ins.TakeLid,
        "open_drawer": stand_ins.OpenDrawer,
        "put_box": stand_ins.PutBox,
    }
    return scenes[problem.task](problem.facts, renderer, **options)
