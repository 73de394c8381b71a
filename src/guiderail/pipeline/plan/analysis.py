"""What a study's verdicts rest on, for its summary and for its looks."""

from collections.abc import Mapping
from typing import Any

from guiderail.report.specs import StudyAnalysis
from guiderail.stats.terms import Role
from guiderail.study import Stage, Study, StudyConfig

ROLES: dict[str, Role] = {"none": "unguided", "blind": "blind", "scrambled": "scrambled"}


def analysis_of(
    name: str, study: Study[Any], config: StudyConfig[Any], inputs: Mapping[str, Stage]
) -> StudyAnalysis:
    """`inputs` are the study's stages, by the names under which the stage that judges gets them."""
    arms = config.arms_to_run
    models = [arm for arm in arms if arms[arm].guide == "model"]
    guidance: dict[str, dict[str, tuple[str, ...]]] = {arm: {} for arm in models}
    for id, stage in inputs.items():
        if stage.kind == "guidance" and stage.arm in guidance:
            guidance[stage.arm][id] = stage.tasks
    return StudyAnalysis(
        study=name,
        metrics=study.metrics_in(config),
        comparisons=tuple(study.comparisons(config)),
        design=config.design,
        roles={arm: ROLES[own.guide] for arm, own in arms.items() if own.guide in ROLES},
        references={arm: tuple(config.references(arm)) for arm in models},
        guidance=guidance,
    )
