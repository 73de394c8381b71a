"""What a study is: its config, its stages, and what their jobs are given."""

from guiderail.errors import GuiderailError, suggest
from guiderail.io.retired import retired
from guiderail.io.settings import (
    AnyCase,
    Count,
    KeyFaultError,
    Listed,
    Name,
    OneOrMore,
    ProjectFile,
    Rate,
    Settings,
    Share,
    blaming,
    changed,
    checked_by,
    checked_by_key,
    fault_in_words,
    renamed,
    safe_name,
    some_keys_of,
    without_removed,
)
from guiderail.llm.cases import Case, question_key, save_cases
from guiderail.llm.config import Form, ModelConfig
from guiderail.llm.prompt import read_prompt
from guiderail.llm.question import Model, Question, Scores
from guiderail.llm.replies import final_answer, final_object, final_option
from guiderail.llm.transcript import usage_in
from guiderail.report.terms import DrawnArm, FigureSettings, FigureStyle, Paper, Twin
from guiderail.stats.terms import ADVICE_TEXT, Comparison, Fidelity, Metric
from guiderail.study.arms import Arm, NoisyArm, PriorArm, PromptsArm
from guiderail.study.config import FigureConfig, StudyConfig
from guiderail.study.controls import against_controls, unguided_arms
from guiderail.study.figures import curves_figure, figure_stages, results_figure
from guiderail.study.jobs import evaluate_each_seed
from guiderail.study.stages import (
    Job,
    Kind,
    Run,
    Stage,
    Study,
    Workspace,
    folder_for,
    folders_by_seed,
    seed_folder,
)
from guiderail.study.standard import guidance_stage, shared_guidance, train_and_evaluate

__all__ = [
    "ADVICE_TEXT",
    "AnyCase",
    "Arm",
    "Case",
    "Comparison",
    "Count",
    "DrawnArm",
    "Fidelity",
    "FigureConfig",
    "FigureSettings",
    "FigureStyle",
    "Form",
    "GuiderailError",
    "Job",
    "KeyFaultError",
    "Kind",
    "Listed",
    "Metric",
    "Model",
    "ModelConfig",
    "Name",
    "NoisyArm",
    "OneOrMore",
    "Paper",
    "PriorArm",
    "ProjectFile",
    "PromptsArm",
    "Question",
    "Rate",
    "Run",
    "Scores",
    "Settings",
    "Share",
    "Stage",
    "Study",
    "StudyConfig",
    "Twin",
    "Workspace",
    "against_controls",
    "blaming",
    "changed",
    "checked_by",
    "checked_by_key",
    "curves_figure",
    "evaluate_each_seed",
    "fault_in_words",
    "figure_stages",
    "final_answer",
    "final_object",
    "final_option",
    "folder_for",
    "folders_by_seed",
    "guidance_stage",
    "question_key",
    "read_prompt",
    "renamed",
    "results_figure",
    "retired",
    "safe_name",
    "save_cases",
    "seed_folder",
    "shared_guidance",
    "some_keys_of",
    "suggest",
    "train_and_evaluate",
    "unguided_arms",
    "usage_in",
    "without_removed",
]
