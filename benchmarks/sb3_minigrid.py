"""What Stable-Baselines3 needs to train on MiniGrid as guiderail does."""

from typing import Any

import envpool
import numpy as np
import torch
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import VecEnv
from torch import nn

from guiderail.rl.policy.actor_critic import NARROW_CNN

CODES = 11
CHANNELS, FEATURES = NARROW_CNN


class Cells(BaseFeaturesExtractor):
    """guiderail's layers for an image of coded cells."""

    def __init__(self, space: Any) -> None:
        super().__init__(space, FEATURES)
        cells = nn.Linear(3 * CODES, CHANNELS), nn.ReLU(), nn.Flatten()
        whole = nn.Linear(49 * CHANNELS, FEATURES), nn.LayerNorm(FEATURES), nn.ReLU()
        self.layers = nn.Sequential(*cells, *whole)

    def forward(self, images: Any) -> Any:
        codes = torch.nn.functional.one_hot(images.permute(0, 2, 3, 1).long(), CODES)
        return self.layers(codes.flatten(3).float())


class PoolOfImages(VecEnv):
    """EnvPool's MiniGrid, with only the image."""

    def __init__(self, id: str, num_envs: int) -> None:
        self._pool = envpool.make_gymnasium(id, num_envs=num_envs, num_threads=1)
        super().__init__(num_envs, self._pool.observation_space["image"], self._pool.action_space)

    def reset(self) -> Any:
        return self._pool.reset()[0]["image"]

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> Any:
        obs, reward, terminated, truncated, _ = self._pool.step(self._actions)
        images, done = obs["image"], terminated | truncated
        infos: list[dict[str, Any]] = [{} for _ in done]
        if len(ended := np.flatnonzero(done).astype(np.int32)):
            for env in ended:
                last = images[env].copy()
                infos[env] = {"terminal_observation": last, "TimeLimit.truncated": truncated[env]}
            images[ended] = self._pool.reset(ended)[0]["image"]
        return images, reward, done, infos

    def get_attr(self, *_: Any) -> list[None]:
        return [None] * self.num_envs

    def _unused(self, *_: Any) -> Any:
        raise NotImplementedError

    close = set_attr = env_method = env_is_wrapped = _unused
