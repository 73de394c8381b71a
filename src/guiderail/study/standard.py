"""The stages that most studies have for each arm, and their wiring."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from pydantic import BaseModel

from guiderail.io.settings import Settings
from guiderail.study.config import StudyConfig
from guiderail.study.stages import Stage


def guidance_stage(
    config: StudyConfig[Any], arm: str, run: str, settings: BaseModel, **fields: Any
) -> Stage:
    """An arm's guidance. It counts towards that arm's fidelity and cost.

    Args:
        arm: A key of `config.arms_to_run`. If it is a model arm, the stage gets its model.
        run: The stage's function, as `module:function`.
        settings: All that can change the result.
        fields: Any other fields of `Stage`.
    """
    arm_config = config.arms_to_run[arm]
    model = arm_config.answered_by if arm_config.guide == "model" else None
    return Stage(
        kind="guidance", name=arm, arm=arm, run=run, settings=settings, model=model, **fields
    )


def shared_guidance(arm: str, source: Stage) -> Stage:
    """For an arm that follows another's guidance stage, and so has its fidelity and its cost."""
    run, needs = "guiderail.study.jobs:share_guidance", {"plans": source}
    return Stage(kind="guidance", name=arm, arm=arm, run=run, settings=Settings(), needs=needs)


def train_and_evaluate(config: StudyConfig[Any], train: Stage, evaluate: Stage) -> Iterator[Stage]:
    """An arm's train and evaluate stages: a pair for each job's worth of seeds.

    Args:
        config: The study's, whose `seeds_per_job` splits the seeds.
        train: The stage for all seeds at once. Its settings have `seeds`.
        evaluate: Also for all seeds. Each copy of it needs its own train stage, as `train`.
    """

    def with_seeds(stage: Stage, name: str, seeds: tuple[int, ...]) -> Stage:
        return replace(
            stage, name=name, settings=stage.settings.model_copy(update={"seeds": seeds})
        )

    for group in config.seed_groups(train.name).items():
        yield (trained := with_seeds(train, *group))
        yield replace(with_seeds(evaluate, *group), needs={**evaluate.needs, "train": trained})
