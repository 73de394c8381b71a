"""What is measured of an episode."""

from guiderail.study import Metric


def _cost(name: str, meaning: str, partial: bool = False, label: str = "") -> Metric:
    own = {"meaning": meaning, "partial": partial, "label": label}
    return Metric.model_validate(own | {"name": name, "lower_is_better": True, "bounds": (0, None)})


METRICS = (
    Metric(
        name="completed",
        meaning="the share of sites that are finished",
        label="share of sites finished",
        share=True,
        primary=True,
    ),
    Metric(name="coverage", meaning="the share of cells that are dug", share=True),
    _cost("rounds", "the steps that a finished site took", partial=True, label="steps"),
    _cost("path_efficiency", "the metres driven over the root of the area dug", partial=True),
    _cost("workspace_efficiency", "the workspaces used over the area dug", partial=True),
    _cost("interventions", "the number of interventions"),
    _cost("fallbacks", "the number of answers that a rule had to mend or replace"),
)
COMPARED = METRICS[:3]
