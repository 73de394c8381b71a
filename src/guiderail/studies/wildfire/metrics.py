"""What is measured of an episode, and HIVEX's names for it."""

from guiderail.study import Metric

HELP_ON, HELP_OFF = "help_on", "help_off"
RANDOM_PILOT, SCRIPTED_PILOT = "random_pilot", "scripted_pilot"

METRICS = (
    Metric(
        name="trees_extinguished",
        meaning="the number of burning trees that a plane puts out",
        primary=True,
    ),
    Metric(name="reward", meaning="a plane's return"),
    Metric(name="crashes", meaning="the share of planes that crash", lower_is_better=True),
    Metric(name="fire_out", meaning="the share of fires that end"),
    Metric(
        name="village_threatened",
        meaning="the share of fires that near the village",
        lower_is_better=True,
    ),
    Metric(
        name="trees_burnt",
        meaning="the trees burnt by the episode's end",
        lower_is_better=True,
        optional=True,
    ),
    Metric(name="trees_prepared", meaning="the number of green trees that a plane wets"),
    Metric(
        name="overridden_share",
        meaning="the share of steps that the autopilot flies",
        lower_is_better=True,
    ),
)
COMPARED = METRICS[:4]

ENVIRONMENT = "AerialWildfireSuppression"
TAGS = {
    "reward": "Environment/Cumulative Reward",
    "crashes": f"{ENVIRONMENT}/Crash Count",
    "trees_extinguished": f"{ENVIRONMENT}/Extinguishing Trees",
    "extinguishing_reward": f"{ENVIRONMENT}/Extinguishing Trees Reward",
    "fire_out": f"{ENVIRONMENT}/Fire Out",
    "village_threatened": f"{ENVIRONMENT}/Fire too Close to City",
    "trees_prepared": f"{ENVIRONMENT}/Preparing Trees",
    "preparing_reward": f"{ENVIRONMENT}/Preparing Trees Reward",
    "drops": f"{ENVIRONMENT}/Water Drop",
    "refills": f"{ENVIRONMENT}/Water Pickup",
}
POINT = 9000  # plane steps between the points of a curve, as in HIVEX's logs


def point_of(plane_steps: int) -> int:
    """The first point at or after them."""
    return -(-plane_steps // POINT) * POINT
