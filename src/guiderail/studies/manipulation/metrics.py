"""What is measured of an episode."""

from guiderail.study import Metric

METRICS = (
    Metric(
        name="success",
        meaning="the share of episodes that succeed",
        label="success rate",
        share=True,
        primary=True,
    ),
    Metric(
        name="steps",
        meaning="an episode's length, with a failure counted as the whole horizon",
        bounds=(0, None),
        lower_is_better=True,
    ),
    Metric(
        name="picked",
        meaning="the share of episodes whose pick is finished",
        share=True,
        optional=True,
    ),
    Metric(
        name="planned",
        meaning="the share of seeds that have a usable plan",
        share=True,
        optional=True,
    ),
)
COMPARED = METRICS[:2]
