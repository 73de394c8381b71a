"""Skills: what each chooses, how long it acts, and how a policy corrects it."""

from functools import partial

import numpy as np
import pytest

from guiderail.errors import GuiderailError
from guiderail.guidance.mechanisms.subgoals import RESIDUAL
from guiderail.guidance.skills import NO_SKILL, Skills
from support import hall
from support.given import always, transitions
from support.scripted import LEFT, RIGHT, guidance_of, hall_task, scripted_arm, step_of

SKILLS = {"fetch": lambda obs: None if obs[1] else "left", "leave": lambda obs: RIGHT}
CONTINUOUS = {"environment": partial(hall.Hall, continuous=True)}
CONTINUOUS |= {"actions": {"left": [-1], "right": [1]}}


def chosen(task, skills, step):
    choices, made = Skills(task, list(task.skills)).act(step, np.array(skills))
    return [choice if on else None for choice, on in zip(choices.tolist(), made, strict=True)]


def test_each_row_follows_its_own_skill_by_name_or_by_number_until_that_has_ended():
    step = step_of([[3, 0], [3, 1], [3, 0], [3, 0]])
    assert chosen(hall_task(skills=SKILLS), [0, 0, 1, NO_SKILL], step) == [LEFT, None, RIGHT, None]


def test_a_continuous_skill_gives_an_action_or_the_name_of_one():
    task = hall_task(skills={"named": lambda _: "left", "own": lambda _: [0.25]}, **CONTINUOUS)
    assert chosen(task, [0, 1, NO_SKILL], step_of([[3, 0]] * 3)) == [[-1], [0.25], None]


@pytest.mark.parametrize(
    ("action", "message"),
    [("left", "'go' chose 'left', which is masked"), (2, r"its action 2 is not in Discrete\(2\)")],
)
def test_a_skill_that_chooses_what_cannot_be_done_is_named(action, message):
    with pytest.raises(GuiderailError, match=message):
        chosen(hall_task(skills={"go": lambda _: action}), [0], step_of([[3, 0]], legal=[[0, 1]]))


def test_a_guide_keeps_to_a_skill_until_it_ends_and_then_draws_again():
    """At the start its rule names the skill, and one step later it would turn back."""

    def rule(obs):
        return "right" if obs[1] or obs[0] < 2 else "fetch"

    task, arm = hall_task(skills=SKILLS, rule=rule), scripted_arm("takeover", when="stuck")
    alone = arm.mechanism_on(task).alone({}, seed=0)
    steps = transitions(task, always(LEFT), guidance=alone)
    start = steps[0].step.obs[0][0]
    assert [one.played[0] for one in steps] == [LEFT] * start + [RIGHT] * hall.END
    assert all(one.taken_over[0] for one in steps)


def test_a_policy_corrects_the_next_goals_skill_and_acts_alone_where_that_has_ended():
    skills = {
        "get the key": lambda _: [-0.7],
        "near the door": lambda obs: None if hall.is_near_door(obs) else [0.5],
    }
    task = hall_task(goals={goal: hall.GOALS[goal] for goal in skills}, skills=skills, **CONTINUOUS)
    guidance = guidance_of(task, scripted_arm("subgoals"))
    steps = transitions(task, lambda carry, _: (carry, np.array([[0.5]])), guidance=guidance)
    start, correction = steps[0].step.obs[0][0], RESIDUAL * 0.5
    expected = [-0.7 + correction] * start + [0.5 + correction] * (hall.END - 1) + [0.5]
    assert [one.played.item() for one in steps] == pytest.approx(expected)
