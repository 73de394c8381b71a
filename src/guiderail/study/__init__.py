"""What a study is. This module and what it exports are guiderail's whole public Python."""

from guiderail.errors import GuiderailError
from guiderail.llm.config import ModelConfig
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question, Scores
from guiderail.report.terms import Comparison, Fidelity, FigureSettings, Metric
from guiderail.settings import Settings
from guiderail.study.arms import Arm, NoisyArm, PriorArm
from guiderail.study.config import FigureConfig, StudyConfig
from guiderail.study.controls import against_controls
from guiderail.study.figures import curves_figure, figure_stages, results_figure
from guiderail.study.stages import (
    Job,
    Run,
    Stage,
    Study,
    Workspace,
    folder_for,
    folders_by_seed,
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
    "NoisyArm",
    "PriorArm",
    "Question",
    "Run",
    "Scores",
    "Settings",
    "Stage",
    "Study",
    "StudyConfig",
    "Workspace",
    "against_controls",
    "curves_figure",
    "figure_stages",
    "folder_for",
    "folders_by_seed",
    "read_prompt",
    "results_figure",
    "seed_folder",
]
