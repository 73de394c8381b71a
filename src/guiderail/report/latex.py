"""Summaries and verdicts as LaTeX tables, for a document that loads `booktabs`."""

import pandas as pd

from guiderail.report.display import for_readers, summary_view, verdicts_view
from guiderail.report.specs import SummarySpec


def _tabular(view: pd.DataFrame) -> str:
    styler = (
        view.style.hide(axis="index").format(escape="latex").format_index(escape="latex", axis=1)
    )
    return styler.to_latex(hrules=True, column_format="l" * len(view.columns))


def summary_latex(spec: SummarySpec, summary: pd.DataFrame) -> str:
    view = for_readers(summary_view(summary), spec)
    return "% Means over seeds, with 95% intervals.\n" + _tabular(view)


def verdicts_latex(spec: SummarySpec, verdicts: pd.DataFrame) -> str:
    view = for_readers(verdicts_view(verdicts), spec)
    heading = "% Arm minus baseline. Primary intervals are at their own level, others at 95%.\n"
    return heading + _tabular(view)
