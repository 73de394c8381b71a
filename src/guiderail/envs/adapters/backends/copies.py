"""Single environments, stepped one after another, as one batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from guiderail.envs.adapters.backends.drivers import MASK, Driver, Result
from guiderail.envs.adapters.batch import Results
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError

ABSENT = None, 0.0, False, False, None


class Copies:
    """A `Backend`. An agent with no result keeps its last observation, or borrows another's."""

    seeds_episodes = resets_at_will = True

    def __init__(self, drivers: Sequence[Driver], subject: str, masks: bool) -> None:
        self._drivers, self.num_envs, self._agents = drivers, len(drivers), drivers[0].agents
        self.drivers = drivers if any(driver.keeps_score for driver in drivers) else ()
        self._subject, self._reads_masks, rows = subject, masks, self.num_envs * self._agents
        self._obs: Sequence[Any] = [None] * rows
        self._info: Sequence[Any] = [{}] * rows

    def reset(self, seeds: Mapping[int, int]) -> tuple[list[int], Results]:
        results = list[Result]([None] * len(self._obs))
        self._obs, self._info = list(self._obs), list(self._info)
        for env, seed in seeds.items():
            if not any(own := self._drivers[env].reset(seed)):
                raise GuiderailError(f"{self._subject} an episode began with no agent to act")
            team = slice(env * self._agents, (env + 1) * self._agents)
            results[team] = own
            # An agent that joins later keeps nothing of the last episode.
            self._obs[team], self._info[team] = [None] * self._agents, [{}] * self._agents
        return list(seeds), self._stack(results)

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Results:
        each = actions.tolist() if actions.ndim == 1 and actions.dtype.kind != "f" else [*actions]
        results, agents = list[Result](), self._agents
        firsts = range(0, len(each), agents)
        for row, driver, on in zip(firsts, self._drivers, playing[::agents].tolist(), strict=True):
            results += driver.step(each[row : row + agents]) if on else [None] * agents
        return self._stack(results)

    def _stack(self, results: Sequence[Result]) -> Results:
        obs: Sequence[Any]
        info: Sequence[Any]
        obs, reward, *ends, info = zip(*[result or ABSENT for result in results], strict=True)
        present = np.array([result is not None for result in results])
        if [one for one in obs if one is None]:
            stand_in = next((one for one in (*obs, *self._obs) if one is not None), None)
            obs = _filled(_filled(obs, self._obs), [stand_in] * len(obs))
            info = _filled(info, self._info)
        self._obs, self._info = obs, info
        try:
            rewards = np.array(reward, float).reshape(len(obs))
            ended = np.array(ends, bool).reshape(2, len(obs))
        except (TypeError, ValueError):
            numbers = np.array([self._outcome(result or ABSENT) for result in results]).T
            rewards, ended = numbers[0], numbers[1:] != 0
        mask = (
            masks_in(obs, info, ended, self._drivers[0], self._subject)
            if self._reads_masks
            else None
        )
        return Results(obs, info, present, rewards, ended[0], ended[1], mask)

    def _outcome(self, result: Any) -> tuple[float, bool, bool]:
        """The slow way, for one result at a time, which takes any array of one number too."""
        try:
            return np.asarray(result[1], float).item(), bool(result[2]), bool(result[3])
        except (TypeError, ValueError):
            raise GuiderailError(
                f"{self._subject} step should give one number as the reward, and true or false as "
                f"terminated and truncated, not {brief(result[1:4])}"
            ) from None

    def render(self) -> Any:
        return self._drivers[0].render()

    def close(self) -> None:
        for driver in self._drivers:
            driver.close()


def masks_in(obs: Sequence[Any], infos: Sequence[Any], ended: Any, env: Any, subject: str) -> Any:
    """In the info or in the observation: libraries differ. None, if no row has one."""
    masks = [info.get(MASK) for info in infos]
    if isinstance(obs[0], dict) and MASK in obs[0]:
        masks = _filled(masks, [seen.get(MASK) for seen in obs])
    if not (given := [(row, mask) for row, mask in enumerate(masks) if mask is not None]):
        return None
    size = int(env.action_space.n) if isinstance(env.action_space, Discrete) else 0
    legal, over = np.ones((len(masks), size), bool), np.logical_or(*ended)
    for row, mask in (pair for pair in given if not over[pair[0]]):
        if np.shape(mask) != (size,):
            raise GuiderailError(
                f"{subject} its action mask {brief(mask)} should have one value for each Discrete "
                "action; `masks: false` ignores it"
            )
        legal[row] = mask
    return legal if size else None


def _filled(values: Sequence[Any], others: Sequence[Any]) -> list[Any]:
    return [other if value is None else value for value, other in zip(values, others, strict=True)]
