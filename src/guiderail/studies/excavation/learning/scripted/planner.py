"""The scripted driver. It searches poses for the most cells a step, and learns nothing.

Before it digs or dumps, it checks that it could still get to the rest of the work afterwards.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np

from guiderail.envs.excavation import rules
from guiderail.envs.excavation.machine import (
    BUCKET,
    CABIN_ANTICLOCKWISE,
    CABIN_CLOCKWISE,
    DIRECTIONS,
    WAIT,
)
from guiderail.envs.excavation.rules import State
from guiderail.studies.excavation.learning.scripted.reach import (
    BASES,
    Cells,
    Grid,
    Pose,
    Poses,
    anywhere,
    grid_of,
    places,
    touching,
)
from guiderail.studies.excavation.learning.scripted.site_model import SiteModel

FURTHER = 3  # actions past the nearest work that the search goes on
CYCLE = 6  # actions that a load takes, beside the way to it
RANKED, CHECKED = 30, 10  # of the best choices: for what they leave, and for what they cut off


class Scene(NamedTuple):
    """What the planner reads of a machine's state, as arrays on the host."""

    layers: np.ndarray  # the boards of `SiteModel`
    pose: np.ndarray  # row, column, base, cabin, load
    allowed: np.ndarray


class Choice(NamedTuple):
    worth: float
    wave: int
    pose: Pose
    direction: int
    cost: int


def _turns(start: int, end: int) -> int:
    """Anticlockwise, or clockwise if negative."""
    return (end - start + 5) % DIRECTIONS - 5


def _swing(start: int, end: int) -> list[int]:
    turns = _turns(start, end)
    return [CABIN_ANTICLOCKWISE if turns > 0 else CABIN_CLOCKWISE] * abs(turns) + [BUCKET]


class Dump(NamedTuple):
    cost: float
    cut_off: float
    direction: int


class Planner:
    """For one machine in one episode. It plans again when its next action would fail."""

    def __init__(self) -> None:
        self._plan: list[int] = []
        self._lifts: Counter[tuple[int, int]] = Counter()  # so that it does not shuffle for ever
        self._lifted_from: int | None = None
        self._hopeless = b""  # a scene in which it found nothing to do

    def forget(self) -> None:
        """After someone else has driven."""
        self._plan, self._lifted_from = [], None

    def act(self, scene: Scene) -> int:
        if not self._plan or not scene.allowed[self._plan[0]]:
            if (fingerprint := scene.layers.tobytes() + scene.pose.tobytes()) == self._hopeless:
                return WAIT
            grid = grid_of(scene.layers.shape[-1])
            site = SiteModel._make(map(grid.of_board, scene.layers))
            row, col, base, cabin, load = scene.pose.tolist()
            pose, arm = Pose(grid.place(row, col), base), base + cabin
            if load:
                dump = _best_dump(grid, site, pose, arm, load, self._lifted_from)
                self._plan = _swing(arm, dump.direction) if dump else []
            else:
                self._plan = self._fetch(grid, site, pose, cabin)
            self._hopeless = b"" if self._plan else fingerprint
        return self._plan.pop(0) if self._plan else WAIT

    def _fetch(self, grid: Grid, site: SiteModel, start: Pose, cabin: int) -> list[int]:
        """The way to the next load. If piles bar the way to all work, that is one of them."""
        legal, lost = grid.legal(site.solid | site.piles), site.lost(grid, start)
        if lost == site.work.bit_count():
            return []
        for wanted, enough in ((site.work, site.cut_off(grid, start)), (site.piles, lost)):
            waves, choices = self._choices(grid, site, wanted, grid.waves(start, legal), cabin)
            if choice := self._safest(grid, site, choices, (lost, enough)):
                _, wave, pose, direction, _ = choice
                lifts = bool(grid.workspace(pose.place, direction) & site.piles)
                self._lifts[pose.place, direction] += lifts
                self._lifted_from = direction if lifts else None
                return grid.route(waves[: wave + 1], pose) + _swing(pose.base + cabin, direction)
        return []

    def _choices(
        self, grid: Grid, site: SiteModel, wanted: Cells, coming: Iterator[Poses], cabin: int
    ) -> tuple[list[Poses], list[Choice]]:
        waves: list[Poses] = []
        choices: list[Choice] = []
        unseen, first = touching(wanted, grid.ring), None
        for steps, wave in enumerate(coming):
            waves.append(wave)
            here = anywhere(wave) & unseen
            unseen ^= here
            for place in places(here):
                base = next(base for base in BASES if wave[base] >> place & 1)
                near, piles, free = (grid.around(c, place) for c in (wanted, site.piles, site.free))
                if not free & grid.any_workspace:
                    continue
                pose = Pose(place, base)
                for direction, workspace in enumerate(grid.workspaces):
                    if found := near & workspace:
                        gain = found.bit_count()
                        cost = steps + abs(_turns(base + cabin, direction)) + CYCLE
                        if piles & workspace:
                            cost = (cost + 3 * CYCLE) * 10 ** self._lifts[place, direction]
                        elif first is None:
                            first = steps
                        choices.append(Choice(gain / cost, steps, pose, direction, cost))
            if first is not None and steps >= first + FURTHER:
                break
        return waves, sorted(choices, reverse=True)

    def _safest(
        self, grid: Grid, site: SiteModel, choices: list[Choice], enough: tuple[int, float]
    ) -> Choice | None:
        """The first that cuts off no more than `enough`, or else the one that cuts off least."""
        best: tuple[tuple[int, float], Choice] | None = None
        for choice in _shortlist(grid, site, choices):
            pose, direction = choice.pose, choice.direction
            after, load = site.taken(grid, grid.workspace(pose.place, direction))
            if dump := _best_dump(grid, after, pose, direction, load, None):
                again = self._lifts[pose.place, direction]
                harm = after.lost(grid, pose) if dump.cut_off else 0, dump.cut_off + 10 * again
                if not best or harm < best[0]:
                    best = harm, choice
                if harm[0] <= enough[0] and harm[1] <= enough[1]:
                    return choice
        return best[1] if best else None


