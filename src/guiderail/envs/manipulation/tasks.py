"""The six tasks: the facts that plans and every backend share."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated, Literal, NamedTuple

from guiderail.io.settings import AnyCase

TaskName = Annotated[
    Literal["pick_cube", "stack_cube", "peg_insert", "take_lid", "open_drawer", "put_box"], AnyCase
]
Backend = Annotated[Literal["maniskill", "sapien_stand_in", "rlbench"], AnyCase]
Offset = tuple[float, float, float]

CENTRE: Offset = (0, 0, 0)


@dataclass(frozen=True, kw_only=True)
class Thing:
    """An object with a frame. An axis is written `+x` in that frame, or `world +x`."""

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


CUBE = Thing(
    parts={"centre": CENTRE, "top": (0, 0, 0.02), "bottom": (0, 0, -0.02)},
    ways_in={"from the side": "world +x"},
    lines={"left and right": "world -y", "front and back": "world +x"},
    ends={"bottom": "-z", "side": "+x"},
    spread=math.pi,
)


TASKS = {
    "pick_cube": Task(
        things={"cube": CUBE, "goal": Thing(parts={"centre": CENTRE}, oriented=False)},
        horizon=30,
        stand_off=0.04,
    ),
    "stack_cube": Task(
        things={"cube_a": CUBE, "cube_b": CUBE},
        horizon=40,
        stand_off=0.04,
    ),
    "peg_insert": Task(
        things={
            "peg": Thing(
                parts={"middle": CENTRE, "head": (0.06, 0, 0), "tail": (-0.06, 0, 0)},
                ways_in={"from the side": "+y", "from behind": "+x"},
                lines={"left and right": "-y", "two ends": "+x", "top and bottom": "+z"},
                ends={"head": "+x", "tail": "-x"},
                yaw=math.pi / 2,
                spread=math.pi / 6,
            ),
            "hole": Thing(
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
        things={
            "lid": Thing(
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
        things={
            "handle": Thing(
                parts={"middle": CENTRE, "end": (0.045, 0, 0)},
                ways_in={"from the front": "+z", "from the side": "+x"},
                lines={"top and bottom": "+y", "two ends": "+x", "front and back": "+z"},
                ends={"front": "-z", "end": "+x"},
                roll=-math.pi / 2,
                spread=math.pi / 8,
            ),
            "goal": Thing(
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
        things={
            "box": Thing(
                parts={"centre": CENTRE, "top": (0, 0, 0.04), "bottom": (0, 0, -0.04)},
                ways_in={"from the side": "+y"},
                lines={"wide faces": "+x", "narrow faces": "+y", "top and bottom": "+z"},
                ends={"side": "+y", "top": "+z"},
                yaw=-math.pi / 12,
                spread=math.pi / 12,
            ),
            "shelf": Thing(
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
        return self.task.replace("_", " ") + remarks.get(self.backend, "")
