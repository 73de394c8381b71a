"""What a rollout is made of: a batch of environments, a policy and guidance.

Each takes its state as an argument and gives the next one. So the same code runs on the host with
NumPy and under `jit` with JAX, and a checkpoint can hold all of it.
"""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np

Array = Any  # NumPy's on the host, and JAX's under `jit`. Its first axis has a row for each agent.
State = Any  # a tree of arrays
Phase = Literal["sample", "train", "test", "validation"]


class Step(NamedTuple):
    """A batch of environments at one moment. Each has one row for each of its agents.

    Attributes:
        obs: The environments' own observations. Read them through `map`.
        info: Their infos, on the host.
        inputs: The observations as the network takes them.
        legal: Which of the named actions are allowed.
        reward: For the step that led here.
        first: The agent has just begun an episode.
        active: It is to act.
        terminated: It has just finished its task, or lost a life.
        truncated: It has just run out of time.
        over: No agent of its environment is active.
        time: The steps of its episode so far.
        episode: That episode's number in the run.
        score: That episode's return so far, as a mean over its agents.
        holds: For each of the task's goals, whether its test is true now.
        achieved: Whether it has been true in this episode.
        action: What is done in this step. A guidance has it in `reward` and `situations`.
    """

    obs: Any
    info: Any
    inputs: Array
    legal: Array
    reward: Array
    first: Array
    active: Array
    terminated: Array
    truncated: Array
    over: Array
    time: Array
    episode: Array
    score: Array
    holds: Array = None
    achieved: Array = None
    action: Array = None

    @property
    def xp(self) -> Any:
        """`numpy` on the host, and `jax.numpy` under `jit`."""
        return np if type(self.active) is np.ndarray else self.active.__array_namespace__()

    def may_have(self, rows: Array) -> bool:
        """Whether a mask has any true row, so that the host can skip work. Under `jit`, true."""
        return type(rows) is not np.ndarray or bool(np.count_nonzero(rows))

    def map(self, function: Callable[[Any, Any], Any], rows: Array, blank: Any = 0.0) -> Array:
        """Call a function of one observation and its info, on some of the rows.

        Args:
            function: Gives a number or a list of them. Under `jit` it is traced, with no info.
            rows: A mask. On the host, the function is not called on the other rows.
            blank: What those rows get.
        """
        if (xp := self.xp) is np:
            each = zip(self.obs, self.info, rows.tolist(), strict=True)
            return np.array([function(obs, info) if on else blank for obs, info, on in each])
        import jax

        values = jax.vmap(lambda obs: xp.asarray(function(obs, {})))(self.obs)
        return where(rows, values, xp.asarray(blank))


def where(rows: Array, these: Array, others: Array) -> Array:
    """Choose whole rows, by a mask over the first axis."""
    mask = rows.reshape(-1, *[1] * (these.ndim - 1))
    return rows.__array_namespace__().where(mask, these, others)


class Envs(Protocol):
    """A batch of environments. Environment `i` plays the episodes `i`, `i + num_envs` and so on."""

    num_envs: int
    agents: int  # of each

    def blank(self) -> tuple[State, Step]:
        """Before the first episodes. Every environment is `over`."""

    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:
        """Each environment that is over begins its next episode, if that is below `episodes`."""

    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:
        """An action is the place of a named one or, if they are continuous, from -1 to 1."""

    def cut(self, step: Step, rows: Array) -> Step:
        """End the episodes in which all active agents are marked, as a time limit would."""


class HostEnvs(Envs, Protocol):
    """A batch that is stepped from Python, and whose state may lie in objects of its own."""

    def save(self, state: State, step: Step) -> State:
        """What a checkpoint needs."""

    def restore(self, saved: State) -> tuple[State, Step]:
        """In a new batch, go back to where `save` was called."""


