"""A batch of environments on the host, behind checks that explain what is wrong with them."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from guiderail.envs.adapters.backends.drivers import Driver
from guiderail.envs.adapters.backends.score import recorded_score
from guiderail.envs.adapters.batch import Batch, Results
from guiderail.envs.adapters.user.user_code import brief, called
from guiderail.errors import GuiderailError
from guiderail.rl.evaluation import ROUNDING
from guiderail.rl.interfaces import Array, Phase, State, Step

if TYPE_CHECKING:
    from guiderail.envs.adapters.environment import Environment


class Backend(Protocol):
    """Several environments, which give a result for each of their agents."""

    num_envs: int
    seeds_episodes: bool  # an episode follows from its seed, whatever was played before it
    resets_at_will: bool  # and not only once an episode has ended
    drivers: Sequence[Driver]  # those whose wrappers keep a score, by environment; or none

    def reset(self, seeds: Mapping[int, int]) -> tuple[list[int], Results]:
        """Also gives the environments that began. One that cannot begin yet is left out."""

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Results:
        """Both have a row for each agent."""

    def render(self) -> Any:
        """The first environment's picture, if it can draw one."""

    def close(self) -> None: ...


@contextmanager
def _without_a_screen() -> Iterator[None]:
    """pygame would look for a display and a speaker, and complain where there are none."""
    names = [name for name in ("SDL_VIDEODRIVER", "SDL_AUDIODRIVER") if name not in os.environ]
    with ExitStack() as stack:
        for name in names:
            os.putenv(name, "dummy")
            stack.callback(os.unsetenv, name)
        yield


