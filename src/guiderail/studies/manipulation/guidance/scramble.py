"""The scrambled control: a model's steps and modes, with their points and axes redrawn.

They are drawn from the options that a small model is offered, so that what those options give away
is not credited to it.
"""

from collections.abc import Mapping, Sequence
from typing import TypeVar

import numpy as np

from guiderail.envs.manipulation.tasks import TASKS
from guiderail.guidance import with_noise
from guiderail.studies.manipulation.guidance.options import Options
from guiderail.studies.manipulation.guidance.plan import Grasp, Move, Plan

Option = TypeVar("Option")


def scrambled(plan: Plan, seed: int) -> Plan:
    options = Options(TASKS[plan.task])
    thing, rng = options.task.graspable, np.random.default_rng([seed, *plan.task.encode()])

    def draw(among: Mapping[str, Option]) -> Option:
        return list(among.values())[rng.integers(len(among))]

    def redrawn(mode: Grasp | Move, name: str) -> Grasp | Move:
        point = draw(options.parts(thing))
        if isinstance(mode, Grasp):
            approach = draw(options.approaches(thing))
            closing = draw(options.closings(approach))
            return Grasp(name=name, point=point, approach=approach, closing=closing)
        return Move(
            name=name,
            object_point=point,
            target_point=draw(options.parts(options.target)),
            orientation=mode.orientation,
            align=mode.align and draw(options.alignments()),
            entry=mode.entry and draw(options.approaches(options.target)),
        )

    def all_redrawn(modes: Sequence[Grasp | Move]) -> tuple[Grasp | Move, ...]:
        return tuple(redrawn(mode, f"drawn_{n}") for n, mode in enumerate(modes, 1))

    steps = [step.model_copy(update={"modes": all_redrawn(step.modes)}) for step in plan.steps]
    return Plan(task=plan.task, planner="scrambled", steps=steps)


def corrupted(plan: Plan, noise: float, seed: int) -> Plan:
    """Each step is scrambled with that chance."""
    rng = np.random.default_rng([1, seed, *plan.task.encode()])
    steps = with_noise(plan.steps, scrambled(plan, seed).steps, noise, rng)
    return Plan(task=plan.task, planner="corrupted", steps=steps)
