"""Summaries and verdicts as LaTeX tables, for a document that loads `booktabs`."""

import pandas as pd

from guiderail.report.display import summary_view, verdicts_view


def _tabular(view: pd.DataFrame) -> str:
    styler = (
        view.style.hide(axis="index").format(escape="latex").format_index(escape="latex", axis=1)
    )
    return styler.to_latex(hrules=True, column_format="l" * len(view.columns))


def summary_latex(summary: pd.DataFrame) -> str:
    return "% Means over seeds, with 95% intervals.\n" + _tabular(summary_view(summary))


def verdicts_latex(verdicts: pd.DataFrame) -> str:
    return "% Arm less baseline, with 95% intervals.\n" + _tabular(verdicts_view(verdicts))
