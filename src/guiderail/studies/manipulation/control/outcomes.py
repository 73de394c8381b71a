"""How an episode goes wrong, in the two tasks with furniture."""

import numpy as np

from guiderail.studies.manipulation.backends.scene import Sight
from guiderail.studies.manipulation.control.follower import Cue
from guiderail.studies.manipulation.geometry import Array, Z, length
from guiderail.studies.manipulation.plans.plan import Transport

WRIST = np.array([0.0808, 0, -0.22])  # in the tool's frame
REACH = 0.066, 0.719  # of the wrist, from the shoulder
UPRIGHT = 0.707


def failure(task: str, sight: Sight, cue: Cue | None, shoulder: Array) -> str | None:
    """With no plan there is no `cue`, and holding the object stands for having picked it."""
    carrying = isinstance(cue.aim.step, Transport) if cue else sight.held
    if sight.unreachable:
        return "unreachable"
    if task == "open_drawer":
        if carrying:
            return None if sight.held else "lost_handle"
        return "collision" if sight.collided else None
    if task == "put_box":
        if sight.collided:
            return "collision"
        if sight.things["box"].axis(Z)[2] < UPRIGHT:
            return "tipped"
        if cue and not REACH[0] <= length(cue.goal.point(WRIST) - shoulder) <= REACH[1]:
            return "unreachable"
    return None
