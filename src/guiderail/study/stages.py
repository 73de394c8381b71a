"""A study, the stages that it lists, and what a stage is handed when it runs."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, Literal, Protocol, TypeVar

from pydantic import BaseModel

from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Model, Question
from guiderail.report.terms import Paper
from guiderail.stats.terms import Bounds, Comparison, Metric
from guiderail.study.config import StudyConfig

Kind = Literal["dataset", "guidance", "train", "evaluate", "figure", "animation", "leaderboard"]
S = TypeVar("S", bound=BaseModel)
C = TypeVar("C", bound=StudyConfig[Any])


def seed_folder(seed: int) -> str:
    """The subfolder for one seed. What a stage writes there is no input to another seed."""
    return f"seed_{seed}"


def folders_by_seed(out: Path, seeds: Sequence[int]) -> dict[int, Path]:
    """Where to write what `folder_for` finds. With no seeds, all share `out`, listed as seed 0.

    Args:
        out: The job's output folder.
        seeds: Those that get files of their own.
    """
    return {seed: out / seed_folder(seed) for seed in seeds} or {0: out}


def folder_for(folder: Path, seed: int) -> Path:
    """Where one of `Job.inputs` has what this seed needs: in its own folder, or with all seeds'."""
    of_seed = folder / seed_folder(seed)
    return of_seed if of_seed.is_dir() else folder


@dataclass(frozen=True, kw_only=True)
class Stage:
    """One job. Its id is `<study>/<kind>/<name>`.

    An evaluate stage writes `episodes.csv` and the study's other `tables`. A figure stage finds
    these, joined for all arms, in `inputs["tables"]`, and writes `figure.png`, `.pdf` and `.csv`.
    An animation stage writes `figure.gif`. A study may have one leaderboard stage. Its id is
    `leaderboard/<study>`. It writes `table.csv` and any `cards/<name>/` to upload, from those
    tables unless it has `needs`.

    Attributes:
        kind: What it does.
        name: Among the study's stages of that kind.
        run: `module:function`, which takes a `Job`. It is imported only to run.
        settings: All that can change the result, and nothing else.
        needs: The stages whose folders it reads, by names of its choice. They need no listing.
        files: Prompts and small tables, which it reads through `Job.files`.
        data: Files and folders that compiled code or another program reads for it.
        arm: Whose fidelity and cost it adds to.
        model: The one that `Job.model` asks.
        questions: Gives what it will ask, if that is known before it runs.
        caption: Of a figure, in the report.
        tasks: Those whose results it serves, if not all. With looks, it gets only the seeds that
            one of them still wants, and so a stage that needs it may find some seeds missing.
    """

    kind: Kind
    name: str
    run: str
    settings: BaseModel
    needs: Mapping[str, "Stage"] = field(default_factory=dict)
    files: tuple[Path, ...] = ()
    data: tuple[Path, ...] = ()
    arm: str = ""
    model: ModelConfig | None = None
    questions: Callable[[], Sequence[Question]] | None = None
    caption: str = ""
    tasks: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Run:
    """One seed's share of a job.

    Attributes:
        seed: The seed.
        out: The folder for its results.
        checkpoints: A folder that is kept when the job is killed.
        events: A folder for TensorBoard.
        model: The stage's model, with this run's own transcript.
    """

    seed: int
    out: Path
    checkpoints: Path
    events: Path
    model: Model


@dataclass(frozen=True, kw_only=True)
class Job(Generic[S]):
    """What a stage's function is given.

    Attributes:
        settings: The stage's.
        inputs: The folder of each stage in `needs`.
        files: A copy of each of `files`, which no edit can reach.
        out: The folder for its results.
        model: The stage's model.
        each_seed: Calls a function for each of `settings.seeds` that has no finished run in the
            store. Each run's output, new or stored, then lies in `out / seed_folder(seed)`.
    """

    settings: S
    inputs: Mapping[str, Path]
    files: Mapping[Path, Path]
    out: Path
    model: Model
    each_seed: Callable[[Callable[[Run], None]], None]


