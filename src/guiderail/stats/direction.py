"""Which way a metric is a gain, where the user has not said."""

import logging
import re

from guiderail.errors import GuiderailError
from guiderail.io.user_table import heading_of

# The metrics that the shipped studies declare `lower_is_better`. A test keeps the two in step.
OUR_COSTS = frozenset(
    {
        *("steps_to_threshold", "taken_over", "bomb_outs"),
        *("crashes", "village_threatened", "trees_burnt", "overridden_share"),
        *("rounds", "path_efficiency", "workspace_efficiency", "interventions", "fallbacks"),
    }
)
# `steps` is a cost in the manipulation study, and a gain on CartPole.
MAY_BE_A_COST = re.compile(
    r"(.*_)?(steps|loss|losses|cost|regret|error|mse|rmse|failure|collision|violation|death)s?"
    r"(_(mean|avg|rate|count))?|(.*_)?(steps|episodes|samples|time)_(to|until)_.*"
)

log = logging.getLogger(__name__)


def lower_is_better(metric: str, said: bool | None) -> bool:
    """What the user `said`, or else what the name tells. A name that leaves it open is refused."""
    if said is not None:
        return said
    name = heading_of(metric).rpartition("/")[2]
    if name in OUR_COSTS:
        log.info("lower is better for '%s'", name)
        return True
    if MAY_BE_A_COST.fullmatch(name):
        raise GuiderailError(
            f"less of '{metric}' may be a gain; say which with `--lower-is-better` or "
            "`--higher-is-better`"
        )
    return False
