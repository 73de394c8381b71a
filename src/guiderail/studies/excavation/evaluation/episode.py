"""One site being worked: its machines, who drives each, and what is measured at the end."""

import math
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from guiderail.envs.excavation import bits, rules, starts
from guiderail.envs.excavation.crew import Crew
from guiderail.envs.excavation.machine import (
    ACTIONS,
    BACKWARD,
    BUCKET,
    CELL_METRES,
    FORWARD,
    MOVE_CELLS,
    WAIT,
)
from guiderail.envs.excavation.site import SIZE, Map, Snapshot
from guiderail.studies.excavation.guidance.partition import Partition, Region
from guiderail.studies.excavation.learning.scripted.planner import Planner
from guiderail.studies.excavation.settings import Mode, Working

WORKSPACE_AREA = 32 * math.pi  # square metres, as Terra reckons one


class Case(NamedTuple):
    level: str
    number: int  # of the map in its level, from 1
    map: Map
    partition: Partition
    seeds: tuple[int, ...]  # of its starts and its noise, the same in every arm


@dataclass
class Seat:
    region: Region
    mode: Mode
    planner: Planner = field(default_factory=Planner)
    actions: list[int] = field(default_factory=list)
    rewards: list[float] = field(default_factory=list)
    least_left: float = math.inf  # of its work, whenever a guide has looked
    idle_since: int = 0  # the step at which that last fell, or the operator last had it
    calm_until: int = 0  # the step before which no intervention may act
    rescued_until: int | None = None


class Episode:
    def __init__(self, case: Case, working: Working, confined: bool) -> None:
        """`confined` keeps a machine in its region, on a site that its network cannot see whole."""
        self.case = case
        placing, self.driving, self.guiding = np.random.default_rng(case.seeds).spawn(3)
        self.crew = _crew(case, working, confined, placing)
        self.seats = [Seat(region, working.force or "driver") for region in case.partition.regions]
        self.snapshots: list[Snapshot] = []
        self.measures: dict[str, Any] = {}
        outcome = case.partition.outcome
        self.tally = Counter(
            invalid_replies=int(outcome != "given"),
            fallbacks=int(outcome in ("repaired", "replaced")),
        )

    def measure(self, dug: np.ndarray, completed: bool) -> None:
        """Efficiency and `rounds` are of completed episodes only. Failed actions count."""
        wanted = self.case.map.target < 0
        area = wanted.sum() * CELL_METRES**2
        taken = [Counter(seat.actions) for seat in self.seats]
        metres = (
            MOVE_CELLS * CELL_METRES * sum(counts[FORWARD] + counts[BACKWARD] for counts in taken)
        )
        loads = sum(counts[BUCKET] for counts in taken) // 2
        self.measures = {
            "completed": int(completed),
            "coverage": (wanted & dug).sum() / wanted.sum() if area else 1.0,
            "rounds": max(len(seat.actions) for seat in self.seats) if completed else None,
            "path_efficiency": metres / math.sqrt(area) if completed and area else None,
            "workspace_efficiency": WORKSPACE_AREA * loads / area if completed and area else None,
            "machines": sum(bool(seat.actions) for seat in self.seats),
            "interventions": self.tally["to_intervention"],
            "operated": sum(self.tally[f"action_{action}"] for action in range(WAIT, ACTIONS)),
            "invalid_replies": self.tally["invalid_replies"],
            "fallbacks": self.tally["fallbacks"],
            "partition": self.case.partition.outcome,
        }


def _crew(case: Case, working: Working, confined: bool, rng: np.random.Generator) -> Crew:
    """A machine with nothing to do, or with no room to stand, stays off the site."""
    map, regions = case.map, case.partition.regions
    owned, outside = np.zeros((2, working.machines, map.size, map.size), bool)
    poses, active = np.zeros((working.machines, 3), int), np.zeros(working.machines, bool)
    origins, closed = np.zeros((working.machines, 2), np.int32), starts.closed_cells(map)
    for slot, region in enumerate(regions):
        owned[slot] = region.cells(map.size)
        if confined and map.size > SIZE:
            outside[slot], origins[slot] = ~owned[slot], region.box[:2]
        if (owned[slot] & map.work).any() or not map.work.any():
            start = _start(region, closed | outside[slot], rng)
            if start:
                poses[slot], active[slot], closed[starts.body(start)] = start, True, True
    if working.exclusive:
        rows, cols = (np.indices(closed.shape) - poses[:, :2, None, None]).swapaxes(0, 1)
        distances = np.where(owned & active[:, None, None], np.hypot(rows, cols), np.inf)
        owned &= np.arange(working.machines)[:, None, None] == distances.argmin(axis=0)
    placed = (rules.machines_at(poses), bits.pack(owned), bits.pack(outside), origins, active)
    return Crew._make((*rules.site_and_ground(map), *placed))


def _start(region: Region, closed: np.ndarray, rng: np.random.Generator) -> starts.Start | None:
    if region.start and starts.fits(closed, wanted := (*region.start, region.base)):
        return wanted
    return starts.random_start(closed, rng)