@dataclass(frozen=True, kw_only=True)
class Study(Generic[C]):
    """One line of experiments. Each of its functions takes the study's config.

    Attributes:
        title: In the report.
        config: The class of its keys.
        metrics: What it measures. One is primary.
        stages: Lists its stages. It is pure, cheap, and the same on every machine.
        comparisons: Lists the arms to compare.
        about: What its agents do, in a phrase for the report's first screen.
        tables: The CSV files that evaluate stages write beside `episodes.csv`.
        notes: Gives sentences for the report, on method, budget and caveats.
        check: Lists what this machine lacks, for `guiderail check`. It may be slow.
        warnings: Lists doubts for `guiderail check`, which stop nothing.
        cannot_run: Says why it cannot run on this machine at all. The rest of the experiment then
            runs without it.
        commands: `module:app`, a Typer app. `--help` imports it.
        primary: Names the metric that is primary in this experiment, in place of the usual one.
        diagnose: `module:function`, which takes a task's `guiderail.report.Evidence`. It gives
            pairs of a short name and some sentences, which stand beside that task's verdict.
        paper: Gives the published work that it rebuilds.
        main_figure: The figure of its primary metric, which opens its part of the report.
        bounds: Gives the `bounds` of metrics that depend on config, by their names.
        budgets: Gives what one run may spend, such as `20,000 steps`, for the verdict's sentence.
            They go by task, and the one under `""` stands for every other task.
        caveat: A sentence that stands beside each of its verdicts.
        thresholds: Gives the tasks that get a speed-up, from `return` in the table `curves`. Each
            has the return to reach, or None for the usual one.
    """

    title: str
    config: type[C]
    metrics: tuple[Metric, ...]
    stages: Callable[[C], list[Stage]]
    comparisons: Callable[[C], list[Comparison]]
    about: str = ""
    tables: tuple[str, ...] = ()
    notes: Callable[[C], list[str]] = lambda _: []
    check: Callable[[C], list[str]] = lambda _: []
    warnings: Callable[[C], list[str]] = lambda _: []
    cannot_run: Callable[[C], str | None] = lambda _: None
    commands: str | None = None
    primary: Callable[[C], str] | None = None
    diagnose: str | None = None
    paper: Callable[[C], Paper] | None = None
    main_figure: str = "results"
    bounds: Callable[[C], Mapping[str, Bounds]] = lambda _: {}
    budgets: Callable[[C], Mapping[str, str]] = lambda _: {}
    caveat: str = ""
    thresholds: Callable[[C], Mapping[str, float | None]] = lambda _: {}

    def metrics_in(self, config: C) -> tuple[Metric, ...]:
        """Its metrics, with the primary one that an experiment has chosen."""
        name, bounds = self.primary and self.primary(config), self.bounds(config)
        return tuple(
            metric.model_copy(
                update={
                    "primary": metric.name == name if name else metric.primary,
                    "bounds": bounds.get(metric.name, metric.bounds),
                }
            )
            for metric in self.metrics
        )


class Workspace(Protocol):
    """The project, for a study's commands, which find it as the `obj` of Typer's context.

    Its methods change to the project's root, so a command resolves its own paths first.
    An `experiment` of None is the one that config/config.yaml names.
    """

    def config(self, study: str, experiment: str | None) -> Any:
        """That study's config in that experiment."""

    def results(self, experiment: str | None) -> Path:
        """The folder of that experiment's results."""

    def model_named(self, name: str, api_base: str | None = None, **keys: Any) -> ModelConfig:
        """A model that a command line names.

        Args:
            name: As `model` in config.
            api_base: The address of the user's own server.
            keys: Any other keys of a model. `price` may be a text, `INPUT,OUTPUT`.
        """

    def asking(
        self, model: ModelConfig, experiment: str | None, transcript: Path | None = None
    ) -> AbstractContextManager[Model]:
        """A model to ask, with the store of answers, and under an experiment's budget.

        Args:
            experiment: Whose budget it is.
            transcript: A file for the questions and answers.
        """
