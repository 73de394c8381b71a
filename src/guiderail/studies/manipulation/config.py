"""The keys of config/studies/manipulation.yaml."""

from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from guiderail.envs.manipulation.tasks import TASKS, Problem, TaskName
from guiderail.io.settings import (
    AnyCase,
    KeyFaultError,
    Listed,
    ProjectFile,
    blaming,
    changed,
    checked_by,
    checked_by_key,
    some_keys_of,
)
from guiderail.llm.config import Form
from guiderail.studies.manipulation.guidance.plan_file import plan_files
from guiderail.studies.manipulation.guidance.prompts import trial
from guiderail.studies.manipulation.learning.settings import Learning
from guiderail.studies.manipulation.settings import Asking
from guiderail.study import ModelConfig, Settings, StudyConfig
from guiderail.study.arms import PromptsArm

FIGURES = {
    "success": "Success and episode length, by task and arm.",
    "plan_only": "How each plan does with no learning, for each way through its modes.",
    "learning_curve": "Tests with no noise, and the noisy episodes of training, over training.",
    "modes": "How likely training was to take each mode, and which the trained policy takes.",
    "films": "The first test episode of each task.",
}

Changes = dict[str, Any]  # to `training`
OrNone = BeforeValidator(lambda word: "none" if word is None else word)
Prompt = Annotated[ProjectFile, checked_by_key(trial)]


class PromptFiles(Settings):
    """The first five are for written answers, and the rest for choices.

    Attributes:
        sub_tasks: Asks for the steps of the task.
        primitive: Asks whether a step picks or transports.
        modes: Asks for the different ways to do a step.
        pick_goal: Asks for one grasp.
        transport_goal: Asks for one placement.
        choose_object: Which object is grasped.
        choose_next: Whether it is then moved.
        choose_style: Whether it is carried, placed or inserted.
        choose_part: Which of its parts is grasped.
        choose_approach: From which side.
        choose_closing: Along which line the fingers close.
        choose_posture: How the object arrives.
        choose_leading_part: Which of its parts leads.
        choose_target_part: Which part of the target that reaches.
        choose_entry: From which side it reaches the target.
    """

    sub_tasks: Prompt
    primitive: Prompt
    modes: Prompt
    pick_goal: Prompt
    transport_goal: Prompt
    choose_object: Prompt
    choose_next: Prompt
    choose_style: Prompt
    choose_part: Prompt
    choose_approach: Prompt
    choose_closing: Prompt
    choose_posture: Prompt
    choose_leading_part: Prompt
    choose_target_part: Prompt
    choose_entry: Prompt


