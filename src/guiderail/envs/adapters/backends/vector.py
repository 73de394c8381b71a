"""Gymnasium's vector environments, in each of their three modes of resetting."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv

from guiderail.envs.adapters.backends.copies import masks_in
from guiderail.envs.adapters.backends.drivers import MASK, STEP, parts_of, refuse_running_statistics
from guiderail.envs.adapters.backends.limits import layers
from guiderail.envs.adapters.backends.rows import Rows
from guiderail.envs.adapters.batch import Results
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.user_code import called
from guiderail.errors import GuiderailError


class _Info(Mapping[str, Any]):
    """One environment's part of a vector's info, in which `_key` marks those that have `key`."""

    def __init__(self, infos: Mapping[str, Any], env: int) -> None:
        self._infos, self._env = infos, env

    def __getitem__(self, key: str) -> Any:
        values, given = self._infos[key], self._infos.get(f"_{key}")
        if given is not None and not given[self._env]:
            raise KeyError(key)
        return dict(_Info(values, self._env)) if isinstance(values, dict) else values[self._env]

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._infos if not key.startswith("_") and key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Vector:
    """A `Backend` that is seeded once. All its environments take every step, even those over.

    Unless it can reset some environments alone, an episode's end costs that one a step.
    """

    backend, agents, seeds_episodes, drivers = "gymnasium_vector", 1, False, ()
    has_time_limit = False  # that is known

    def __init__(self, env: VectorEnv, subject: str, spec: EnvSpec, seed: int | None) -> None:
        refuse_running_statistics(subject, layers(env))
        self.env, self.num_envs, self._subject, self._seed = env, env.num_envs, subject, seed
        self.observation_space = env.single_observation_space
        self.action_space, self._reads_masks = env.single_action_space, spec.masks
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.resets_at_will = self._takes_a_mask()
        self._none = self._ended = self._fresh = np.zeros(self.num_envs, bool)
        self._obs: Rows | None = None  # with the first observations of those that are fresh
        self._info: list[Any] = []
        if spec.max_episode_steps and not self.resets_at_will:
            raise GuiderailError(
                "`max_episode_steps`: this vector environment cannot reset one of its copies "
                "alone. Set the limit where it is made"
            )

    def _takes_a_mask(self) -> bool:
        is_gymnasiums = isinstance(self.env, SyncVectorEnv | AsyncVectorEnv)
        return is_gymnasiums or self._mode == AutoresetMode.DISABLED

    def _read(self, obs: Any, infos: Any) -> tuple[Rows, list[Any]]:
        """What the vector gave, by environment."""
        self._has_masks = MASK in infos or (isinstance(obs, dict) and MASK in obs)
        return Rows(obs), [_Info(infos, env) for env in range(self.num_envs)]

    def _reset(self, **given: Any) -> tuple[Rows, list[Any]]:
        subject = f"{self._subject} reset"
        return self._read(*parts_of(subject, called(subject, self.env.reset, **given), *STEP[::4]))

    def _reset_some(self, envs: list[int]) -> None:
        self._obs, infos = self._reset(options={"reset_mask": np.isin(range(self.num_envs), envs)})
        self._info = [infos[at] if at in envs else info for at, info in enumerate(self._info)]

    def reset(self, seeds: Mapping[int, int]) -> tuple[list[int], Results]:
        if self._obs is None:
            (self._obs, self._info), self._fresh = self._reset(seed=self._seed), ~self._none
        begun = [env for env in seeds if self._fresh[env] or self.resets_at_will]
        if due := [env for env in begun if not self._fresh[env]]:
            self._reset_some(due)
            self._ended[due] = False
        none = self._none
        return begun, self._results(self._obs, self._info, ~none, 0.0 * none, none, none)

    def step(self, actions: np.ndarray, playing: np.ndarray) -> Results:
        if self._mode == AutoresetMode.DISABLED and self._ended.any():
            self._reset_some(np.flatnonzero(self._ended).tolist())
        subject = f"{self._subject} step"
        given = parts_of(subject, called(subject, self.env.step, actions), *STEP)
        reward, ends = np.where(playing, given[1], 0.0), np.array(given[2:4], bool)
        obs, info = self._obs, self._info = self._read(given[0], given[4])
        before, self._ended = self._ended, ends[0] | ends[1]
        self._fresh = before if self._mode == AutoresetMode.NEXT_STEP else self._none
        if self._mode == AutoresetMode.SAME_STEP and self._ended.any():
            self._fresh, obs, info = self._ended, list(obs), list(info)  # type: ignore[assignment]
            for env in np.flatnonzero(self._ended):
                obs[env], info[env] = info[env]["final_obs"], info[env].get("final_info", {})  # type: ignore[index]
        return self._results(obs, info, playing, reward, *ends)

    def _results(self, obs: Any, info: Any, present: Any, reward: Any, *ends: Any) -> Results:
        masked = self._reads_masks and self._has_masks
        mask = masks_in(obs, info, ends, self, self._subject) if masked else None
        return Results(obs, info, present, reward, ends[0], ends[1], mask)

    def render(self) -> Any:
        frames = self.env.render() if self.env.render_mode == "rgb_array" else None
        return None if frames is None else frames[0]

    def close(self) -> None:
        self.env.close()
