"""Taking planes over: when a controller is consulted, and what becomes of its tasks."""

from collections.abc import Callable, Mapping
from typing import NamedTuple, Protocol, Self, runtime_checkable

import numpy as np
from jaxtyping import Bool, Int

from guiderail.envs.wildfire.island import region_at
from guiderail.envs.wildfire.measures import SEEN
from guiderail.studies.wildfire.guidance import autopilot
from guiderail.studies.wildfire.guidance.autopilot import Queues
from guiderail.studies.wildfire.guidance.reports import Advice, Controller, Report
from guiderail.studies.wildfire.learning.backend import View

WAIT = 50  # steps, after an answer that cannot be used
COUNTS = ("tasks_issued", "model_calls", "cache_hits", "parse_failures", "overridden", "flown")

Ground = Callable[[int], np.ndarray | None]  # of an env; only a person may look at it
# Given the view and the planes that are free, its advice for some of the envs.
Guide = Callable[[View, Bool[np.ndarray, "envs planes"], Ground], Mapping[int, Advice]]


@runtime_checkable
class Remembering(Protocol):
    """A guide with a state, which a checkpoint must keep."""

    memory: np.ndarray


class Crew(NamedTuple):
    queues: Queues
    waiting: Int[np.ndarray, "envs"]  # steps until the controller may be consulted again
    counts: Int[np.ndarray, "envs counts"]  # of this episode
    asked: Int[np.ndarray, "questions"]  # the keys of all that this run has asked

    @classmethod
    def idle(cls, num_envs: int, planes: int) -> Self:
        counts = np.zeros((num_envs, len(COUNTS)), np.int64)
        return cls(Queues.empty(num_envs, planes), counts[:, 0], counts, np.zeros(0, np.int64))

    def tally(self, env: int) -> dict[str, float]:
        *counts, overridden, flown = self.counts[env].tolist()
        shown = dict(zip(COUNTS, counts, strict=False))
        return shown | {"overridden_share": overridden / max(flown, 1)}


def on_reports(controller: Controller) -> Guide:
    """Consulted at a step where some plane sees fire, and some plane is free."""

    def guide(view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        seeing = (view.vector[..., SEEN] > 0) & view.flying
        num_envs = np.flatnonzero(free.any(axis=1) & seeing.any(axis=1)).tolist()
        reports = [report_of(view, env, free[env]) for env in num_envs]
        return dict(zip(num_envs, controller(reports), strict=True)) if num_envs else {}

    return guide


def report_of(view: View, env: int, free: np.ndarray) -> Report:
    places = enumerate(map(region_at, view.positions(env)))
    return Report(
        planes=tuple((plane, region) for plane, region in places if free[plane]),
        fires=tuple(sorted(set(map(region_at, view.fires(env))))),
        village=region_at(view.village[env].tolist()),
    )


def intervene(
    crew: Crew, view: View, guide: Guide, ground: Ground
) -> tuple[Crew, np.ndarray, np.ndarray]:
    """The crew a step later, the planes that are overridden on this one, and their steering."""
    flying, live = view.flying, ~view.over
    crew = crew._replace(counts=crew.counts * live[:, None], waiting=crew.waiting * live)
    free = flying & (crew.queues.busy == 0) & (crew.waiting == 0)[:, None]
    for env, advice in guide(view, free, ground).items():
        crew = _heed(crew, view, env, advice)
    queues, overridden, steer = autopilot.fly(crew.queues, view.vector, flying)
    crew.counts[:, -2] += overridden.sum(axis=1)
    crew.counts[:, -1] += flying.sum(axis=1)
    return crew._replace(queues=queues, waiting=np.maximum(crew.waiting - 1, 0)), overridden, steer


def _heed(crew: Crew, view: View, env: int, advice: Advice) -> Crew:
    """A call is a question that is new to this run, whether or not the store had its answer."""
    tasks = [(env, *task) for task in advice.tasks.items() if not view.finished[env, task[0]]]
    new = [key for key in dict.fromkeys(advice.questions) if key not in crew.asked]
    repeated = len(advice.questions) - len(new)
    crew.counts[env, :4] += len(tasks), len(new), repeated, advice.failures
    crew.waiting[env] = 0 if tasks else WAIT
    return crew._replace(
        queues=autopilot.assign(crew.queues, view.vector, tasks),
        asked=np.append(crew.asked, new) if new else crew.asked,
    )
