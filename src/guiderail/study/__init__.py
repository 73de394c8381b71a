"""What a study is: its config, its stages, and what their jobs are given."""

from guiderail.io.settings import Count, Settings
from guiderail.llm.cases import Case, save_cases
from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Model, Question, Scores
from guiderail.report.terms import DrawnArm, FigureSettings, FigureStyle, Paper
from guiderail.stats.terms import Comparison, Fidelity, Metric
from guiderail.study.arms import Arm, NoisyArm
from guiderail.study.config import StudyConfig
from guiderail.study.controls import against_controls
from guiderail.study.figures import curves_figure, figure_stages, results_figure
from guiderail.study.jobs import evaluate_each_seed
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
from guiderail.study.standard import guidance_stage, train_and_evaluate

__all__ = [
    "Arm",
    "Case",
    "Comparison",
    "Count",
    "DrawnArm",
    "Fidelity",
    "FigureSettings",
    "FigureStyle",
    "Job",
    "Metric",
    "Model",
    "ModelConfig",
    "NoisyArm",
    "Paper",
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
    "evaluate_each_seed",
    "figure_stages",
    "folder_for",
    "folders_by_seed",
    "guidance_stage",
    "results_figure",
    "save_cases",
    "seed_folder",
    "train_and_evaluate",
]
