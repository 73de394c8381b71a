"""Taking planes over: when a controller is consulted, and what becomes of its tasks."""

import secrets
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Protocol, runtime_checkable
from weakref import WeakValueDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Bool, Int

from guiderail.envs.wildfire.island import BARE, CELLS, region_at
from guiderail.envs.wildfire.measures import NO_TARGET, SEEN, Frame
from guiderail.errors import Terminated
from guiderail.rl.interfaces import Array, Context, Guidance, Step, where
from guiderail.studies.wildfire.guidance import autopilot
from guiderail.studies.wildfire.guidance.autopilot import KEEP, RELEASE, Queues
from guiderail.studies.wildfire.guidance.reports import Advice, Controller, Report
from guiderail.studies.wildfire.learning.backend import View

WAIT = 50  # steps, after an answer that cannot be used
COUNTS = ("tasks_issued", "model_calls", "cache_hits", "parse_failures")

# Given the view and the planes that are free, its advice for some of the envs.
Guide = Callable[[View, Bool[np.ndarray, "envs planes"]], Mapping[int, Advice]]


@runtime_checkable
class Remembering(Protocol):
    """A guide with a state, which a checkpoint must keep."""

    memory: np.ndarray


def reporting(view: View, free: Bool[Any, "envs planes"]) -> Bool[Any, "envs"]:
    """Where some plane sees fire, and some plane is free."""
    seeing = (view.vector[..., SEEN] > 0) & view.flying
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
        fires=tuple(sorted(set(map(region_at, view.fires(env))))),
        village=region_at(view.village[env].tolist()),
    )


class CrewState(NamedTuple):
    queues: Queues
    waiting: Int[Any, "envs"]  # steps until the controller may be consulted again
    counts: Int[Any, "envs 6"]  # of this episode: `COUNTS`, and the steps overridden and flown
    call_sign: Int[Any, ""]  # by which a compiled rollout finds the crew; 0 if it has no guide


class Orders(NamedTuple):
    """A guide's advice, as arrays."""

    regions: Int[Any, "envs planes"]  # or KEEP, or RELEASE
    counts: Int[Any, "envs 4"]
    given: Bool[Any, "envs"]

    @classmethod
    def none(cls, envs: int, planes: int) -> "Orders":
        counts = np.zeros((envs, len(COUNTS)), np.int32)
        return cls(np.full((envs, planes), KEEP, np.int32), counts, np.zeros(envs, bool))


