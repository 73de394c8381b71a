"""Guidance with no model: the hall's scripted guides, and a prior that a test writes down."""

import numpy as np

import guiderail
from guiderail.envs import Task
from guiderail.experiment import Arm
from guiderail.rl import Guidance, Step
from guiderail.rl.schedule import ramp
from support import hall

SAMPLES = 600
LEFT, RIGHT = 0, 1
FUNCTIONS = {key: hall.KEYS[key] for key in ("describe", "rule", "progress", "features")}
SCRIPTS = {"subgoals": {"plan": hall.PLAN}, "formula": {"formula": hall.FORMULA}}


def hall_task(environment=hall.Hall, **keys):
    usual = FUNCTIONS | {"actions": ("left", "right"), "samples": SAMPLES}
    return Task(environment=environment, **usual | keys)


def scripted_arm(mechanism, strength=1, **keys):
    return Arm("scripted", mechanism, SCRIPTS.get(mechanism, {}) | keys, strength=strength)


def guided(mechanism, env=None, **keys):
    """The hall, or another environment with its words, in a `GuidedEnv`."""
    usual = hall.KEYS | {"guide": "scripted", "steps": 1000}
    return guiderail.GuidedEnv(env or hall.Hall(), mechanism, **usual | keys)


def guidance_of(task, arm, gamma=0.9):
    return arm.guidance(arm.mechanism_on(task, gamma=gamma), seed=0)


def step_of(obs, **fields):
    """A row for each observation, which is its own input. All act, unless `fields` say no."""
    rows = len(obs)
    flags = dict.fromkeys(("first", "terminated", "truncated", "over"), False) | {"active": True}
    usual = flags | {"reward": 0.0, "time": 0, "episode": 0, "score": 0.0}
    arrays = {
        name: np.broadcast_to(fields.get(name, value), rows).astype(type(value))
        for name, value in usual.items()
    }
    legal = np.array(fields.get("legal", np.ones((rows, 2))), bool)
    return Step(obs, [{}] * rows, np.float32(obs).reshape(rows, -1), legal, **arrays)


class GivenPrior(Guidance):
    """`probs` takes an observation and its info, and gives a probability for each action."""

    def __init__(self, probs, strength, decay=0, actions=2):
        self._probs, self._strength, self._decay = probs, strength, decay
        self._uniform = np.full(actions, 1 / actions)

    def situations(self, step):
        return step.map(self._probs, step.active, self._uniform)

    def log_prior(self, situations, active):
        return np.log(situations)

    def kl_weight(self, progress):
        return self._strength * ramp(max(0, 1 - progress), self._decay)
