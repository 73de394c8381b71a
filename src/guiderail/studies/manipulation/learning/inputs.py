"""What an arm works with in one run, from the folders of the stages before."""

from pathlib import Path

from guiderail.envs.manipulation.backends.opening import open_scene
from guiderail.envs.manipulation.episode import Episodes
from guiderail.envs.manipulation.tasks import Problem
from guiderail.studies.manipulation.guidance.plan_file import Planned
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes
from guiderail.studies.manipulation.learning.policy import FILE, Policy
from guiderail.study import Run, folder_for

NOTHING_TO_CLONE = "the plan finished too few picks to be cloned"


def episodes_for(
    problem: Problem, seed: int, plans: Path | None, clone: Path | None = None, dense: bool = False
) -> Episodes | str:
    """Or else why the arm has nothing to follow. The scene is new, so that no run sways another."""
    if plans is None:
        return Episodes(problem, open_scene(problem), dense)
    planned = Planned.load(folder_for(plans, seed), problem.task)
    if planned.plan is None:
        return planned.fault
    if clone and not (folder_for(clone, seed) / FILE).exists():
        return NOTHING_TO_CLONE
    imitation = Policy.load(folder_for(clone, seed)).act if clone else None
    return GuidedEpisodes(problem, open_scene(problem), planned.plan, imitation)


def explain(run: Run, why: str) -> None:
    (run.out / "nothing.txt").write_text(f"{why}\n", "utf-8")
