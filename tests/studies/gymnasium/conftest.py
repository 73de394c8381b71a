import json
import shutil
import sys

import gymnasium
import pytest

from guiderail.pipeline.plan.config import load_experiment
from support.project import SUPPORT

BASE = {
    "environment": "corridor:Corridor",
    "max_episode_steps": 30,
    "instruction": "Go right.",
    "actions": ["left", "right", "jump"],
    "describe": "corridor:describe",
    "rule": "corridor:rule",
    "seeds": 1,
    "samples": 300,
    "steps": 1024,
    "episodes": 2,
    "ppo": {"num_envs": 4, "num_steps": 32},
}


@pytest.fixture
def configure(here, server):
    """Writes an experiment with these keys, beside the user's corridor.py, and loads it."""
    shutil.copy(SUPPORT / "corridor.py", here.root)

    def load(**keys):
        model = {"name": "openai/stand-in", "api_base": server.address()}
        here.experiment(json.dumps({"model": model, "studies": {"gymnasium": BASE | keys}}))
        return load_experiment("mine")

    yield load
    sys.modules.pop("corridor", None)
    gymnasium.registry.pop("Corridor-v0", None)
