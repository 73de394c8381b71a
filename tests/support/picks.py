"""A user's own environment, in a package: one step, which pays a prize for the action `take`."""

import json

import pandas as pd

TRAIN, EVALUATE = "gymnasium/train/unguided", "gymnasium/evaluate/unguided"
SAMPLE = "gymnasium/dataset/environment"
REGISTER = """
    import gymnasium

    if "Pick-v0" in gymnasium.registry:
        del gymnasium.registry["Pick-v0"]
    gymnasium.register("Pick-v0", entry_point="myenv.pick:Pick")
    """
PICK = '''
import importlib, json, os, runpy, signal, sys, time
from pathlib import Path

import gymnasium


def prize():
    """What `take` pays."""
    {}


class Pick(gymnasium.Env):
    observation_space, action_space = gymnasium.spaces.Discrete(2), gymnasium.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        return 0, {{}}

    def step(self, action):
        return 1, prize() * (1 + action), True, False, {{}}
'''
STUDY = {
    "environment": "myenv:Pick-v0",
    "instruction": "Take it.",
    "actions": ["leave", "take"],
    "describe": "words:describe",
    "arms": {"novelty": None, "model": None},
    "figures": {"learning_curves": None, "results": None},
    "seeds": 2,
    "samples": 10,
    "steps": 32,
    "episodes": 1,
    "network": {"width": 4, "layers": 1},
    "ppo": {"num_envs": 2, "num_steps": 8, "epochs": 1, "minibatches": 1},
}


def write(project, prize="return 100", **keys):
    """`prize` is the body of the function, on one line."""
    project.write("myenv/__init__.py", REGISTER)
    project.write("myenv/pick.py", PICK.format(prize))
    project.write("words.py", "def describe(seen):\n    return f'Step {seen}.'\n")
    configure(project, **keys)


def configure(project, **keys):
    project.experiment(json.dumps({"studies": {"gymnasium": STUDY | keys}}))


def smallest_return(project):
    return pd.read_csv(project / f"results/mine/{EVALUATE}/episodes.csv")["return"].min()


def from_store(project, id=TRAIN):
    runs = json.loads((project / f"results/mine/{id}/provenance.json").read_text())["runs"]
    return [run["from_store"] for run in runs.values()]
