"""What a planner is told of each task. No scene or learner reads it."""

from typing import NamedTuple

CUBE = "0.04 a side, on the table at any yaw, with z up"


class Told(NamedTuple):
    noun: str
    about: str


INSTRUCTIONS = {
    "pick_cube": "Pick up the cube and hold it at the goal.",
    "stack_cube": "Stack the red cube on the green cube.",
    "peg_insert": "Insert the head of the peg into the hole.",
    "take_lid": "Take the lid off the saucepan.",
    "open_drawer": "Open the drawer by pulling its handle out to the goal.",
    "put_box": "Put the box upright on the shelf of the cupboard.",
}
LOOKS = {  # for a small model, which can do nothing with axes and sizes
    "pick_cube": "A small cube is on the table, and the goal is a point in the air.",
    "stack_cube": "Two small cubes are on the table.",
    "peg_insert": "A long peg lies flat on the table. The hole is level, in the front of a block.",
    "take_lid": "The lid is wider than the gripper, and has a small knob on top.",
    "open_drawer": "The handle is a level bar on the front of a chest of drawers.",
    "put_box": "A thin box stands on the table. The cupboard is low, and open only at the front.",
}
THINGS = {
    "pick_cube": {"cube": Told("cube", CUBE), "goal": Told("goal", "a point in the air")},
    "stack_cube": {"cube_a": Told("red cube", CUBE), "cube_b": Told("green cube", CUBE)},
    "peg_insert": {
        "peg": Told(
            "peg", "0.2 long and 0.04 thick, lying on the table, with x to its head and z up"
        ),
        "hole": Told("hole", "level, 0.046 wide, through a fixed block, with x inwards and z up"),
    },
    "take_lid": {
        "lid": Told("lid", "a disc 0.17 across under a knob, with its origin in the knob and z up")
    },
    "open_drawer": {
        "handle": Told(
            "handle", "a level bar 0.1 long, with x along it, y down and z into the drawer"
        ),
        "goal": Told("goal", "where the handle is when the drawer is open, with the handle's axes"),
    },
    "put_box": {
        "box": Told(
            "box", "standing upright, 0.035 thick along x, 0.07 long along y and 0.08 up z"
        ),
        "shelf": Told(
            "shelf", "where the box's centre belongs in a low cupboard, with y down and z inwards"
        ),
    },
}
