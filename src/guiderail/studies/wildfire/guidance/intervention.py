"""Taking planes over: when a controller is consulted, and what becomes of its tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, Self, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from guiderail.envs.wildfire.island import region_at
from guiderail.envs.wildfire.measures import SEEN
from guiderail.studies.wildfire.guidance import autopilot
from guiderail.studies.wildfire.guidance.autopilot import Queues
from guiderail.studies.wildfire.guidance.reports import Advice, Controller, Report
from guiderail.studies.wildfire.learning.backend import Choice, Move, View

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
    waiting: Int[Any, "envs"]  # steps until the controller may be consulted again
    counts: Int[Any, "envs counts"]  # of this episode
    asked: Int[Any, "questions"]  # the keys of all that this run has asked

    @classmethod
    def idle(cls, num_envs: int, planes: int) -> Self:
        counts = np.zeros((num_envs, len(COUNTS)), np.int32)
        return cls(Queues.empty(num_envs, planes), counts[:, 0], counts, np.zeros(0, np.int64))

    def free(self, view: View) -> Bool[Any, "envs planes"]:
        return view.flying & (self.queues.busy == 0) & (self.waiting == 0)[:, None]

    def tally(self, env: int) -> dict[str, float]:
        *counts, overridden, flown = self.counts[env].tolist()
        shown = dict(zip(COUNTS, counts, strict=False))
        return shown | {"overridden_share": overridden / max(flown, 1)}


def reporting(view: View, free: Bool[Any, "envs planes"]) -> Bool[Any, "envs"]:
    """Where some plane sees fire, and some plane is free."""
    seeing = (view.vector[..., SEEN] > 0) & view.flying
    return free.any(axis=1) & seeing.any(axis=1)


@dataclass(frozen=True)
class OnReports:
    """The guide that tells a controller of each env where there is something to report."""

    controller: Controller

    def __call__(self, view: View, free: np.ndarray, ground: Ground) -> dict[int, Advice]:
        envs = np.flatnonzero(reporting(view, free)).tolist()
        reports = [report_of(view, env, free[env]) for env in envs]
        return dict(zip(envs, self.controller(reports), strict=True)) if envs else {}


def report_of(view: View, env: int, free: np.ndarray) -> Report:
    places = enumerate(map(region_at, view.positions(env)))
    return Report(
        planes=tuple((plane, region) for plane, region in places if free[plane]),
        fires=tuple(sorted(set(map(region_at, view.fires(env))))),
        village=region_at(view.village[env].tolist()),
    )


def consult(crew: Crew, view: View, guide: Guide, ground: Ground) -> Crew:
    for env, advice in guide(view, crew.free(view), ground).items():
        crew = _heed(crew, view, env, advice)
    return crew


@jax.jit
def override(crew: Crew, view: View, own: Choice) -> tuple[Crew, Move]:
    """The crew a step later, and what is flown on this one. Leave `asked` out: it grows."""
    queues, overridden, steer = autopilot.fly(crew.queues, view.vector, view.flying)
    steps = jnp.stack([overridden, view.flying], axis=-1).sum(axis=1)
    counts = (crew.counts + jnp.pad(steps, ((0, 0), (len(COUNTS) - 2, 0)))) * ~view.over[:, None]
    waiting = jnp.maximum(crew.waiting - 1, 0) * ~view.over
    flown: Any = overridden, jnp.where(overridden, steer, own.steer), own.drop & ~overridden
    return Crew(queues, waiting, counts, None), Move(own, *flown)


def _heed(crew: Crew, view: View, env: int, advice: Advice) -> Crew:
    """A call is a question that is new to this run, whether or not the store had its answer."""
    tasks = [(env, *task) for task in advice.tasks.items() if not view.finished[env, task[0]]]
    new = [key for key in dict.fromkeys(advice.questions) if key not in crew.asked]
    repeated = len(advice.questions) - len(new)
    counts, waiting = crew.counts.copy(), crew.waiting.copy()
    counts[env, :4] += len(tasks), len(new), repeated, advice.failures
    waiting[env] = 0 if tasks else WAIT
    asked = np.append(crew.asked, new) if new else crew.asked
    queues = (
        autopilot.release(crew.queues, env, advice.released) if advice.released else crew.queues
    )
    return Crew(autopilot.assign(queues, view.vector, tasks), waiting, counts, asked)
