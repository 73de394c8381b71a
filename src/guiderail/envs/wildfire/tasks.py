"""The nine tasks, and what each pays under the two sets of rewards."""

from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from guiderail.envs.wildfire.island import MAX_STEPS
from guiderail.errors import suggest

TASKS = (
    "main_task",
    "maximize_extinguished_burning_trees",
    "maximize_preparing_non_burning_trees",
    "minimize_time_fire_burning",
    "protect_village",
    "pick_up_water",
    "drop_water",
    "find_fire",
    "find_village",
)
PICK_UP_WATER, DROP_WATER, FIND_FIRE, FIND_VILLAGE = range(5, 9)
SUCCESS = 100.0

Rewards = Literal["document", "shaped"]


def _task_id(task: Any) -> Any:
    if isinstance(task, str) and not task.isdecimal():
        if task.lower() not in TASKS:
            raise ValueError(f"unknown task; {suggest(task, TASKS)}")
        return TASKS.index(task.lower())
    return task


Task = Annotated[int, Field(ge=0, lt=len(TASKS)), BeforeValidator(_task_id)]  # or its name


class Pay(NamedTuple):
    """For one plane."""

    extinguish: float  # a burning tree that it wets
    prepare: float  # a green one
    refill: float
    crash: float
    fire_out: float
    village: float  # once, when it is threatened
    step: float
    find: float = 0.0  # the fire or the village, where that is the task


REWARDS: dict[Rewards, Pay] = {
    "document": Pay(5.0, 1.0, 1.0, -100.0, 10.0, -50.0, -0.01),
    "shaped": Pay(1000.0, 0.1, 0.1, -100.0, 0.0, 0.0, 0.0),
}
# For learning only: it brings returns near 1. Results are in the rewards' own units.
LEARNING_SCALE: dict[Rewards, float] = {"document": 0.01, "shaped": 2e-5}


def pay_for(task: int, rewards: Rewards) -> Pay:
    pay = REWARDS[rewards]
    errand = pay._replace(fire_out=0.0, village=0.0, step=0.0)
    return (
        pay,
        pay._replace(extinguish=10 * pay.extinguish),
        pay._replace(prepare=5 * pay.prepare),
        pay._replace(step=pay.step - 1 / 600),
        pay._replace(village=10 * pay.village),
        errand._replace(refill=SUCCESS, step=-SUCCESS / MAX_STEPS),
        errand,
        errand._replace(find=SUCCESS),
        errand._replace(find=SUCCESS),
    )[task]


def learning_scale(task: int, rewards: Rewards) -> float:
    """A task that pays for no trees is worth the same under both sets."""
    return LEARNING_SCALE["document" if task >= PICK_UP_WATER and task != DROP_WATER else rewards]