class ManipulationArm(PromptsArm):
    """An arm of the study `manipulation`.

    Attributes:
        learner: With `none`, the plan is followed alone. An arm that learns needs such an arm
            beside it.
        controller: What follows the plan. `clone` is the paper's LLM-BC. An unguided arm has none
            unless it is given `plan`, and then follows a default plan, for the guided arms' reward.
        reward: Of an unguided arm with no controller.
        questions: The form of its questions. An embedded model scores `choices` by default, and any
            other writes `text`.
        file: For `guide: file`: a plan, or a folder with one for each task.
        tasks: Some of the study's.
        training: Changes, which come after those of `by_task`.
        prompts: In place of the study's.
    """

    LACKS = ("blind", "human")
    READS_FILE = "file"
    ONLY_FOR: ClassVar = {"reward": ("none",), "questions": ("model",)}

    learner: Annotated[Literal["none", "ppo", "td3"], AnyCase, OrNone] = "none"
    controller: Annotated[Literal["plan", "clone"], AnyCase] = "plan"
    reward: Annotated[Literal["dense", "sparse"], AnyCase] = "dense"
    questions: Form | None = None
    file: Annotated[Path, checked_by(plan_files)] | None = None
    tasks: Listed[TaskName] | None = None
    training: Changes = Field(default_factory=dict)
    prompts: Annotated[dict[str, Path], some_keys_of(PromptFiles)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _keys_suit_each_other(self) -> Self:
        given, guided = self.model_fields_set, self.guide != "none"
        for key, wrong, message in (
            ("learner", not guided and self.learner == "none", "an unguided arm needs ppo or td3"),
            ("controller", not guided and self.controller == "clone", "`clone` needs a guide"),
            ("reward", self.has_plan and "reward" in given, "is for an arm with no `controller`"),
            ("training", self.plan_only and self.training, "this arm has no `learner`"),
        ):
            if wrong:
                raise KeyFaultError(key, message=message)
        return self

    @property
    def has_plan(self) -> bool:
        return self.guide != "none" or "controller" in self.model_fields_set

    @property
    def plan_only(self) -> bool:
        return self.learner == "none" and self.controller == "plan"

    @cached_property
    def plan_files(self) -> dict[TaskName, Path]:
        return plan_files(self.file) if self.file else {}

    @property
    def source(self) -> tuple[object, ...]:
        """Arms that agree on this follow the same plans."""
        return self.guide, self.model, self.questions, self.file, self.noise, self.prompts


class ManipulationConfig(StudyConfig[ManipulationArm]):
    """The keys of the study `manipulation`.

    Attributes:
        tasks: Those to run.
        backends: The simulators for RLBench's three tasks. Their results are never pooled.
        episodes: In each seed's final test of a task.
        prompts: The prompt files.
        training: The budget and the learners.
        by_task: Changes to `training`, for one task each.
    """

    tasks: Listed[TaskName]
    backends: Listed[Annotated[Literal["sapien_stand_in", "rlbench"], AnyCase]]
    episodes: int = Field(ge=1, le=10_000)
    prompts: PromptFiles
    training: Learning
    by_task: dict[TaskName, Changes | None] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.require_figures_among(FIGURES)
        for name, _, arm in self.variants.values():
            if not self.tasks_of(arm):
                raise KeyFaultError("arms", name, message="has none of the study's `tasks`")
            for task in dict.fromkeys([*self.tasks, *self.by_task]):
                self.learning(task, name, arm)
        for name, (listed, _, arm) in self.variants.items():
            if arm.guide != "none" and name not in self.plan_rows:
                fix = "add an arm with the same plans, on these tasks, and with no `learner`"
                raise KeyFaultError("arms", listed, message=f"needs a plan-only row; {fix}")
        return self

    @cached_property
    def plan_rows(self) -> dict[str, str]:
        """For each guided arm, the one that follows its plans with no learning."""
        rows = {name: arm for name, arm in reversed(self.arms_to_run.items()) if arm.plan_only}
        return {
            name: row
            for name, arm in self.arms_to_run.items()
            for row, alone in rows.items()
            if alone.source == arm.source and {*self.tasks_of(arm)} <= {*self.tasks_of(alone)}
        } | {row: row for row in rows}

    @cached_property
    def judged(self) -> dict[str, ManipulationArm]:
        """The model arms that get an outcome. A plan alone gets one only if none of them learns."""
        arms = {name: arm for name, arm in self.arms_to_run.items() if arm.guide == "model"}
        return {name: arm for name, arm in arms.items() if not arm.plan_only} or arms

    def references(self, name: str) -> list[str]:
        """Those with its learner and its controller."""
        ways = {other: (arm.learner, arm.controller) for other, arm in self.arms_to_run.items()}
        return [other for other in super().references(name) if ways[other] == ways[name]]

    def tasks_of(self, arm: ManipulationArm) -> tuple[TaskName, ...]:
        planned = arm.plan_files or TASKS
        return tuple(t for t in self.tasks if t in (arm.tasks or TASKS) and t in planned)

    def problems(self, arm: ManipulationArm | None = None) -> tuple[Problem, ...]:
        """Of one arm, or of any."""
        arms = [arm] if arm else self.arms_to_run.values()
        used = {task for one in arms for task in self.tasks_of(one)}
        return tuple(
            Problem._make([task, backend])
            for task in self.tasks
            if task in used
            for backend in (self.backends if TASKS[task].from_rlbench else ("maniskill",))
        )

    def learning(self, task: TaskName, name: str, arm: ManipulationArm) -> Learning:
        """`training`, changed by the task's entry and then by the arm's."""
        with blaming("by_task", task):
            learning = changed(self.training, self.by_task.get(task) or {})
        with blaming("arms", name, "training"):
            return changed(learning, arm.training)

    def asking(self, model: ModelConfig, form: Form | None, **own_prompts: Path) -> Asking:
        form, given = form or model.form, dict(self.prompts) | own_prompts
        files = {
            n: path for n, path in given.items() if n.startswith("choose_") == (form == "choices")
        }
        return Asking(form=form, planner=model.name, prompts=files)
