"""Gymnasium's vector environments, in each of their three modes of resetting."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium.vector import AsyncVectorEnv, AutoresetMode, SyncVectorEnv, VectorEnv
from gymnasium.vector.utils import batch_space, iterate

from guiderail.envs.adapters.drivers import STEP, Result, parts_of, refuse_running_statistics
from guiderail.envs.adapters.limits import layers
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import called
from guiderail.errors import GuiderailError


class _Info(Mapping[str, Any]):
    """One environment's part of a vector's info, in which `_key` marks those that have `key`."""

    def __init__(self, infos: Mapping[str, Any], env: int) -> None:
        self._infos, self._env = infos, env

    def __getitem__(self, key: str) -> Any:
        values, given = self._infos[key], self._infos.get(f"_{key}")
        if given is not None and not given[self._env]:
            raise KeyError(key)
        return _Info(values, self._env) if isinstance(values, dict) else values[self._env]

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(key, default) if key in self._infos else default  # with no exception

    def __iter__(self) -> Iterator[str]:
        return (key for key in self._infos if not key.startswith("_") and key in self)

    def __len__(self) -> int:
        return sum(1 for _ in self)


class Vector:
    """It is seeded once. All its environments take every step, even those that are over.

    Unless it can reset some environments alone, an episode's end costs that one a step.
    """

    backend, agents, seeds_episodes, drivers = "gymnasium_vector", 1, False, ()

    def __init__(self, env: VectorEnv, subject: str, spec: EnvSpec, seed: int | None) -> None:
        refuse_running_statistics(subject, layers(env))
        self.env, self.num_envs, self._subject, self._seed = env, env.num_envs, subject, seed
        self.observation_space = env.single_observation_space
        self.action_space = env.single_action_space
        self._batched = batch_space(self.observation_space, self.num_envs)
        self._mode = AutoresetMode(env.metadata.get("autoreset_mode", AutoresetMode.NEXT_STEP))
        self.resets_at_will = self._takes_a_mask()
        self.has_time_limit = False
        self._ended = np.zeros(self.num_envs, bool)
        self._fresh: dict[int, Result] | None = None  # those that have just begun by themselves
        self._require_limit(spec.max_episode_steps)

    def _takes_a_mask(self) -> bool:
        is_gymnasiums = isinstance(self.env, SyncVectorEnv | AsyncVectorEnv)
        return is_gymnasiums or self._mode == AutoresetMode.DISABLED

    def _require_limit(self, steps: int | None) -> None:
        if steps and not self.resets_at_will:
            raise GuiderailError(
                "`max_episode_steps`: this vector environment cannot reset one of its copies "
                "alone. Set the limit where it is made"
            )

    def _observations(self, batch: Any) -> list[Any]:
        return list(iterate(self._batched, batch))

    def _starts(self, **given: Any) -> list[Result]:
        subject = f"{self._subject} reset"
        batch, infos = parts_of(subject, called(subject, self.env.reset, **given), *STEP[::4])
        observations = enumerate(self._observations(batch))
        return [(obs, 0.0, False, False, _Info(infos, env)) for env, obs in observations]

    def _reset_some(self, envs: list[int]) -> list[Result]:
        starts = self._starts(options={"reset_mask": np.isin(range(self.num_envs), envs)})
        return [starts[env] for env in envs]

    def reset(self, seeds: Mapping[int, int]) -> dict[int, list[Result]]:
        if self._fresh is None:
            self._fresh = dict(enumerate(self._starts(seed=self._seed)))
        if self.resets_at_will and (envs := [env for env in seeds if env not in self._fresh]):
            self._fresh.update(zip(envs, self._reset_some(envs), strict=True))
            self._ended[envs] = False
        return {env: [self._fresh[env]] for env in seeds if env in self._fresh}

    def step(self, actions: Sequence[Any], playing: Sequence[bool]) -> list[Result]:
        if self._mode == AutoresetMode.DISABLED and self._ended.any():
            self._reset_some(np.flatnonzero(self._ended).tolist())
        subject = f"{self._subject} step"
        given = called(subject, self.env.step, np.array(actions))
        batch, reward, terminated, truncated, infos = parts_of(subject, given, *STEP)
        each = [_Info(infos, env) for env in range(self.num_envs)]
        outcomes = (np.asarray(part).tolist() for part in (reward, terminated, truncated))
        results: list[Any] = list(zip(self._observations(batch), *outcomes, each, strict=True))
        before, self._ended, self._fresh = self._ended, np.logical_or(terminated, truncated), {}
        if self._mode == AutoresetMode.SAME_STEP:
            for env in np.flatnonzero(self._ended).tolist():
                obs, *outcome, info = results[env]
                self._fresh[env] = obs, 0.0, False, False, info
                results[env] = info["final_obs"], *outcome, info.get("final_info", {})
        elif self._mode == AutoresetMode.NEXT_STEP:
            self._fresh = {env: results[env] for env in np.flatnonzero(before).tolist()}
        return [result if on else None for result, on in zip(results, playing, strict=True)]

    def close(self) -> None:
        self.env.close()
