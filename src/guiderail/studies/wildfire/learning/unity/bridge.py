"""A Unity build as a `Backend` of one env."""

import os
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from statistics import fmean
from typing import Any

import numpy as np

from guiderail.envs.wildfire.island import MAX_STEPS, VILLAGE
from guiderail.envs.wildfire.measures import IMAGE, POSITION, TANK, VECTOR, Tally
from guiderail.rl.interfaces import Step
from guiderail.studies.wildfire.learning.backend import Backend, View, as_step
from guiderail.studies.wildfire.learning.unity.build import executable, parameters
from guiderail.studies.wildfire.learning.unity.client import Client, OperatorChannel
from guiderail.studies.wildfire.settings import (
    BASE_SEEDS,
    ENVIRONMENT,
    TAGS,
    Phase,
    Scenario,
    Unity,
)

# isort: split
from mlagents_envs.base_env import ActionTuple
from mlagents_envs.exception import UnityException, UnityTimeOutException
from mlagents_envs.side_channel.engine_configuration_channel import EngineConfigurationChannel
from mlagents_envs.side_channel.environment_parameters_channel import EnvironmentParametersChannel
from mlagents_envs.side_channel.stats_side_channel import StatsSideChannel

from guiderail.errors import GuiderailError

# Not a key of config: raising it must not set a run's checkpoint aside.
TIMEOUT, USUAL_SECONDS = "GUIDERAIL_UNITY_SECONDS", "60"
MAX_SILENT_STEPS = 1000  # in which no plane asks what to do
SEED_STRIDE = 100_003  # a resumed build gets another seed, or it would repeat its first maps


