"""What is measured of an episode."""

from guiderail.study import Metric

METRICS = (
    Metric(
        name="trees_extinguished",
        meaning="the number of burning trees that a plane puts out",
        label="trees put out by a plane",
        bounds=(0, None),
        primary=True,
    ),
    Metric(name="reward", meaning="a plane's return"),
    Metric(
        name="crashes", meaning="the share of planes that crash", share=True, lower_is_better=True
    ),
    Metric(name="fire_out", meaning="the share of fires that end", share=True),
    Metric(
        name="village_threatened",
        meaning="the share of fires that near the village",
        share=True,
        lower_is_better=True,
    ),
    Metric(
        name="trees_burnt",
        meaning="the trees burnt by the episode's end",
        bounds=(0, None),
        lower_is_better=True,
        optional=True,
    ),
    Metric(
        name="trees_prepared",
        meaning="the number of green trees that a plane wets",
        bounds=(0, None),
    ),
    Metric(
        name="overridden_share",
        meaning="the share of steps that the autopilot flies",
        share=True,
        lower_is_better=True,
    ),
)
COMPARED = METRICS[:4]
