"""An environment from a function of the test's own."""

from contextlib import contextmanager

import numpy as np

from guiderail.envs import CheckedEnv
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import giving


@contextmanager
def opened(make, goals=None, **keys):
    """`make` may be an id too. `goals` is one function."""
    name = make if isinstance(make, str) else "__main__:make"
    keys |= {"goals": {"goal": "__main__:goal"}} if goals else {}
    with (
        giving({("environment", name): make, ("goals", "__main__:goal"): goals}),
        CheckedEnv(EnvSpec(environment=name, actions=(), **keys)) as env,
    ):
        yield env


def always(action):
    return lambda agent, random: np.array(action)
