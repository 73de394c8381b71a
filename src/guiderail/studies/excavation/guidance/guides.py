"""The delegator and the operator: what they know of a machine, and those that need no model."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol, get_args

import numpy as np

from guiderail.envs.excavation.machine import ACTIONS, WAIT
from guiderail.envs.excavation.site import Snapshot
from guiderail.studies.excavation.evaluation.stuck import Reason
from guiderail.studies.excavation.guidance.partition import Region
from guiderail.studies.excavation.settings import Mode

MODES: tuple[Mode, ...] = get_args(Mode)
HAND_BACK = ACTIONS  # the operator's further action, after which the driver has the machine
CHOICES = (*(f"to_{mode}" for mode in MODES), *(f"action_{a}" for a in range(WAIT, HAND_BACK + 1)))
# What is drawn from, evenly, where the model never made any of the choices that are open.
UNTRIED = ("to_driver", *(f"action_{action}" for action in range(ACTIONS)))


class Glance(NamedTuple):
    """The first three count cells in each workspace, from the arm's on anticlockwise."""

    to_dig: np.ndarray
    piles: np.ndarray
    room: np.ndarray  # for soil
    close_work: np.ndarray  # cells inside the workspaces, in each direction from the base's on
    far_work: np.ndarray  # in the same directions; higher is nearer
    work_left: np.ndarray  # in the machine's region, in cells
    pose: np.ndarray
    allowed: np.ndarray


@dataclass(frozen=True)
class Moment:
    level: str
    number: int  # of the map
    step: int
    region: Region
    actions: Sequence[int]
    rewards: Sequence[float]
    glance: Glance
    snapshot: Callable[[], Snapshot]
    idle: int  # steps that its driver has had it with no gain
    stuck: Reason | None
    rng: np.random.Generator  # the episode's own
    tally: Counter[str]  # likewise; a guide adds its invalid replies and fallbacks

    def fall_back(self) -> None:
        self.tally.update(("invalid_replies", "fallbacks"))


class Guide(Protocol):
    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        """Who drives each machine until the next delegation."""

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        """An action for each."""


class Pair(NamedTuple):
    delegator: Guide
    operator: Guide

    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        return self.delegator.delegate(moments, may_intervene)

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        return self.operator.operate(moments)


def by_rule(moment: Moment) -> Mode:
    """A machine counts as stuck only where intervention is on."""
    return "intervention" if moment.stuck else "driver"


class Rule:
    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        return list(map(by_rule, moments))

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        return [WAIT] * len(moments)


@dataclass
class AtRates:
    """The control of a model that writes. Each choice is drawn as often as it made it."""

    counts: Mapping[str, Counter[str]]  # of `CHOICES`, by level

    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        offered = np.array([True, True, may_intervene])
        return [MODES[self._draw(moment, CHOICES[: len(MODES)], offered)] for moment in moments]

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        """Among the actions that would work, since the model was told which those are."""
        names = CHOICES[len(MODES) :]
        return [WAIT + self._draw(m, names, np.r_[True, m.glance.allowed, True]) for m in moments]

    def _draw(self, moment: Moment, names: Sequence[str], possible: np.ndarray) -> int:
        counts = np.array([self.counts[moment.level][name] for name in names]) * possible
        sums = np.cumsum(counts if counts.any() else possible & np.isin(names, UNTRIED))
        return int((sums > moment.rng.random() * sums[-1]).argmax())
