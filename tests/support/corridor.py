"""A user's own module: environments, and words for them. Tests copy it into a project."""

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary

LENGTH = 6


class Corridor(gymnasium.Env):
    """Left, right and a jump that is allowed only from an even cell. Only the far end pays."""

    action_space = Discrete(3, start=-1)

    def __init__(self, mask="info"):
        self.where = mask
        spaces = {"cell": Discrete(LENGTH + 2), "wind": Box(-np.inf, np.inf, (2,))}
        self.observation_space = Dict(
            spaces | {"action_mask": MultiBinary(3)} if mask == "observation" else spaces
        )
        if mask == "method":
            self.action_masks = self.legal

    def legal(self):
        return np.array([1, 1, self.cell % 2 == 0], np.int8)

    def seen(self):
        mask = {"action_mask": self.legal()}
        observation = {"cell": self.cell, "wind": self.np_random.normal(size=2).astype(np.float32)}
        observation |= mask if self.where == "observation" else {}
        return observation, mask if self.where == "info" else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = 0
        return self.seen()

    def step(self, action):
        assert self.legal()[action + 1], "a masked action was taken"
        self.cell = max(0, self.cell + (-1, 1, 2)[action + 1])
        observation, info = self.seen()
        return observation, float(self.cell >= LENGTH), self.cell >= LENGTH, False, info


class Treadmill(gymnasium.Env):
    """Every step pays, for ever."""

    action_space, observation_space = Discrete(3), Box(0, 1)

    def __init__(self, reward=1.0, old=False):
        self.reward, self.old = float(reward), old

    def reset(self, *, seed=None, options=None):
        return np.zeros(1, np.float32), {}

    def step(self, action):
        given = np.zeros(1, np.float32), self.reward, False, False, {}
        return given[:4] if self.old else given


class Shaky(Treadmill):
    def step(self, action):
        return np.float32(np.random.random(1)), 0, False, False, {}


def marathon():
    return gymnasium.wrappers.TimeLimit(Treadmill(), 10**12)


gymnasium.register("Corridor-v0", Corridor, max_episode_steps=30)


def describe(observation):
    return f"You are in cell {observation['cell']}."


def rule(observation):
    return "right"


def constant(observation):
    return "=Nothing {{ 7 * 7 }} <b>changes</b>."


def exact(observation):
    return str(observation)


def silent(observation):
    pass


def raises(observation):
    return observation["door"]


def spin(observation):
    return "clockwise" if observation[2] < 0 else "anticlockwise"
