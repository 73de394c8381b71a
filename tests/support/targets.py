"""A task in which every description is new, with its words, its picture and a mock model."""

import base64
import io
import re

import gymnasium
import numpy as np
from gymnasium import spaces
from PIL import Image

from support.providers import Say

ROUNDS, SIDE = 6, 32


class Targets(gymnasium.Env):
    """It pays 1 only for naming the side of six targets in a row. The last number is noise."""

    observation_space, action_space = spaces.Box(-1, 1, (3,)), spaces.Discrete(2)
    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012

    def _next(self):
        self.seen = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        return self.seen

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.hits, self.steps = 0, 0
        return self._next(), {}

    def step(self, action):
        self.hits, self.steps = self.hits + (rule(self.seen) == NAMES[action]), self.steps + 1
        return self._next(), float(self.hits == ROUNDS), self.steps == ROUNDS, False, {}

    def render(self):
        return picture(self.seen)


NAMES = ["left", "right"]


def describe(seen):
    return f"You are at {seen[0]:.4f}, and the target at {seen[1]:.4f}."


def rule(seen):
    return NAMES[int(seen[1] > seen[0])]


def progress(seen):
    return seen[0] + seen[1]


def picture(seen):
    """The agent is a red dot, and the target a green one."""
    pixels = np.zeros((2, SIDE, 3), np.uint8)
    for row in (0, 1):
        pixels[row, int((seen[row] + 1) / 2 * (SIDE - 1)), row] = 255
    return pixels


KEYS = {"instruction": "Name the side of the target.", "actions": NAMES, "rule": rule}
KEYS |= {"samples": 600}


def places_in(seen):
    """As the mock model reads them, from the picture if there is one."""
    if found := re.search(r"base64,([\w+/=]+)", seen.text):
        pixels = np.asarray(Image.open(io.BytesIO(base64.b64decode(found[1]))))
        return [2 * pixels[..., ink].max(axis=0).argmax() / pixels.shape[1] - 1 for ink in (0, 1)]
    return [*map(float, re.findall(r"at (-?\d\.\d+)", seen.text)[-2:])]


def answer(seen):
    if "how much" in seen.text.lower():
        level = round((progress(places_in(seen)) + 2) / 4 * 4)
        return Say(("none", "little", "half", "most", "all")[level])
    return Say(rule(places_in(seen)))