class HostBatch(Batch):
    """The environments hold their own state, which cannot be saved. Its actions bring it back."""

    def __init__(self, env: "Environment", backend: Backend, phase: Phase, seed: int) -> None:
        super().__init__(env, backend.num_envs)
        self._backend, self._phase, self._seed = backend, phase, seed
        self.resets_at_will = backend.resets_at_will
        self._has_own_score = self._has_lacked_score = False  # in some episode
        self._turnover = np.zeros(self._rows)  # the sum of each episode's absolute rewards
        # For each step, the episodes that began before it, or -1, and then the actions.
        self._journal, self._steps = np.zeros((0, 0)), 0
        self._begun = np.full(self.num_envs, -1)

    def blank(self) -> tuple[State, Step]:
        return (), self._blank_step([None] * self._rows, [{}] * self._rows, np)

    def restart(self, state: State, step: Step, episodes: Any) -> tuple[State, Step]:
        if not step.may_have(step.over):
            return state, step
        over, numbers = step.over[:: self.agents], step.episode[:: self.agents] + self.num_envs
        return state, self.begin(step, np.where(over & (numbers < episodes), numbers, -1))

    def begin(self, step: Step, episodes: np.ndarray) -> Step:
        """Each environment begins the episode with that number, or goes on if it is -1."""
        numbers = enumerate(episodes.tolist())
        seeds = {at: self.env.seed_of(self._phase, self._seed, n) for at, n in numbers if n >= 0}
        if not seeds:
            return step
        (begun, results), chosen = self._backend.reset(seeds), np.zeros(self.num_envs, bool)
        chosen[begun], self._begun[begun] = True, episodes[begun]
        rows = chosen.repeat(self.agents)
        self._turnover[rows] = 0
        return self._restarted(step, results, rows, episodes.repeat(self.agents))

    def step(self, state: State, step: Step, action: Array) -> tuple[State, Step]:
        if self._phase == "train":
            self._note(action, step)
        results = self._backend.step(self.env.actions.for_environments(action), ~step.over)
        if not math.isfinite(np.add.reduce(results.reward)):
            raise self._fault(f"gave a reward of {results.reward[~np.isfinite(results.reward)][0]}")
        after = self._stepped(step, results)
        self._turnover += abs(after.reward)
        if drivers := self._backend.drivers:
            life_lost = np.array([driver.life_lost for driver in drivers]) & after.active
            after = after._replace(terminated=after.terminated | life_lost)
        return state, self._scored(after, after.over & ~step.over)

    def cut(self, step: Step, rows: Array) -> Step:
        if not (self.resets_at_will and step.may_have(rows)):
            return step
        after = super().cut(step, rows)
        return self._scored(after, after.over & ~step.over)

    def render(self) -> np.ndarray:
        """The first environment, as pixels."""
        with _without_a_screen():
            pixels = called(f"{self.env.subject} render", self._backend.render)
        if np.ndim(pixels) not in (2, 3):
            raise self._fault("it has no render mode `rgb_array`")
        return np.asarray(pixels, np.uint8)

    def _observed(self, step: Step, results: Results, rows: Array) -> Step:
        after = super()._observed(step, results, rows)
        if results.mask is not None:
            for row in np.flatnonzero(~after.legal.any(axis=1)):
                raise self._fault(f"its mask allows none of `actions` at {brief(after.obs[row])}")
        return after

    def _inputs(self, obs: Any, achieved: Array) -> Array:
        if (inputs := self.env.encoder.checked(obs, achieved)) is not None:
            return inputs
        bad = next((one for one in obs if self.env.encoder.checked([one]) is None), obs)
        raise self._fault(f"gave {brief(bad)}, which is not in {brief(self.env.own_space)}")

    def _scored(self, step: Step, ended: np.ndarray) -> Step:
        """An episode's return is the score that its environment records, if it records one."""
        if not step.may_have(ended):
            return step
        score, drivers = step.score.copy(), self._backend.drivers
        for row in np.flatnonzero(ended)[:: self.agents]:
            team = slice(row, row + self.agents)
            if drivers and drivers[row].score is not None:
                score[team] = drivers[row].score
                continue
            if known := [s for s in map(recorded_score, step.info[team]) if s is not None]:
                score[team] = sum(known) / len(known)
                gap = abs(score[row] - step.score[row])
                self._has_own_score |= gap > ROUNDING * self._turnover[team].sum()
            self._has_lacked_score |= not known
        if self._has_own_score and self._has_lacked_score:
            raise self._fault(
                'some of its episodes end with a score in `info["episode"]["r"]` that is not the '
                "sum of their rewards, and others with none, so they cannot be compared. Record "
                "it with Gymnasium's `RecordEpisodeStatistics`, below any wrapper that changes "
                "rewards or ends episodes"
            )
        return step._replace(score=score)

    def _note(self, action: np.ndarray, step: Step) -> None:
        if self._steps == len(self._journal):
            kept = self._needed(step).reshape(-1, self.num_envs + action.size)
            self._journal, self._steps = np.pad(kept, [(0, len(kept) + 256), (0, 0)]), len(kept)
        entry, self._steps = self._journal[self._steps], self._steps + 1
        entry[: self.num_envs], entry[self.num_envs :] = self._begun, action.ravel()
        self._begun.fill(-1)

    def _needed(self, step: Step) -> np.ndarray:
        """The journal from the start of the oldest episode or, if that is not enough, all of it."""
        start = max(0, self._steps - step.time.max()) if self._backend.seeds_episodes else 0
        return self._journal[start : self._steps]

    def save(self, state: State, step: Step) -> State:
        return self._needed(step), step.episode, step.over

    def restore(self, saved: State) -> tuple[State, Step]:
        (journal, episode, over), (state, step) = saved, self.blank()
        continuous = self.env.actions.points is not None
        for entry in journal:
            step = self.begin(step, entry[: self.num_envs].astype(int))
            action = entry[self.num_envs :].reshape(self._rows, -1)
            state, step = self.step(state, step, action if continuous else action[:, 0].astype(int))
        return state, self.cut(step, over)._replace(episode=episode)

    def _fault(self, message: str) -> GuiderailError:
        return GuiderailError(f"{self.env.subject} {message}")
