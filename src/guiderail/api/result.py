"""What `guiderail.run` returns."""

from base64 import b64encode
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from guiderail.api.trained_runs import TrainedRuns
from guiderail.io.tables import read_table
from guiderail.io.text import plain
from guiderail.pipeline.plan.nodes import Plan
from guiderail.report import display, printed
from guiderail.report.specs import SummarySpec
from guiderail.report.weights_and_biases import log_to_wandb

if TYPE_CHECKING:
    from guiderail.experiment.policies import TrainedPolicy

TABLES = (
    *("verdicts", "episodes", "summary", "guidance", "curves", "yardsticks", "diagnosis"),
    *("decisions", "overall", "speedup", "tuning"),
)


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """An experiment's outcome. It prints as its verdict, and shows its figures in a notebook.

    Attributes:
        verdicts: A row for each comparison of two arms, as in `verdicts.csv`.
        episodes: A row for each test episode.
        summary: Each arm's mean over seeds, with its interval.
        guidance: Each arm's fidelity and cost.
        curves: Each run's return during training.
        yardsticks: The test episodes of random play, the best constant action and each guide.
        diagnosis: What the results say of themselves, and what to try next.
        advice: Each plan, ranking or formula in words, by its arm.
        primary: The metric that the verdict rests on.
        findings: Each outcome in a sentence, and then the diagnoses that apply.
        figures: Each figure as a PNG, by name.
        trained: How many runs this call trained. The others were finished before.
        reruns: Why each stage that had run before was run again, by its name.
        report: The page with all of it, if the call had a `folder`.
        decisions: The `outcome` of each model arm on each task, with its `luck`, the control that
            it was `matched_by`, and the seeds that it took or needs.
        overall: With several tasks, each model arm against its controls over them all.
        speedup: For each `arm` and `baseline`, the `ratio` of their mean steps to a `threshold`,
            from `low` to `high`. It is `censored` if some run never got there.
        tuning: With `tune`, a row for each candidate, with its score and its cost.
    """

    verdicts: pd.DataFrame
    episodes: pd.DataFrame
    summary: pd.DataFrame
    guidance: pd.DataFrame
    curves: pd.DataFrame
    yardsticks: pd.DataFrame
    diagnosis: pd.DataFrame
    primary: str
    findings: tuple[str, ...]
    figures: dict[str, bytes]
    trained: int
    report: Path | None
    advice: dict[str, str]
    decisions: pd.DataFrame
    overall: pd.DataFrame
    speedup: pd.DataFrame
    tuning: pd.DataFrame
    reruns: dict[str, str]
    _blocks: list[printed.Block]
    _runs: TrainedRuns

    def policy(
        self, arm: str = "model", seed: int | None = None, task: str | None = None
    ) -> "TrainedPolicy":
        """One run's policy, which acts as in its test: `policy(observation)` gives an action.

        Args:
            arm: One that guiderail's PPO trained.
            seed: By default, the first.
            task: Its name, if there are several.
        """
        return self._runs.policy(arm, seed, task)

    def film(
        self,
        arms: str | Sequence[str],
        path: str | Path,
        seed: int | None = None,
        task: str | None = None,
    ) -> Path:
        """Save a GIF of a run's first test episode. The environment must render as `rgb_array`.

        Args:
            arms: One, or several to show side by side.
            path: The file, which it also returns.
            seed: By default, the first.
            task: Its name, if there are several.
        """
        path = Path(path).expanduser()
        self._runs.film([arms] if isinstance(arms, str) else arms, path, seed, task)
        return path

    def run_folder(
        self, arm: str = "model", seed: int | None = None, task: str | None = None
    ) -> Path:
        """Where one run's weights are, for `load_policy`. Your own trainer's are in its `trainer`.

        The arguments are as for `policy`. If the call had no `folder`, it lasts as long as this.
        """
        return self._runs.find(arm, seed, task).folder

    def to_wandb(self, project: str, **options: Any) -> None:
        """Send each run's curve, and the verdicts, to Weights & Biases.

        Args:
            project: Its name there.
            options: For `wandb.init`, such as `entity` or `mode`.
        """
        log_to_wandb({name: getattr(self, name) for name in TABLES}, project, **options)

    @property
    def _notes(self) -> tuple[str, ...]:
        return self.findings[len(self._blocks) :]

    def __repr__(self) -> str:
        parts = []
        for sentence, table in self._blocks:
            parts += [sentence, display.left_aligned(table)] if len(table) else [sentence]
        return plain("\n\n".join([*parts, "\n".join(f"- {note}" for note in self._notes)]).strip())

    def _repr_html_(self) -> str:
        parts = []
        for sentence, table in self._blocks:
            parts.append(f"<h3>{escape(sentence)}</h3>")
            if len(table):
                parts.append(table.to_html(index=False))
        parts += ["<ul>", *(f"<li>{escape(note)}</li>" for note in self._notes), "</ul>"]
        parts += [
            f'<img alt="{escape(name)}" style="max-width: 100%; width: 520px" '
            f'src="data:image/png;base64,{b64encode(png).decode()}">'
            for name, png in self.figures.items()
        ]
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # `$` is money


def read_result(
    plan: Plan, study: str, trained: int, reruns: dict[str, str], runs: TrainedRuns
) -> Result:
    tables = {name: read_table(plan.results / study / f"{name}.csv") for name in TABLES}
    spec = SummarySpec.model_validate(plan.nodes[f"{study}/summary"].recipe.settings)
    blocks = printed.blocks(spec, tables)
    return Result(
        **tables,
        advice=display.advice_in_words(spec, {id: plan.folder(n) for id, n in plan.nodes.items()}),
        primary=next(metric.name for metric in spec.metrics if metric.primary),
        findings=(
            *(block.sentence for block in blocks),
            *printed.notes(spec, tables, plan.results),
        ),
        figures={path.stem: path.read_bytes() for path in plan.figures},
        trained=trained,
        reruns=reruns,
        report=plan.results / "report.html" if runs.kept else None,
        _blocks=blocks,
        _runs=runs,
    )
