"""The settings of the stages that the pipeline adds: summary, leaderboard and report."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar

from pydantic import Field

from guiderail.io.files import json_text, write_atomic
from guiderail.io.settings import Settings
from guiderail.report.terms import GuideKind, LatexRows, Paper, arm_label, capitalised, readable
from guiderail.stats.terms import Analysis, Metric

S_co = TypeVar("S_co", covariant=True)

TABLES_FORMAT = 1
LOOK = "guiderail.report.summary:look"
GATE = "(look)"  # the name under which a stage needs the look before it
VERDICT_LINES = "verdicts.txt"  # in a summary's folder: what a run prints when it ends
DESIGNS = "designs.json"  # in a summary's folder: every design that its study has been run with


class Work(Protocol[S_co]):
    """The part of a `Job` that these stages use. Their inputs go by the ids of stages."""

    @property
    def settings(self) -> S_co: ...
    @property
    def inputs(self) -> Mapping[str, Path]: ...
    @property
    def out(self) -> Path: ...


class ArmSpec(Settings):
    name: str
    guide: GuideKind
    model: str
    revision: str
    server: bool  # the model's name is what a server of the user's choice calls it
    stages: tuple[str, ...]  # where its fidelity and transcripts lie
    seeded: dict[str, tuple[str, ...]]  # those that more seeds would lengthen, with their tasks
    label: str = ""


class StudyAnalysis(Analysis):
    study: str
    # Of each model arm, its guidance stages among the inputs, each with the tasks that it serves.
    guidance: dict[str, dict[str, tuple[str, ...]]] = Field(default_factory=dict)


class SummarySpec(StudyAnalysis):
    arms: tuple[ArmSpec, ...]
    tables: tuple[str, ...]
    evaluations: tuple[str, ...]
    diagnose: str | None = None
    budgets: dict[str, str] = Field(default_factory=dict)
    caveat: str = ""
    thresholds: dict[str, float | None] = Field(default_factory=dict)
    unused_keys: tuple[str, ...] = ()
    latex: LatexRows = LatexRows()

    def budget_of(self, task: str) -> str:
        return self.budgets.get(task) or self.budgets.get("", "")

    def label_of(self, name: str) -> str:
        """Also for a yardstick, which is in the tables and is no arm."""
        return self._labels.get(name) or capitalised(readable(name))

    @cached_property
    def _labels(self) -> dict[str, str]:
        return {arm.name: arm.label or arm_label(arm.name) for arm in self.arms}


class LookSpec(StudyAnalysis):
    look: int


class Stopped(Settings):
    """What a look found."""

    FILE: ClassVar[str] = "stopped.json"

    format: Literal[1] = 1
    first: int  # the seeds of a task that has nothing to decide
    tasks: dict[str, int]  # the seeds at which each was decided, or 0 if it goes on

    @classmethod
    def read(cls, folder: Path) -> Self:
        return cls.model_validate_json((folder / cls.FILE).read_bytes())

    def save(self, folder: Path) -> None:
        write_atomic(folder / self.FILE, json_text(self.model_dump()))

    def seeds_for(self, tasks: Sequence[str]) -> int | None:
        """Of a stage that serves these tasks or, with none, all. None while one goes on."""
        seeds = [self.tasks.get(task, self.first) for task in tasks or self.tasks]
        return max(seeds, default=self.first) if all(seeds) else None


class LeaderboardSpec(Settings):
    metrics: dict[str, Metric]  # each study's primary one


class PictureSpec(Settings):
    stage: str
    name: str
    endings: tuple[str, ...]
    caption: str


class SectionSpec(Settings):
    title: str
    about: str = ""
    summary: SummarySpec
    notes: tuple[str, ...]
    pictures: tuple[PictureSpec, ...]
    paper: Paper | None = None
    main_figure: str = ""
    config: dict[str, Any] = Field(default_factory=dict)  # as it was resolved


class ReportSpec(Settings):
    experiment: str
    sections: tuple[SectionSpec, ...]
    stages: tuple[str, ...]  # whose provenance is shown
    left_out: dict[str, str]  # why a study did not run, by its title
    in_project: bool = True  # or else it is a call of `guiderail.run`
