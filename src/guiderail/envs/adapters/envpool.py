"""EnvPool's environments. Its MiniGrid and BabyAI are made to look like the Python ones."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces

from guiderail.envs.adapters.drivers import Result
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.vector import Vector
from guiderail.envs.minigrid_start import from_start
from guiderail.errors import GuiderailError, suggest


def make(id: str, num_envs: int, seed: int, **options: Any) -> Any:
    """With one thread, since runs already go side by side."""
    import envpool

    if id not in (known := envpool.list_all_envs()):
        hint = suggest(id, known)
        raise GuiderailError(f"`environment`: EnvPool knows no id '{id}'; {hint:.200}")
    return envpool.make_gymnasium(id, num_envs=num_envs, seed=seed, **{"num_threads": 1} | options)


@lru_cache(maxsize=4096)
def _text(mission: bytes) -> str:
    return mission.rstrip(b"\0").decode()


class EnvPool(Vector):
    """Its seeds are fixed when it is made, and its episodes are not those of the Python ones."""

    backend = "envpool"

    def __init__(self, env: Any, subject: str, spec: EnvSpec) -> None:
        super().__init__(env, subject, spec, seed=None)
        self.has_time_limit = True
        space = self.observation_space
        self._is_minigrid = isinstance(space, spaces.Dict) and "mission" in space.spaces
        self._is_babyai = str(env.config.get("env_name")).startswith("babyai")
        self._starts_at: dict[int, tuple[np.ndarray, int]] = {}  # each agent's place and heading
        if isinstance(space, spaces.Dict) and self._is_minigrid:
            mission = spaces.Text(space["mission"].shape[0])  # type: ignore[index]
            self.observation_space = spaces.Dict(dict(space) | {"mission": mission})

    def _takes_a_mask(self) -> bool:
        return True

    def _observations(self, batch: Any) -> list[Any]:
        """A reset gives only those that it was asked for."""
        if not isinstance(batch, dict):
            return list(batch)
        columns = {key: self._observations(part) for key, part in batch.items()}
        if self._is_minigrid:
            columns["mission"] = [_text(mission.tobytes()) for mission in columns["mission"]]
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _reset_some(self, envs: list[int]) -> list[Result]:
        return self._starts(env_id=np.array(envs, np.int32))

    def _starts(self, **given: Any) -> list[Result]:
        return self._located(super()._starts(**given))

    def step(self, actions: Sequence[Any], playing: Sequence[bool]) -> list[Result]:
        return self._located(super().step(actions, playing))

    def _located(self, results: list[Any]) -> list[Result]:
        """BabyAI's infos gain `from_start`, as in `StartInInfo`."""
        for at, result in enumerate(results if self._is_babyai else ()):
            if result:
                obs, *_, info = result
                now, env = (info["agent_pos"], int(obs["direction"])), int(info["env_id"])
                if not info["elapsed_step"]:
                    self._starts_at[env] = now
                located = {"from_start": from_start(*self._starts_at[env], *now)}
                results[at] = *result[:-1], {"agent_pos": now[0]} | located
        return results
