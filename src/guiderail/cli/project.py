"""The project, as a study's own commands get it. Implements `guiderail.study.Workspace`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from guiderail.cli.experiments import load
from guiderail.errors import GuiderailError

if TYPE_CHECKING:
    from guiderail.study import Model, ModelConfig


class Project:
    def config(self, study: str, experiment: str | None) -> Any:
        from guiderail.pipeline.arithmetic import fix_arithmetic

        loaded = load(experiment)
        if study not in loaded.studies:
            raise GuiderailError(f"'{loaded.name}' has no study '{study}'; name one that has")
        fix_arithmetic(threads=1)  # so that a command's numbers are a job's
        return loaded.studies[study][1]

    def results(self, experiment: str | None) -> Path:
        from guiderail.pipeline import layout

        return layout.RESULTS / load(experiment).name

    def model_named(self, name: str, api_base: str | None = None, **keys: Any) -> "ModelConfig":
        from guiderail.pipeline import answering, layout

        layout.enter_project()
        return answering.named_model(name, api_base=api_base, **keys)

    def asking(
        self, model: "ModelConfig", experiment: str | None, transcript: Path | None = None
    ) -> "AbstractContextManager[Model]":
        from guiderail.pipeline import answering

        return answering.asking_under(load(experiment), model, transcript)
