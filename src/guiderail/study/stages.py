"""A study, the stages that it lists, and what a stage is handed when it runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Model, Question
from guiderail.stats.terms import Comparison, Metric
from guiderail.study.config import StudyConfig

Kind = Literal["dataset", "guidance", "train", "evaluate", "figure", "animation", "leaderboard"]
S = TypeVar("S", bound=BaseModel)
C = TypeVar("C", bound=StudyConfig[Any])


def seed_folder(seed: int) -> str:
    """What a stage writes in this subfolder belongs to that seed, and is no input to another."""
    return f"seed_{seed}"


def folders_by_seed(out: Path, seeds: Sequence[int]) -> dict[int, Path]:
    """Where to write what `folder_for` finds. With no seeds, all share `out`, listed as seed 0."""
    return {seed: out / seed_folder(seed) for seed in seeds} or {0: out}


def folder_for(folder: Path, seed: int) -> Path:
    """Where a stage put what this seed needs: in the seed's own folder, or else with all seeds'."""
    own = folder / seed_folder(seed)
    return own if own.is_dir() else folder


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One job. Its id is `<study>/<kind>/<name>`.

    An evaluate stage writes `episodes.csv` and the study's other `tables`. A figure stage finds
    these, joined for all arms, in `inputs["tables"]`, and writes `figure.png`, `.pdf` and `.csv`.
    An animation stage writes `figure.gif`. A study may have one leaderboard stage. Its id is
    `leaderboard/<study>`, and it writes `table.csv` and any `cards/<name>/` to upload.
    """

    kind: Kind
    name: str
    run: str  # "module:function", taking a Job; imported only to run
    settings: BaseModel  # all that can change the result, and nothing else
    needs: Mapping[str, "Stage"] = field(default_factory=dict)
    files: tuple[Path, ...] = ()  # prompts and small tables, which it reads through `Job.files`
    data: tuple[Path, ...] = ()  # files and folders that it reads where they lie
    imports: tuple[str, ...] = ()  # modules that it imports by name, such as a user's own
    arm: str = ""  # whose fidelity and cost it adds to
    model: ModelConfig | None = None  # the one that `Job.model` asks
    questions: Callable[[], Sequence[Question]] | None = None  # if known before it runs
    caption: str = ""  # of a figure, in the report


@dataclass(frozen=True, kw_only=True)
class Run:
    """One seed's share of a job."""

    seed: int
    out: Path
    checkpoints: Path  # kept when the job is killed
    events: Path  # for TensorBoard
    model: Model


@dataclass(frozen=True, kw_only=True)
class Job(Generic[S]):
    settings: S
    inputs: Mapping[str, Path]  # the folders of `needs`
    files: Mapping[Path, Path]  # a copy of each of `files`, which no edit can reach
    out: Path
    model: Model
    # Calls a function for each of `settings.seeds` that has no finished run in the store. Each
    # run's output, new or stored, then lies in `out / seed_folder(seed)`.
    each_seed: Callable[[Callable[[Run], None]], None]
    # Code that is loaded inside counts for nothing. It is for a trial that leaves no result.
    unwatched: Callable[[], AbstractContextManager[None]] = nullcontext


@dataclass(frozen=True, kw_only=True)
class Study(Generic[C]):
    title: str
    config: type[C]
    metrics: tuple[Metric, ...]
    stages: Callable[[C], list[Stage]]  # pure, and the same on every machine
    comparisons: Callable[[C], list[Comparison]]
    tables: tuple[str, ...] = ()  # CSV files that evaluate stages write beside episodes.csv
    notes: Callable[[C], list[str]] = lambda _: []  # for the report: method, budget, caveats
    check: Callable[[C], list[str]] = lambda _: []  # what this machine lacks
    warnings: Callable[[C], list[str]] = lambda _: []  # for `guiderail check`; they stop nothing
    # Why it cannot run on this machine at all. The rest of the experiment then runs without it.
    cannot_run: Callable[[C], str | None] = lambda _: None
    commands: str | None = None  # "module:app", a Typer app; `--help` imports it


class Workspace(Protocol):
    """The project, for a study's commands, which find it as the `obj` of Typer's context.

    Its methods change to the project's root, so a command resolves its own paths first.
    An `experiment` of None is the one that config/config.yaml names.
    """

    def config(self, study: str, experiment: str | None) -> Any:
        """The study's config in that experiment."""

    def results(self, experiment: str | None) -> Path:
        """The folder of its results."""

    def model_named(self, name: str, api_base: str | None = None) -> ModelConfig: ...

    def asking(
        self, model: ModelConfig, experiment: str | None, transcript: Path | None = None
    ) -> AbstractContextManager[Model]:
        """With the store of answers, and under that experiment's budget."""
