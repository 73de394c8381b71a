"""What a study is. This module and what it exports are guiderail's whole public Python."""

from guiderail.errors import GuiderailError
from guiderail.llm.config import ModelConfig
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question, Scores
from guiderail.report.terms import Comparison, Fidelity, FigureSettings, Metric
from guiderail.settings import Settings
from guiderail.study.config import Arm, FigureConfig, StudyConfig
from guiderail.study.controls import against_controls
from guiderail.study.stages import (
    Job,
    Run,
    Stage,
    Study,
    Workspace,
    figure_stages,
    folder_for,
    seed_folder,
)

__all__ = [
    "Arm",
    "Comparison",
    "Fidelity",
    "FigureConfig",
    "FigureSettings",
    "GuiderailError",
    "Job",
    "Metric",
    "Model",
    "ModelConfig",
    "Question",
    "Run",
    "Scores",
    "Settings",
    "Stage",
    "Study",
    "StudyConfig",
    "Workspace",
    "against_controls",
    "figure_stages",
    "folder_for",
    "read_prompt",
    "seed_folder",
]
