"""A hall with a key at its left end and a door at its right, and all that mechanisms need of it."""

import json
import re

import gymnasium
import numpy as np
from gymnasium import spaces

from support.providers import Say

END, LIMIT = 6, 60


class Hall(gymnasium.Env):
    """It pays 1 at the door, to an agent with the key. The observation is the place and the key."""

    observation_space = spaces.MultiDiscrete([END + 1, 2])

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(-1, 1, (1,)) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.key, self.steps = int(self.np_random.integers(2, 5)), 0, 0
        return np.array([self.place, 0]), {}

    def step(self, action):
        self.place = int(np.clip(self.place + (1 if np.ravel(action)[0] > 0 else -1), 0, END))
        self.key, self.steps = self.key or int(self.place == 0), self.steps + 1
        out = bool(self.key and self.place == END)
        late = self.steps >= LIMIT and not out
        return np.array([self.place, self.key]), float(out), out, late, {}


def describe(seen):
    return f"You are at {seen[0]}, {'with' if seen[1] else 'without'} the key."


def rule(seen):
    return "right" if seen[1] else "left"


def progress(seen):
    return END + seen[0] if seen[1] else END - seen[0]


def features(seen):
    return {"place": seen[0], "key": seen[1], "odd": seen[0] % 2}


def has_key(seen):
    return seen[1]


def is_near_door(seen):
    return seen[0] >= END - 1


def is_in_middle(seen):
    return seen[0] == END // 2


GOALS = {"get the key": has_key, "near the door": is_near_door, "rest": is_in_middle}
PLAN = ["get the key", "near the door"]
FORMULA = "2 * key * place - place + 6 * key"
KEYS = {"instruction": "Fetch the key, and leave.", "actions": ["left", "right"], "plan": PLAN}
KEYS |= {"describe": describe, "rule": rule, "progress": progress, "goals": GOALS}
KEYS |= {"features": features, "formula": FORMULA, "samples": 400}


def answer(seen):
    """A mock model that is always right."""
    places = re.findall(r"You are at (\d), with(out)?", seen.text)
    far = [progress((int(place), not lacks)) for place, lacks in places]
    if "Write the plan" in seen.text:
        return Say(json.dumps({"plan": PLAN}))
    if "Write a formula" in seen.text:
        return Say(f"```\n{FORMULA}\n```")
    if "further along" in seen.text:
        return Say("first" if far[0] > far[1] else "second")
    return Say("left" if places[-1][1] else "right")