def _shortlist(grid: Grid, site: SiteModel, choices: list[Choice]) -> list[Choice]:
    """Ranked again by how they shrink the ground around the work, which a cell left behind holds.

    Choices at one place tend to fail for one reason, so no place gives more than two.
    """
    ranked, at_place = list[tuple[float, Choice]](), Counter[int]()
    ground = touching(site.work, grid.halo).bit_count()
    for choice in choices:
        at_place[choice.pose.place] += 1
        if at_place[choice.pose.place] <= 2 and len(ranked) < RANKED:
            left = site.work & ~grid.workspace(choice.pose.place, choice.direction)
            ranked.append(((ground - touching(left, grid.halo).bit_count()) / choice.cost, choice))
    return [choice for _, choice in sorted(ranked, reverse=True)[:CHECKED]]


def _best_dump(
    grid: Grid, site: SiteModel, pose: Pose, arm: int, load: int, lifted_from: int | None
) -> Dump | None:
    """Turns cost a little, soil near the work more, and soil that must be moved again most."""
    in_the_way, ways = touching(site.to_dig, grid.elbow_room), []
    for direction in BASES:
        if after := site.dumped(grid.workspace(pose.place, direction), load):
            heap = after.piles ^ site.piles
            share = (heap & in_the_way).bit_count() / heap.bit_count()
            in_vain = after.stray != site.stray or direction == lifted_from
            ways.append((abs(_turns(arm, direction)) + 12 * share + 50 * in_vain, direction, after))
    best, least = None, 0.0
    for tried, (cost, direction, after) in enumerate(sorted(ways)):
        if best and tried == 1 and best.cut_off:  # a dump cannot undo what is cut off already
            least = _charge(site.cut_off(grid, pose))
        if best and cost + least >= best.cost:
            break
        cut_off = after.cut_off(grid, pose)
        dump = Dump(cost + _charge(cut_off), cut_off, direction)
        best = min(best or dump, dump)
    return best


def _charge(cut_off: float) -> float:
    return 10 + cut_off if cut_off else 0


def scene_of(state: State) -> Scene:
    site, ground, machine = state
    unbarred, work = ~site.barred, rules.work_left(site, ground)
    layers = (
        site.obstacle | site.barred | ground.dug,
        ground.piled & unbarred,
        site.dig & ~ground.dug & unbarred,
        work & ground.piled & unbarred,
        rules.dumpable(site, ground) & ~rules.blocked(site, ground),
        site.zone,
    )
    pose = jnp.stack([*machine.at, machine.base, machine.cabin, machine.load])
    return Scene._make((jnp.stack(layers), pose, rules.allowed(state, rules.surroundings(state))))