class Bridge(Backend):
    """A plane's number is the rank of its id, among those that an episode starts with."""

    num_envs = 1

    def __init__(
        self,
        scenario: Scenario,
        unity: Unity,
        phase: Phase,
        seed: int,
        camera: bool,
        operator: Callable[[str], object] | None = None,
    ) -> None:
        self.agents, self._unity, self._camera = scenario.planes, unity, camera
        self._parameters = parameters(scenario, unity, phase, operated=operator is not None)
        self._seed, self._operator = BASE_SEEDS[phase] + seed, operator
        self._client: Any = None
        self._seconds = os.environ.get(TIMEOUT, USUAL_SECONDS)
        if not self._seconds.isdecimal() or not int(self._seconds):
            raise GuiderailError(f"{TIMEOUT} should be a whole number of seconds")

    def blank(self) -> tuple[None, Step]:
        return self.restore(np.array([-1]))

    def restart(self, state: None, step: Step, episodes: int) -> tuple[None, Step]:
        following = int(step.episode[0]) + 1
        if not step.over[0] or following >= episodes:
            return state, step
        with self._explained():
            if not self._client:
                self._launch(following)
            return state, self._begin(following)

    def step(self, state: None, step: Step, action: np.ndarray) -> tuple[None, Step]:
        if step.over[0]:
            idle, view = np.zeros((1, self.agents), bool), step.obs
            view = view._replace(tally=np.zeros_like(view.tally))
            return state, as_step(view, self._image, idle, 0 * step.reward, idle)
        with self._explained():
            asking, _ = self._steps()
            turns = np.zeros((len(asking), 1), np.float32)
            drops = np.zeros((len(asking), 1), np.int32)
            for row, plane in self._rows(asking):
                turns[row] = np.clip(action[plane, 0], -1, 1)
                drops[row] = action[plane, 1] > 0 and step.legal[plane]
            self._client.set_actions(self._behaviour, ActionTuple(turns, drops))
            self._client.step()
            return state, self._read(step.obs)

    def save(self, state: None, step: Step) -> np.ndarray:
        """Only the episode's number: a build cannot be put back where it was."""
        return np.asarray(step.obs.episode)

    def restore(self, saved: np.ndarray) -> tuple[None, Step]:
        """That episode counts as over."""
        self._vector = np.zeros((1, self.agents, VECTOR), np.float32)
        self._image = np.zeros((1, self.agents, *IMAGE), np.float32) if self._camera else None
        self._may_drop = no = np.zeros((1, self.agents), bool)
        village, tally = np.array([VILLAGE], np.float32), np.zeros((1, len(Tally._fields)))
        view = View(self._vector, no, np.ones(1, bool), saved, np.zeros(1, int), village, tally)
        return None, as_step(view, self._image, no, no.astype(np.float32), no)

    def _launch(self, first: int) -> None:
        engine, told = EngineConfigurationChannel(), EnvironmentParametersChannel()
        engine.set_configuration_parameters(time_scale=self._parameters["time_scale"])
        for key, value in self._parameters.items():
            told.set_float_parameter(key, float(value))
        self._statistics = StatsSideChannel()
        self._client = Client(
            executable(self._unity.build),
            seed=(self._seed + SEED_STRIDE * first) % 2**31,
            no_graphics=not self._unity.graphics,
            timeout_wait=int(self._seconds),
            side_channels=[engine, told, self._statistics, OperatorChannel(self._operator)],
        )
        self._client.reset()
        self._await_decisions()
        self._require_interface()
        self._statistics.get_and_reset_stats()  # the first set is of no episode

    def close(self, *, at_once: bool = False) -> None:
        client, self._client = self._client, None
        if client:
            client.stop(at_once=at_once)

    @property
    def _behaviour(self) -> str:
        return str(next(iter(self._client.behavior_specs)))

    def _steps(self) -> Any:
        return self._client.get_steps(self._behaviour)

    def _rows(self, steps: Any) -> list[tuple[int, int]]:
        """The rows of those planes whose episode goes on, each with its plane."""
        return [(row, self._ids[id]) for row, id in enumerate(steps.agent_id) if id in self._ids]

    def _await_decisions(self) -> None:
        for _ in range(MAX_SILENT_STEPS):
            if self._client.behavior_specs and len(self._steps()[0]):
                return
            self._client.step()
        raise GuiderailError(f"asked for no action in {MAX_SILENT_STEPS:,} steps")

    def _require_interface(self) -> None:
        specs = list(self._client.behavior_specs.values())
        shapes, actions = [obs.shape for obs in specs[0].observation_specs], specs[0].action_spec
        wanted = {(VECTOR,), IMAGE} if self._camera else {(VECTOR,)}
        if (
            len(specs) > 1
            or not wanted <= set(shapes)
            or (actions.continuous_size, actions.discrete_branches) != (1, (2,))
        ):
            raise GuiderailError(
                f"is not {ENVIRONMENT}: it has observations {shapes} and actions {actions}"
            )
        self._vector_at = shapes.index((VECTOR,))
        self._image_at = shapes.index(IMAGE) if self._camera else None

    def _begin(self, episode: int) -> Step:
        ids = sorted(self._steps()[0].agent_id)
        if len(ids) != self.agents:
            raise GuiderailError(
                f"starts an episode with {len(ids)} planes, and `planes` is {self.agents}"
            )
        self._ids = {id: plane for plane, id in enumerate(ids)}
        self._returns = np.zeros(self.agents)
        view = self.restore(np.array([episode]))[1].obs
        self._observe(self._steps()[0])
        view = view._replace(vector=self._vector, over=~view.over)
        reward = np.zeros((1, self.agents), np.float32)
        return as_step(view, self._image, self._may_drop, reward, view.finished)

    def _observe(self, steps: Any) -> None:
        """Take in what these planes see. A step that was given out keeps its own arrays."""
        self._image = None if self._image is None else self._image.copy()
        self._vector, self._may_drop = self._vector.copy(), self._may_drop.copy()
        mask = getattr(steps, "action_mask", None)
        for row, plane in self._rows(steps):
            self._vector[0, plane] = vector = steps.obs[self._vector_at][row]
            # True forbids. A build that masks nothing ignores a drop from an empty tank.
            self._may_drop[0, plane] = vector[TANK] > 0 and not (mask and mask[0][row, 1])
            if self._image is not None:
                self._image[0, plane] = steps.obs[self._image_at][row]

    def _read(self, before: View) -> Step:
        """A last step may list the next episode's first decisions too, under the same ids."""
        asking, ending = self._steps()
        reward, finished = np.zeros((1, self.agents), np.float32), before.finished.copy()
        for steps in (ending, asking):
            self._observe(steps)
            for row, plane in self._rows(steps):
                reward[0, plane] = steps.reward[row]
                if steps is ending:
                    finished[0, plane] |= not ending.interrupted[row]
                    del self._ids[ending.agent_id[row]]
        finished |= abs(self._vector[..., POSITION]).max(axis=-1) >= 1  # crashed, and frozen
        self._returns += reward[0]
        view = before._replace(vector=self._vector, finished=finished, clock=before.clock + 1)
        if not self._ids:
            self._await_decisions()  # an episode's statistics come as the next one starts
            tally = np.array([self._drained(int(view.clock[0]))])
            view = view._replace(over=~view.over, tally=tally)
        elif view.clock[0] > 2 * MAX_STEPS:
            raise GuiderailError(f"did not end an episode in {2 * MAX_STEPS:,} steps")
        return as_step(view, self._image, self._may_drop, reward, before.flying)

    def _drained(self, length: int) -> Tally:
        sent = self._statistics.get_and_reset_stats()
        sent_as = {name: tag for name, tag in TAGS.items() if name != "reward"}
        if missing := [tag for tag in sent_as.values() if tag not in sent]:
            raise GuiderailError(f"ended an episode without the statistic '{missing[0]}'")
        means = {name: fmean(value for value, _ in sent[tag]) for name, tag in sent_as.items()}
        return Tally(reward=fmean(self._returns), trees_burnt=np.nan, length=length, **means)

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        # The client raises RuntimeError for an observation or a reward that is not finite.
        except (UnityException, GuiderailError, OSError, RuntimeError) as error:
            words = (
                self._client.last_words()
                if self._client
                else "".join(getattr(error, "__notes__", ""))
            )
            self.close(at_once=True)
            cause = str(error) if isinstance(error, GuiderailError) else f"failed ({error})"
            if isinstance(error, UnityTimeOutException):
                cause = f"did not answer in {self._seconds} s, the limit that {TIMEOUT} sets"
            raise GuiderailError(
                f"the Unity build {self._unity.build} {cause}. Any checkpoint is kept, and the "
                "same command resumes from it." + f" Its last output: {words}" * bool(words)
            ) from None


def opened(
    scenario: Scenario,
    phase: Phase,
    seed: int,
    camera: bool,
    *,
    operator: Callable[[str], object] | None,
    **_: object,
) -> closing[Bridge]:
    assert scenario.unity
    return closing(Bridge(scenario, scenario.unity, phase, seed, camera, operator))