class RunContext(Protocol):
    """Where one run keeps its files. `guiderail.study.Run` is one."""

    @property
    def seed(self) -> int:
        """The run's seed."""

    @property
    def checkpoints(self) -> Path:
        """A folder that outlives a kill."""

    @property
    def events(self) -> Path:
        """A folder for TensorBoard."""


class Environment(Protocol):
    """Opens batches of one environment. A task's `env` is one."""

    def batch(self, num_envs: int, phase: Phase, seed: int) -> AbstractContextManager[HostEnvs]:
        """On the host. A vector environment may have another size than the one asked for."""

    def jax_batch(self, num_envs: int, seed: int) -> Envs | None:
        """For training under `jit`, if the environment is written in JAX."""


# From its memory and a step, to the next memory and an action. A memory is `()`, or an array whose
# rows are cleared as their episodes begin.
Actor = Callable[[State, Step], tuple[State, Array]]


class Context(NamedTuple):
    """What guidance is told beside a step.

    Attributes:
        progress: The share of training that is done. It is 0 in a test.
        noise: Two uniform numbers from 0 to 1 for each row, for all of the guidance's chance.
        may_act: The rows that a guide may take over now.
    """

    progress: Any
    noise: Array
    may_act: Array


class Guidance:
    """How advice reaches a learner, in a whole batch at once. As it stands, it changes nothing.

    Override the methods that you need. Keep all that changes in the state, and compute with
    `step.xp` and `step.map`. A run then resumes after a kill, and stays jitted in JAX.
    """

    fades = False  # whether what it does depends on `Context.progress`
    replaces_reward = False  # whether `reward` is all that the learner is paid
    spares_episodes = True  # whether some training episodes are kept from `act`, for a fair curve

    def overrides(self, method: str) -> bool:
        """Whether its class has a method of that name of its own."""
        return getattr(type(self), method) is not getattr(Guidance, method)

    def init(self, step: Step) -> State:
        """The state before any episode. The step gives the shapes."""
        return ()

    def begin(self, state: State, step: Step, context: Context) -> State:
        """Start afresh in the rows of `step.first`."""
        return state

    def attend(self, state: State, step: Step) -> State:
        """Do what needs Python before a step, such as asking a model about this very moment."""
        return state

    def pauses(self, state: State, step: Step) -> Array:
        """Whether a jitted rollout must stop for `attend`. The host calls that at every step."""
        return True

    def act(self, state: State, step: Step, context: Context) -> tuple[State, Array, Array]:
        """The guide's actions, and the rows that it takes over, from which nothing is learned."""
        raise NotImplementedError

    def adjust(self, state: State, step: Step, action: Array) -> Array:
        """What is done in place of the learner's action. The policy then needs it in tests too."""
        return action

    def reward(self, state: State, step: Step, next_step: Step) -> tuple[State, Array]:
        """What is added to each reward. 1 stands for a typical return, whatever its size."""
        return state, 0.0

    def cuts_short(self, state: State, step: Step) -> Array:
        """The rows whose training episode now ends, as if time had run out."""
        raise NotImplementedError

    def record(self, state: State, next_step: Step) -> State:
        """Any arrays to keep of each step of a rollout, such as counts for a table."""
        return None

    def situations(self, step: Step) -> State:
        """What `log_prior` needs to know of a step."""
        return None

    def log_prior(self, situations: State, active: np.ndarray) -> np.ndarray | None:
        """Over the named actions, for a whole rollout. It runs on the host, and may ask a model.

        Args:
            situations: Those of each step, with time as the first axis.
            active: The steps and rows that count.
        """
        return None

    def kl_weight(self, progress: float) -> float:
        """The weight of the policy's divergence from that prior."""
        return 0.0

    def ask(self, start: State, end: State) -> State | None:
        """Ask about the situations that a jitted rollout met and had no advice for.

        It gives the `start` state with that advice, from which the rollout is played again, or
        None if nothing was missing.
        """
        return None


UNGUIDED = Guidance()
