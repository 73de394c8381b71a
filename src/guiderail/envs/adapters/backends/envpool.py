"""EnvPool's environments. Its MiniGrid and BabyAI are made to look like the Python ones."""

from functools import lru_cache
from typing import Any

import numpy as np
from gymnasium import spaces

from guiderail.envs.adapters.backends.rows import Rows
from guiderail.envs.adapters.backends.vector import Vector
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.minigrid_start import from_start
from guiderail.errors import GuiderailError, suggest

SMALLEST_VIEW = 7


def make(id: str, num_envs: int, seed: int, **options: Any) -> Any:
    """With one thread, since runs already go side by side."""
    import envpool

    if id not in (known := envpool.list_all_envs()):
        hint = suggest(id, known)
        raise GuiderailError(f"`environment`: EnvPool knows no id '{id}'; {hint:.200}")
    if options.get("agent_view_size", SMALLEST_VIEW) < SMALLEST_VIEW:
        raise GuiderailError(
            f"`options`: with an `agent_view_size` below {SMALLEST_VIEW}, EnvPool writes past the "
            f"end of its observations. Use `minigrid:{id}`"
        )
    return envpool.make_gymnasium(id, num_envs=num_envs, seed=seed, **{"num_threads": 1} | options)


@lru_cache(maxsize=16)  # a batch's missions seldom change from one step to the next
def _texts(missions: bytes, length: int) -> np.ndarray:
    return np.array([mission.decode() for mission in np.frombuffer(missions, f"S{length}")], object)


class EnvPool(Vector):
    """Its seeds are fixed when it is made, and its episodes are not those of the Python ones."""

    backend, has_time_limit = "envpool", True

    def __init__(self, env: Any, subject: str, spec: EnvSpec) -> None:
        super().__init__(env, subject, spec, seed=None)
        space: Any = self.observation_space
        self._is_minigrid = isinstance(space, spaces.Dict) and "mission" in space.spaces
        self._is_babyai = str(env.config.get("env_name")).startswith("babyai")
        self._starts: dict[int, tuple[np.ndarray, int]] = {}  # each agent's place and heading
        if self._is_minigrid:
            mission = spaces.Text(space["mission"].shape[0])
            self.observation_space = spaces.Dict(dict(space) | {"mission": mission})

    def _takes_a_mask(self) -> bool:
        return True

    def _read(self, obs: Any, infos: Any) -> tuple[Rows, list[Any]]:
        """A mission becomes a text, and BabyAI's infos gain `from_start`, as in `StartInInfo`."""
        if self._is_minigrid:
            obs["mission"] = _texts(obs["mission"].tobytes(), obs["mission"].shape[1])
        if self._is_babyai:
            places = infos["env_id"].tolist(), infos["agent_pos"], obs["direction"].tolist()
            each = zip(*places, infos["elapsed_step"].tolist(), strict=True)
            infos["from_start"] = [self._from_start(*one) for one in each]
        return super()._read(obs, infos)

    def _from_start(self, env: int, place: np.ndarray, heading: int, time: int) -> Any:
        if not time:
            self._starts[env] = place, heading
        return from_start(*self._starts[env], place, heading)

    def _reset_some(self, envs: list[int]) -> None:
        """It gives only those that it is asked for."""
        assert self._obs is not None
        obs, infos = self._reset(env_id=np.array(envs, np.int32))
        self._obs, fresh = Rows(_with_rows(self._obs.batch, envs, obs.batch)), iter(infos)
        self._info = [next(fresh) if at in envs else info for at, info in enumerate(self._info)]


def _with_rows(batch: Any, rows: list[int], new: Any) -> Any:
    if isinstance(batch, dict):
        return {key: _with_rows(part, rows, new[key]) for key, part in batch.items()}
    changed = batch.copy()
    changed[rows] = new
    return changed
