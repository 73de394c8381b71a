"""When a guide has a part in the test."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from guiderail.envs import CheckedEnv
from guiderail.rl import CoachedEnv, Coaching


def with_help(
    test: Callable[[Any], pd.DataFrame], env: CheckedEnv, coaching: Coaching | None
) -> pd.DataFrame:
    """A policy is tested alone, unless it only corrects skills. Help is measured beside that."""
    if coaching and coaching.adjusts:
        return test(CoachedEnv(env, coaching))
    episodes = test(env)
    if coaching and coaching.takes_over:
        return episodes.assign(helped_return=test(CoachedEnv(env, coaching))["return"])
    return episodes
