"""What `guiderail.run` returns."""

from base64 import b64encode
from dataclasses import dataclass
from html import escape
from pathlib import Path

import pandas as pd

from guiderail.io.tables import read_table
from guiderail.io.text import plain
from guiderail.pipeline.plan import Plan
from guiderail.report import display, findings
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
        findings: The verdict and the diagnosis in plain sentences, with the answer first.
        figures: Each figure as a PNG, by name.
        trained: How many runs this call trained. The others were finished before.
        report: The page with all of it, if the call had a `folder`.
        decisions: The outcome of each model arm on each task, with the seeds that it took or needs.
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

    def __repr__(self) -> str:
        table = self._primary().to_string(index=False) if len(self.verdicts) else ""
        return plain("\n".join([*self.findings, "", table]).strip())

    def _repr_html_(self) -> str:
        answer, *details = map(escape, self.findings)
        pictures = (
            f'<img alt="{escape(name)}" style="max-width: 100%; width: 520px" '
            f'src="data:image/png;base64,{b64encode(png).decode()}">'
            for name, png in self.figures.items()
        )
        paragraphs = (f"<p>{line}</p>" for line in details)
        parts = f"<h3>{answer}</h3>", *paragraphs, self._primary().to_html(index=False), *pictures
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'  # `$` is money

    def _primary(self) -> pd.DataFrame:
        view = display.verdicts_view(self.verdicts[self.verdicts["metric"] == self.primary])
        return view.drop(columns=["metric", "test"])


def read_result(plan: Plan, study: str, trained: int, *, kept: bool) -> Result:
    tables = {name: read_table(plan.results / study / f"{name}.csv") for name in TABLES}
    spec = SummarySpec.model_validate(plan.nodes[f"{study}/summary"].recipe.settings)
    lines = []
    for answer, details in findings.headlines(spec, tables, plan.results).items():
        lines.append(f"{answer} on {', '.join(details)}." if any(details) else f"{answer}.")
        lines += [f"{where}: {text}" if where else text for where, text in details.items()]
    return Result(
        **tables,
        advice=display.advice_in_words(spec, {id: plan.folder(n) for id, n in plan.nodes.items()}),
        primary=next(metric.name for metric in spec.metrics if metric.primary),
        findings=(
            *lines,
            *findings.diagnosis(tables),
            *findings.remarks(spec, tables, plan.results),
        ),
        figures={path.stem: path.read_bytes() for path in plan.figures},
        trained=trained,
        report=plan.results / "report.html" if kept else None,
    )
