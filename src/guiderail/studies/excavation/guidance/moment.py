"""What a guide can know of a machine when it is asked about one."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from guiderail.envs.excavation.site import Snapshot
from guiderail.studies.excavation.evaluation.stuck import Reason
from guiderail.studies.excavation.guidance.partition import Region
from guiderail.studies.excavation.settings import Mode


class Glance(NamedTuple):
    """The first three count cells in each workspace, from the arm's on anticlockwise."""

    to_dig: np.ndarray
    piles: np.ndarray
    room: np.ndarray  # for soil
    far_work: np.ndarray  # in each direction from the base's on; higher is nearer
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
    stuck: Reason | None
    rng: np.random.Generator  # the episode's own
    tally: Counter[str]  # likewise; a guide adds its invalid replies and fallbacks


class Guide(Protocol):
    def delegate(self, moments: Sequence[Moment], may_intervene: bool) -> list[Mode]:
        """Who drives each machine until the next delegation."""

    def operate(self, moments: Sequence[Moment]) -> list[int]:
        """An action for each."""
