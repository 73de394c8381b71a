"""The six tasks: what a planner is told of each, and the facts that every backend shares."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from guiderail.settings import AnyCase

TaskName = Annotated[
    Literal["pick_cube", "stack_cube", "peg_insert", "take_lid", "open_drawer", "put_box"], AnyCase
]
Backend = Annotated[Literal["maniskill", "sapien_stand_in", "rlbench"], AnyCase]
Offset = tuple[float, float, float]

CENTRE: Offset = (0, 0, 0)


@dataclass(frozen=True, kw_only=True)
class Thing:
    """An object with a frame. An axis is written `+x` in that frame, or `world +x`."""

    noun: str
    about: str
    parts: Mapping[str, Offset]
    ways_in: Mapping[str, str] = field(default_factory=dict)  # to come at it, besides from above
    lines: Mapping[str, str] = field(default_factory=dict)  # along which fingers might close
    ends: Mapping[str, str] = field(default_factory=dict)  # that might go first into a target
    oriented: bool = True  # if not, it is a position alone
    # At rest its frame is rolled about x, and then turned about the vertical.
    roll: float = 0
    yaw: float = 0
    spread: float = 0  # of the yaw, either way


@dataclass(frozen=True, kw_only=True)
class Task:
    instruction: str
    things: Mapping[str, Thing]  # the first is the one that can be grasped, and any other a target
    horizon: int
    stand_off: float  # how far short of its target a transport with an `entry` lines up
    rlbench_horizon: int | None = None  # for RLBench's tasks, where a step is a whole move
    lift: Offset | None = None  # in the object's frame; straight up, if not given
    tip: Offset | None = None  # of the object, for an insertion
    haste: float = 3  # what success pays PPO for each step to spare

    @property
    def graspable(self) -> str:
        return next(iter(self.things))

    @property
    def target(self) -> str | None:
        return next(iter(list(self.things)[1:]), None)

    @property
    def from_rlbench(self) -> bool:
        return self.rlbench_horizon is not None


def _cube(noun: str) -> Thing:
    return Thing(
        noun=noun,
        about="0.04 a side, on the table at any yaw, with z up",
        parts={"centre": CENTRE, "top": (0, 0, 0.02), "bottom": (0, 0, -0.02)},
        ways_in={"from the side": "world +x"},
        lines={"left and right": "world -y", "front and back": "world +x"},
        ends={"bottom": "-z", "side": "+x"},
        spread=math.pi,
    )


def _goal(about: str) -> Thing:
    return Thing(noun="goal", about=about, parts={"centre": CENTRE}, oriented=False)


TASKS = {
    "pick_cube": Task(
        instruction="Pick up the cube and hold it at the goal.",
        things={"cube": _cube("cube"), "goal": _goal("a point in the air")},
        horizon=30,
        stand_off=0.04,
    ),
    "stack_cube": Task(
        instruction="Stack the red cube on the green cube.",
        things={"cube_a": _cube("red cube"), "cube_b": _cube("green cube")},
        horizon=40,
        stand_off=0.04,
    ),
    "peg_insert": Task(
        instruction="Insert the head of the peg into the hole.",
        things={
            "peg": Thing(
                noun="peg",
                about="0.2 long and 0.04 thick, lying on the table, with x to its head and z up",
                parts={"middle": CENTRE, "head": (0.06, 0, 0), "tail": (-0.06, 0, 0)},
                ways_in={"from the side": "+y", "from behind": "+x"},
                lines={"left and right": "-y", "two ends": "+x", "top and bottom": "+z"},
                ends={"head": "+x", "tail": "-x"},
                yaw=math.pi / 2,
                spread=math.pi / 6,
            ),
            "hole": Thing(
                noun="hole",
                about="level, 0.046 wide, through a fixed block, with x inwards and z up",
                parts={"inside": CENTRE, "mouth": (-0.1, 0, 0)},
                ways_in={"from the front": "+x"},
                yaw=math.pi / 2,
                spread=math.pi / 8,
            ),
        },
        horizon=75,
        stand_off=0.2,
        tip=(0.1, 0, 0),
        haste=4,
    ),
    "take_lid": Task(
        instruction="Take the lid off the saucepan.",
        things={
            "lid": Thing(
                noun="lid",
                about="a disc 0.17 across under a knob, with its origin in the knob and z up",
                parts={"knob": CENTRE, "rim": (-0.08, 0, -0.024)},
                ways_in={"from the side": "world +x"},
                lines={"left and right": "world -y", "front and back": "world +x"},
            )
        },
        horizon=50,
        rlbench_horizon=15,
        stand_off=0.04,
        lift=(0, 0, 1),
    ),
    "open_drawer": Task(
        instruction="Open the drawer by pulling its handle out to the goal.",
        things={
            "handle": Thing(
                noun="handle",
                about="a level bar 0.1 long, with x along it, y down and z into the drawer",
                parts={"middle": CENTRE, "end": (0.045, 0, 0)},
                ways_in={"from the front": "+z", "from the side": "+x"},
                lines={"top and bottom": "+y", "two ends": "+x", "front and back": "+z"},
                ends={"front": "-z", "end": "+x"},
                roll=-math.pi / 2,
                spread=math.pi / 8,
            ),
            "goal": Thing(
                noun="goal",
                about="where the handle is when the drawer is open, with the handle's axes",
                parts={"centre": CENTRE},
                roll=-math.pi / 2,
                spread=math.pi / 8,
            ),
        },
        horizon=60,
        rlbench_horizon=15,
        stand_off=0.04,
        lift=(0, 0, -1),
    ),
    "put_box": Task(
        instruction="Put the box upright on the shelf of the cupboard.",
        things={
            "box": Thing(
                noun="box",
                about="standing upright, 0.035 thick along x, 0.07 long along y and 0.08 up z",
                parts={"centre": CENTRE, "top": (0, 0, 0.04), "bottom": (0, 0, -0.04)},
                ways_in={"from the side": "+y"},
                lines={"wide faces": "+x", "narrow faces": "+y", "top and bottom": "+z"},
                ends={"side": "+y", "top": "+z"},
                yaw=-math.pi / 12,
                spread=math.pi / 12,
            ),
            "shelf": Thing(
                noun="shelf",
                about="where the box's centre belongs in a low cupboard, with y down and z inwards",
                parts={"middle": CENTRE, "front edge": (0, 0, -0.07)},
                ways_in={"from the front": "+z"},
                roll=-math.pi / 2,
            ),
        },
        horizon=100,
        rlbench_horizon=20,
        stand_off=0.15,
        lift=(0, 0, 1),
    ),
}


class Problem(NamedTuple):
    """A task on a backend."""

    task: TaskName
    backend: Backend

    @property
    def facts(self) -> Task:
        return TASKS[self.task]

    @property
    def horizon(self) -> int:
        facts = self.facts
        return (self.backend == "rlbench" and facts.rlbench_horizon) or facts.horizon

    @property
    def name(self) -> str:
        """In the names of stages and files."""
        return self.task if self.backend == "maniskill" else f"{self.task}.{self.backend}"

    @property
    def title(self) -> str:
        remarks = {"sapien_stand_in": " (SAPIEN stand-in)", "rlbench": " (RLBench)"}
        return self.task + remarks.get(self.backend, "")
