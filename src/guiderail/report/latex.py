"""A study's means and comparisons as LaTeX tables, for a document that loads `booktabs`."""

from collections.abc import Iterable

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from guiderail.report.display import for_readers, summary_view, verdicts_view
from guiderail.report.specs import SummarySpec


def summary_latex(spec: SummarySpec, summary: pd.DataFrame) -> str:
    view = for_readers(summary_view(_chosen(spec, summary)), spec)
    return "% Means over seeds, with 95% intervals.\n" + _tabular(view)


def verdicts_latex(spec: SummarySpec, verdicts: pd.DataFrame) -> str:
    view = verdicts_view(_chosen(spec, verdicts))
    same = [column for column in ("metric", "test", "role") if view[column].nunique() == 1]
    heading = "% Arm minus baseline. Primary intervals are at their own level, others at 95%.\n"
    return heading + _tabular(for_readers(view.drop(columns=same), spec))


def _chosen(spec: SummarySpec, table: pd.DataFrame) -> pd.DataFrame:
    """The rows that the study's key `latex` asks for."""
    metrics = spec.latex.metrics or [metric.name for metric in spec.metrics if metric.primary]
    arms = table[table.columns.intersection(["arm", "baseline"])]
    return table[
        table["metric"].isin(metrics)
        & (arms.isin(spec.latex.arms).all(axis=1) | (not spec.latex.arms))
    ]


def _tabular(view: pd.DataFrame) -> str:
    lines = [
        rf"\begin{{tabular}}{{{'l' * len(view.columns)}}}",
        *(r"\toprule", _row(view.columns), r"\midrule"),
        *map(_row, view.to_numpy()),
        *(r"\bottomrule", r"\end{tabular}"),
    ]
    return "\n".join(lines) + "\n"


def _row(cells: Iterable[object]) -> str:
    """It opens with an empty group, or a `[` or `*` would belong to the end of the row before."""
    texts = (" ".join(str(cell).split()) for cell in cells)
    escaped = (
        unicode_to_latex(text, unknown_char_policy="unihex", unknown_char_warning=False)
        for text in texts
    )
    return "{}" + " & ".join(escaped).replace("|", r"\textbar{}") + r" \\"
