"""What `guiderail.run` returns."""

from base64 import b64encode
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import pandas as pd

from guiderail.io.tables import read_table
from guiderail.io.text import plain
from guiderail.pipeline.plan.nodes import Plan
from guiderail.report import display, printed
from guiderail.report.specs import SummarySpec

TABLES = (
    *("verdicts", "episodes", "summary", "guidance", "curves", "yardsticks", "diagnosis"),
    *("decisions", "overall"),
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
    reruns: dict[str, str] = field(default_factory=dict)
    _blocks: list[printed.Block] = field(default_factory=list)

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
    plan: Plan, study: str, trained: int, reruns: dict[str, str], *, kept: bool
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
        report=plan.results / "report.html" if kept else None,
        _blocks=blocks,
    )
