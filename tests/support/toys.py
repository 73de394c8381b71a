"""Small environments of every kind that a user may bring, with known answers."""

from typing import ClassVar, NamedTuple

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from pettingzoo import ParallelEnv

from guiderail.envs import Task

# PPO's settings for these, without the sizes of a rollout and an update.
TOY_PPO = {"lr": 3e-3, "max_gradient_norm": 0.5, "adam_epsilon": 1e-5, "gamma": 0.9, "clip": 0.2}
TOY_PPO |= {"gae_lambda": 0.9, "lr_decay": 0.5, "entropy": 0.01, "value_weight": 0.5}
TOY_PPO |= {"normalise": True}
SIDES = ("left", "right")
WORDS = {
    "plain": (spaces.Discrete(2), int),
    "text": (spaces.Text(40), lambda sign: f"go {SIDES[sign]}, and not {SIDES[1 - sign]}"),
    "codes": (spaces.Box(0, 255, (5, 5, 1), np.uint8), lambda sign: np.full((5, 5, 1), 8 + sign)),
    "pixels": (
        spaces.Box(0, 255, (3, 40, 40), np.uint8),
        lambda sign: np.roll(
            np.pad(np.full((3, 8, 8), 200), [(0, 0), (0, 32), (0, 32)]), 20 * sign, 2
        ),
    ),
    "loose": (spaces.Box(-1e9, 1e9, (1,)), lambda sign: np.float32([500 + sign / 10])),
}


def toy(environment, actions=SIDES, **keys):
    """A task with little random play."""
    return Task(environment=environment, actions=actions, **{"samples": 200} | keys)


class Signs(gymnasium.Env):
    """Each step pays for doing as the sign says. The sign is also in the info."""

    action_space = spaces.Discrete(2)

    def __init__(self, shown="plain", length=1, right=0.5):
        self.observation_space, self.show = WORDS[shown]
        self.length, self.right = length, right

    def seen(self):
        self.sign = int(self.np_random.random() < self.right)
        return self.show(self.sign), {"sign": SIDES[self.sign]}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.seen()

    def step(self, action):
        reward, self.steps = float(action == self.sign), self.steps + 1
        observation, info = self.seen()
        return observation, reward, self.steps >= self.length, False, info


class Lottery(gymnasium.Env):
    """Whatever is done, three episodes in ten succeed at once. The rest run out of time."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.lucky, self.steps = self.np_random.random() < 0.3, 0
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 0, float(self.lucky), self.lucky, self.steps >= 100, {"is_success": self.lucky}


class Zigzag(gymnasium.Env):
    """It pays for each change of action, and shows nothing. Only a policy that draws earns."""

    observation_space, action_space = spaces.Discrete(1), spaces.Discrete(8)

    def reset(self, *, seed=None, options=None):
        self.last, self.steps = None, 0
        return 0, {}

    def step(self, action):
        reward = float(action < 2 and self.last == 1 - action)
        self.last, self.steps = action, self.steps + 1
        return 0, reward, self.steps >= 10, False, {}


class Relay(ParallelEnv):
    """Each agent is paid for obeying its own sign. The first leaves after one step."""

    metadata: ClassVar = {}
    possible_agents = ("first", "second")

    def __init__(self, sizes=(2, 2)):
        self.sizes = dict(zip(self.possible_agents, sizes, strict=True))

    def observation_space(self, agent):
        return spaces.Discrete(2)

    def action_space(self, agent):
        return spaces.Discrete(self.sizes[agent])

    def seen(self):
        self.signs = {agent: int(self.random.integers(2)) for agent in self.agents}
        return self.signs

    def reset(self, seed=None, options=None):
        self.random, self.agents, self.steps = (
            np.random.default_rng(seed),
            [*self.possible_agents],
            0,
        )
        return self.seen(), {agent: {} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        rewards = {agent: float(actions[agent] == self.signs[agent]) for agent in self.agents}
        self.steps += 1
        ended, late = {a: a == "first" for a in actions}, dict.fromkeys(actions, self.steps >= 3)
        signs, self.agents = self.seen(), ["second"] * (self.steps < 3)
        return signs, rewards, ended, late, {}


class Board(NamedTuple):
    sign: jax.Array
    time: jax.Array


class PureSigns:
    """`Signs` of three steps, in the interface of gymnax 1. It restarts by itself."""

    default_params = None

    def observation_space(self, params):
        return spaces.Box(0, 3, (2,))

    def action_space(self, params):
        return spaces.Discrete(2)

    def reset(self, key, params):
        state = Board(jax.random.randint(key, (), 0, 2), jnp.int32(0))
        return jnp.float32(jnp.stack(state)), state

    def step(self, key, state, action, params):
        after = Board(jax.random.randint(key, (), 0, 2), state.time + 1)
        late, info = after.time >= 3, {"final_observation": jnp.float32(jnp.stack(after))}
        after = after._replace(time=jnp.where(late, 0, after.time))
        return jnp.float32(jnp.stack(after)), after, action == state.sign, False, late, info