class Crew(Guidance):
    """A guide, and the autopilot that flies its tasks.

    A jitted rollout calls back to Python only on the steps that have a report. All crews are equal,
    so that every arm shares one compiled rollout.

    Args:
        has_person: A person may speak with no report to answer, and so needs the host's rollout.
        watch: On the host, it is called before each step.
    """

    spares_episodes = False
    _by_call_sign: ClassVar = WeakValueDictionary[int, "Crew"]()

    def __init__(
        self,
        guide: Guide | None = None,
        *,
        has_person: bool = False,
        watch: Callable[[View, Queues], None] | None = None,
    ) -> None:
        self.guide, self.has_person, self._watch = guide, has_person, watch
        self._asked: set[int] = set()  # the keys of all questions of this run
        self._failure: BaseException | None = None
        self._take_call_sign(1 + secrets.randbits(30) if guide else 0)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Crew)

    def __hash__(self) -> int:
        return hash(Crew)

    def init(self, step: Step) -> CrewState:
        envs, planes = step.obs.finished.shape
        counts = np.zeros((envs, len(COUNTS) + 2), np.int32)
        return CrewState(Queues.empty(envs, planes), counts[:, 0], counts, self._call_sign)

    def begin(self, state: CrewState, step: Step, context: Context) -> CrewState:
        new = step.obs.clock == 0
        queues, waiting, counts = jax.tree.map(lambda x: where(new, 0 * x, x), state[:-1])
        return CrewState(queues, waiting, counts, state.call_sign)

    def act(self, state: CrewState, step: Step, context: Context) -> tuple[CrewState, Array, Array]:
        view: View = step.obs
        free = view.flying & (state.queues.busy == 0) & (state.waiting == 0)[:, None]
        if step.xp is np:
            if self._watch:
                self._watch(view, state.queues)
            flown = _fly(state, view.vector, view.flying, self._consult(view, free))
            return jax.tree.map(np.asarray, flown)  # type: ignore[no-any-return]
        none, shown = Orders.none(*free.shape), view._replace(tally=None)
        orders = jax.lax.cond(
            (state.call_sign > 0) & reporting(view, free).any(),
            lambda: jax.pure_callback(Crew._called_back, none, state.call_sign, shown, free),
            lambda: none,
        )
        return _fly(state, view.vector, view.flying, orders)  # type: ignore[no-any-return]

    def record(self, state: CrewState, next_step: Step) -> tuple[Array, Array, Array]:
        return next_step.obs.tally, next_step.obs.episode, state.counts

    def ask(self, start: CrewState, end: CrewState) -> None:
        """Raise what went wrong with the guide during a jitted rollout."""
        jax.block_until_ready(end)  # type: ignore[no-untyped-call]
        if self._failure:
            raise self._failure

    @contextmanager
    def on_duty(self) -> Iterator[None]:
        """A signal that strikes in JAX's own part of a callback still stops the run as itself."""
        try:
            yield
        except (jax.errors.JaxRuntimeError, ValueError) as error:
            for stop in (KeyboardInterrupt, Terminated):
                if stop.__name__ in str(error):
                    raise stop from None
            raise

    def save(self) -> tuple[Array, Array, Array]:
        """What it knows outside its state, for a checkpoint."""
        memory = self.guide.memory if isinstance(self.guide, Remembering) else None
        return self._call_sign, np.fromiter(self._asked, np.int64), memory

    def restore(self, saved: tuple[Array, Array, Array]) -> None:
        self._take_call_sign(int(saved[0]))
        self._asked = set(saved[1].tolist())
        if isinstance(self.guide, Remembering):
            self.guide.memory = saved[2]

    def _take_call_sign(self, number: int) -> None:
        self._call_sign, self._by_call_sign[number] = np.int32(number), self

    @staticmethod
    def _called_back(call_sign: Array, view: View, free: Array) -> Orders:
        """An exception cannot pass through JAX, so it is kept for `ask`."""
        crew = Crew._by_call_sign[int(call_sign)]
        try:
            if not crew._failure:
                return crew._consult(*jax.tree.map(np.asarray, (view, free)))
        except BaseException as error:
            crew._failure = error
        return Orders.none(*free.shape)

    def _consult(self, view: View, free: np.ndarray) -> Orders:
        """A call is a question that is new to this run, whether or not the store had its answer."""
        orders = Orders.none(*free.shape)
        for env, advice in (self.guide(view, free) if self.guide else {}).items():
            tasks = {p: region for p, region in advice.tasks.items() if not view.finished[env, p]}
            for plane, region in (dict.fromkeys(advice.released, RELEASE) | tasks).items():
                orders.regions[env, plane] = region
            new = set(advice.questions) - self._asked
            self._asked |= new
            repeated = len(advice.questions) - len(new)
            orders.counts[env] = len(tasks), len(new), repeated, advice.failures
            orders.given[env] = True
        return orders


@jax.jit
def _fly(
    state: CrewState, vector: Array, flying: Array, orders: Orders
) -> tuple[CrewState, Array, Array]:
    """The state a step later, the autopilot's actions, and the planes that it overrides."""
    queues = autopilot.assign(state.queues, vector, orders.regions)
    queues, overridden, steer = autopilot.fly(queues, vector, flying)
    waiting = jnp.where(orders.given, WAIT * (orders.counts[:, 0] == 0), state.waiting)
    steps = jnp.stack([overridden, flying], axis=-1).sum(axis=1)
    counts = state.counts + jnp.concatenate([orders.counts, steps], axis=1)
    later = CrewState(queues, jnp.maximum(waiting - 1, 0), counts, state.call_sign)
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
