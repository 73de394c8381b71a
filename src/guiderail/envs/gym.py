"""Importing this registers guiderail's ids with Gymnasium."""

import gymnasium

from guiderail.envs.excavation.env import ExcavationEnv
from guiderail.envs.manipulation.env import Manipulation

IDS = {"excavation": "guiderail/Excavation-v0", "manipulation": "guiderail/Manipulation-v0"}

# The classes are imported, so that a stage which makes one is seen to depend on its code.
for _kind, _id in zip((ExcavationEnv, Manipulation), IDS.values(), strict=True):
    gymnasium.register(_id, f"{_kind.__module__}:{_kind.__name__}")
