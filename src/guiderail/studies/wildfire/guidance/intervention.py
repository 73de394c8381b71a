"""Taking planes over: when a controller is consulted, and what becomes of its tasks."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from guiderail.envs.wildfire.island import BARE, CELLS, region_at
from guiderail.envs.wildfire.measures import NO_TARGET, SEEN, Frame
from guiderail.rl.interfaces import Array, Context, Guidance, Step
from guiderail.studies.wildfire.guidance import autopilot
from guiderail.studies.wildfire.guidance.autopilot import Queues
from guiderail.studies.wildfire.guidance.reports import Advice, Controller, Report
from guiderail.studies.wildfire.learning.backend import View

WAIT = 50  # steps, after an answer that cannot be used
FILM_EVERY = 15  # steps
COUNTS = ("tasks_issued", "model_calls", "cache_hits", "parse_failures")

# Given the view and the planes that are free, its advice for some of the envs.
Guide = Callable[[View, Bool[np.ndarray, "envs planes"]], Mapping[int, Advice]]


@runtime_checkable
class Remembering(Protocol):
    """A guide with a state, which a checkpoint must keep."""

    memory: np.ndarray


def reporting(view: View, free: Bool[Any, "envs planes"]) -> Bool[Any, "envs"]:
    """Where the lookout or some plane sees fire, and some plane is free."""
    seeing = (view.vector[..., SEEN] > 0) & view.flying if view.lookout is None else view.lookout
    return free.any(axis=1) & seeing.any(axis=1)


@dataclass(frozen=True)
class OnReports:
    """The guide that tells a controller of each env where there is something to report."""

    controller: Controller

    def __call__(self, view: View, free: np.ndarray) -> dict[int, Advice]:
        envs = np.flatnonzero(reporting(view, free)).tolist()
        reports = [report_of(view, env, free[env]) for env in envs]
        return dict(zip(envs, self.controller(reports), strict=True)) if envs else {}


def report_of(view: View, env: int, free: np.ndarray) -> Report:
    places = enumerate(map(region_at, view.positions(env)))
    return Report(
        planes=tuple((plane, region) for plane, region in places if free[plane]),
        fires=view.reported(env),
        village=region_at(view.village[env].tolist()),
    )


class CrewState(NamedTuple):
    queues: Queues
    waiting: Int[Any, "envs"]  # steps until the controller may be consulted again
    counts: Int[Any, "envs 6"]  # `COUNTS`, and then the steps that were overridden and flown
    episode: Int[Any, "envs"]  # that those three are of
    ferries: Bool[Any, ""]
    guided: Bool[Any, ""]
    filming: Bool[Any, ""]

    def at(self, view: View) -> "CrewState":
        """Cleared wherever a new episode has begun."""
        same = self.episode == view.episode
        queues, counts = jax.tree.map(lambda x: x * same[:, None], (self.queues, self.counts))
        return CrewState(queues, self.waiting * same, counts, view.episode, *self[4:])

    def free(self, view: View) -> Bool[Any, "envs planes"]:
        return self.may_take(view) & (self.queues.busy == 0) & (self.waiting == 0)[:, None]

    def may_take(self, view: View) -> Bool[Any, "envs planes"]:
        return view.flying & (autopilot.is_lost(view.vector) | ~self.ferries)


class Crew(Guidance):
    """A guide, and the autopilot that flies its tasks.

    Only `attend` knows the guide. So all crews are equal, and share one compiled rollout.

    Args:
        ferries: The autopilot flies a plane only while it has water and sees no fire. Aiming and
            refilling are then left for the policy to practise.
        has_person: A person may speak with no report to answer, and so needs the host's rollout.
        watch: It is called before the guide is.

    Attributes:
        film: A list, if it is set before a test, gets frames of the first episode.
    """

    spares_episodes = False

    def __init__(
        self,
        guide: Guide | None = None,
        *,
        ferries: bool = False,
        has_person: bool = False,
        watch: Callable[[View, Queues], None] | None = None,
    ) -> None:
        self.guide, self.has_person, self._watch = guide, has_person, watch
        self._ferries = ferries
        self.film: list[Frame] | None = None
        self._asked: set[int] = set()  # the keys of all questions of this run

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Crew)

    def __hash__(self) -> int:
        return hash(Crew)

    def init(self, step: Step) -> CrewState:
        envs, planes = step.obs.finished.shape
        queues, counts = Queues.empty(envs, planes), np.zeros((envs, len(COUNTS) + 2), np.int32)
        flags = np.array([self._ferries, self.guide is not None, self.film is not None])
        return CrewState(queues, counts[:, 0], counts, step.obs.episode, *flags)

    def pauses(self, state: CrewState, step: Step) -> Array:
        reports = reporting(step.obs, state.at(step.obs).free(step.obs)).any()
        return state.guided & reports | state.filming & _frame_is_due(step.obs)

    def attend(self, state: CrewState, step: Step) -> CrewState:
        """A call is a question that is new to this run, whether or not the store had its answer."""
        if not (self.guide or self.film is not None):
            return state
        view: View = jax.tree.map(np.asarray, step.obs)
        state = CrewState.at(jax.tree.map(np.asarray, state), view)  # a copy, changed in place
        if self._watch:
            self._watch(view, state.queues)
        if self.film is not None and state.filming and _frame_is_due(view):
            self.film.append(frame_of(view, state.queues, 0))
            state = state._replace(filming=~view.over[0])
        for env, advice in self.guide(view, state.free(view)).items() if self.guide else ():
            tasks = {p: region for p, region in advice.tasks.items() if not view.finished[env, p]}
            autopilot.assign(state.queues, view.vector, env, tasks, advice.released)
            new = set(advice.questions) - self._asked
            self._asked |= new
            repeated = len(advice.questions) - len(new)
            state.counts[env, : len(COUNTS)] += len(tasks), len(new), repeated, advice.failures
            state.waiting[env] = 0 if tasks else WAIT
        return state

    def act(self, state: CrewState, step: Step, context: Context) -> tuple[CrewState, Array, Array]:
        flown = _fly(state, step.obs._replace(ground=None, tally=None, lookout=None))
        return jax.tree.map(step.xp.asarray, flown)  # type: ignore[no-any-return]

    def record(self, state: CrewState, next_step: Step) -> tuple[Array, Array, Array]:
        return next_step.obs.tally, next_step.obs.episode, state.counts

    def save(self) -> tuple[Array, Array]:
        """What it knows outside its state, for a checkpoint."""
        memory = self.guide.memory if isinstance(self.guide, Remembering) else None
        return np.fromiter(self._asked, np.int64), memory

    def restore(self, saved: tuple[Array, Array]) -> None:
        self._asked = set(saved[0].tolist())
        if isinstance(self.guide, Remembering):
            self.guide.memory = saved[1]


def _frame_is_due(view: View) -> Array:
    return view.over[0] | (view.clock[0] % FILM_EVERY == 0)


@jax.jit
def _fly(state: CrewState, view: View) -> tuple[CrewState, Array, Array]:
    """The state a step later, the autopilot's actions, and the planes that it overrides."""
    state = state.at(view)
    queues = state.queues._replace(leg=state.queues.leg * state.may_take(view))
    queues, overridden, steer = autopilot.fly(queues, view.vector, view.flying)
    steps = jnp.stack([overridden, view.flying], axis=-1).sum(axis=1)
    counts = state.counts.at[:, len(COUNTS) :].add(steps)
    later = state._replace(queues=queues, waiting=jnp.maximum(state.waiting - 1, 0), counts=counts)
    return later, jnp.stack([steer.ravel(), 0 * steer.ravel()], axis=1), overridden.ravel()


def measures_of(counts: np.ndarray) -> dict[str, float]:
    """From one env's row of a crew's counts."""
    *of_guide, overridden, flown = counts.tolist()
    share = overridden / max(flown, 1)
    return dict(zip(COUNTS, of_guide, strict=True)) | {"overridden_share": share}


def frame_of(view: View, queues: Queues, env: int) -> Frame:
    bare = np.full((CELLS, CELLS), BARE, np.int8)
    return Frame(
        ground=bare if view.ground is None else view.ground[env].copy(),
        vector=view.vector[env].copy(),
        finished=view.finished[env].copy(),
        target=np.where(queues.leg[env] > 0, queues.region[env], NO_TARGET),
        village=view.village[env].copy(),
        clock=view.clock[env].copy(),
    )
