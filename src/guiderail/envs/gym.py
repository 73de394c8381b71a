"""Importing this registers guiderail's ids with Gymnasium."""

import gymnasium

from guiderail.envs.registry import GYMNASIUM_IDS

gymnasium.register(GYMNASIUM_IDS["excavation"], "guiderail.envs.excavation.env:ExcavationEnv")
gymnasium.register(GYMNASIUM_IDS["manipulation"], "guiderail.envs.manipulation.env:Manipulation")
