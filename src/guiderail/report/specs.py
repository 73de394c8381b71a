"""The settings of the stages that the pipeline adds: summary, leaderboard and report."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol, TypeVar

from guiderail.io.settings import Settings
from guiderail.report.terms import GuideKind
from guiderail.stats.terms import Comparison, Metric

S_co = TypeVar("S_co", covariant=True)

TABLES_FORMAT = 1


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


class SummarySpec(Settings):
    study: str
    arms: tuple[ArmSpec, ...]
    metrics: tuple[Metric, ...]
    comparisons: tuple[Comparison, ...]
    tables: tuple[str, ...]
    evaluations: tuple[str, ...]
    diagnose: str | None = None


class LeaderboardSpec(Settings):
    metrics: dict[str, Metric]  # each study's primary one


class PictureSpec(Settings):
    stage: str
    name: str
    endings: tuple[str, ...]
    caption: str


class SectionSpec(Settings):
    title: str
    summary: SummarySpec
    notes: tuple[str, ...]
    pictures: tuple[PictureSpec, ...]


class ReportSpec(Settings):
    experiment: str
    sections: tuple[SectionSpec, ...]
    stages: tuple[str, ...]  # whose provenance is shown
    left_out: dict[str, str]  # why a study did not run, by its title
