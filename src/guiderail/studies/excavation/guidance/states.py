"""The few states that a small model is told of as delegator and operator, and the right answers.

A table has an answer for each state. The scripted guide, a small model and its scrambled control
each fill one in, and the machines follow all three in the same way.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby, product
from pathlib import Path
from typing import NamedTuple

import numpy as np

from guiderail.envs.excavation.machine import (
    ANTICLOCKWISE,
    BACKWARD,
    CLOCKWISE,
    FORWARD,
    WAIT,
)
from guiderail.guidance import exchanged, with_noise
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.studies.excavation.evaluation.stuck import REASONS, Reason
from guiderail.studies.excavation.guidance.guides import Glance, Moment, by_rule
from guiderail.studies.excavation.settings import Mode

FILE, FORMAT = "roles.json", 1
FEW_CELLS = 10
STALL = 30  # steps in which nothing was dug
WHO: dict[str, Mode] = {"autopilot": "driver", "operator": "operator", "rescue": "intervention"}
# In the order of the actions' numbers.
DEEDS = (
    *("forward", "back", "turn right", "turn left", "swing right", "swing left", "bucket"),
    "hand back",
)
IN_REACH = {
    "is directly beneath the arm": "bucket",
    "is in reach, to the arm's left": "swing left",
    "is in reach, to the arm's right": "swing right",
}
# Of work that the arm cannot reach, by whether it is too close: its words, and the moves that help.
OUT_OF_REACH: dict[tuple[bool, str], tuple[str, tuple[int, ...]]] = {
    (False, "ahead"): ("is too far to reach, straight ahead", (FORWARD,)),
    (False, "behind"): ("is too far to reach, straight behind", (BACKWARD,)),
    (False, "left"): ("is too far to reach, on the left", (ANTICLOCKWISE,)),
    (False, "right"): ("is too far to reach, on the right", (CLOCKWISE,)),
    (True, "ahead"): ("is too close to reach, just ahead", (BACKWARD,)),
    (True, "behind"): ("is too close to reach, just behind", (FORWARD,)),
    (True, "left"): ("is too close to reach, just on the left", (FORWARD, BACKWARD)),
    (True, "right"): ("is too close to reach, just on the right", (FORWARD, BACKWARD)),
}
BLOCKED = "is out of reach, and the way there is blocked"
BURIED = "is in reach, but heaps of soil are in the way"
RIGHT_DEEDS = {
    **{where: (deed,) for where, deed in IN_REACH.items()},
    **{where: tuple(DEEDS[move] for move in moves) for where, moves in OUT_OF_REACH.values()},
    **dict.fromkeys((BLOCKED, BURIED), ("hand back",)),
}
# By turns anticlockwise from the way that the tracks face.
SIDES = ("ahead",) * 2 + ("left",) * 3 + ("behind",) * 3 + ("right",) * 3 + ("ahead",)

Table = Mapping[str, str | None]  # a choice by each state's words; None if it was unusable


class Progress(NamedTuple):
    """What the delegator is told."""

    may_intervene: bool
    nearly_done: bool
    stalled: bool
    stuck: Reason | None

    @property
    def choices(self) -> tuple[str, ...]:
        return tuple(WHO)[: 2 + self.may_intervene]

    @property
    def right(self) -> tuple[str, ...]:
        return ("rescue" if self.stuck else "operator" if self.stalled else "autopilot",)

    def __str__(self) -> str:
        left = "a few cells are" if self.nearly_done else "much is"
        digging = "it has stopped digging" if self.stalled else "it is digging"
        stuck = f", and {REASONS[self.stuck]}" if self.stuck else ""
        rescue = " Rescue is on offer." if self.may_intervene else ""
        return f"Who drives, when {left} left, {digging}{stuck}?{rescue}"


class Outlook(NamedTuple):
    """What the operator is told."""

    loaded: bool
    where: str

    @property
    def choices(self) -> tuple[str, ...]:
        return DEEDS

    @property
    def right(self) -> tuple[str, ...]:
        return RIGHT_DEEDS[self.where]

    def __str__(self) -> str:
        return f"The spot to {'dump' if self.loaded else 'dig'} {self.where}."


State = Progress | Outlook
OUTLOOKS = (
    *(Outlook(False, where) for where in RIGHT_DEEDS),
    *(Outlook(True, where) for where in IN_REACH),
)


def progresses(offers: Iterable[bool]) -> list[Progress]:
    """A machine counts as stuck only where an intervention is on offer."""
    return [
        Progress(offer, *rest)
        for offer in offers
        for rest in product((False, True), (False, True), (None, *REASONS) if offer else (None,))
    ]


def outlook(glance: Glance) -> Outlook:
    """Of the nearest work or, for a loaded machine, of room that holds no work."""
    loaded, work = bool(glance.pose[-1]), glance.to_dig > 0
    wanted = work & (glance.piles == 0)  # the bucket lifts piles first, and might shuffle for ever
    if loaded:
        clear = (glance.room > 0) & ~work
        wanted = clear if clear.any() else glance.room > 0
    elif work.any() and not wanted.any():
        return Outlook(False, BURIED)
    if loaded or wanted.any():
        turns = min((turn for turn in range(-5, 7) if wanted[turn]), key=abs, default=1)
        return Outlook(loaded, list(IN_REACH)[np.sign(turns)])
    close = bool(glance.close_work.any())
    side = SIDES[(glance.close_work if close else glance.far_work).argmax()]
    where, moves = OUT_OF_REACH[close, side]
    return Outlook(loaded, where if glance.allowed[list(moves)].all() else BLOCKED)


def right_answers(states: Iterable[State]) -> Table:
    return {str(state): state.right[0] for state in states}


def corrupted(table: Table, states: Sequence[State], noise: float, seed: int) -> Table:
    """With that chance, a state gets the answer of any that has the same choices."""
    changed = dict(table)
    for choices, alike in groupby(states, lambda state: state.choices):
        told = list(map(str, alike))
        own, stream = [table[state] for state in told], (seed, len(choices))
        others = exchanged(own, np.random.default_rng([2, *stream]))
        given = with_noise(own, others, noise, np.random.default_rng([3, *stream]))
        changed.update(zip(told, given, strict=True))
    return changed


def write_answers(folder: Path, table: Table) -> None:
    write_atomic(folder / FILE, json_text({"format": FORMAT, "answers": table}))


def read_answers(folder: Path) -> Table:
    return read_json(folder / FILE)["answers"]  # type: ignore[no-any-return]


@dataclass(frozen=True)
class Following:
    """A delegator and an operator that do as a table says, even where the action will fail."""

    table: Table

    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        modes = []
        for moment in moments:
            nearly_done = bool(moment.glance.work_left <= FEW_CELLS)
            state = Progress(may_intervene, nearly_done, moment.idle >= STALL, moment.stuck)
            choice = self._choice(state, moment)
            modes.append(WHO[choice] if choice else by_rule(moment))
        return modes

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        choices = (self._choice(outlook(moment.glance), moment) for moment in moments)
        return [DEEDS.index(choice) if choice else WAIT for choice in choices]

    def _choice(self, state: State, moment: Moment) -> str | None:
        if not (choice := self.table[str(state)]):
            moment.fall_back()
        return choice
