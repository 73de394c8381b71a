"""The CSV that a W&B chart exports: a row a step, and a column `RUN - METRIC` a run."""

import re
from collections import defaultdict
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.user_table import UserTable, read_user_table
from guiderail.stats import other_columns
from guiderail.stats.layout import Layout
from guiderail.stats.readers.scores import Series, curve, holds_episodes, score_table

BAND = ("__MIN", "__MAX")
# The heading of the x axis, and then that of a run.
HEADER = re.compile(r'^"?([^",;\t|\n]+)"?[,;\t|] *"?[^\n]+ - [^\n]+', re.MULTILINE)


def as_chart(path: Path, text: str) -> UserTable | None:
    """The table, if it has the columns of a chart's export."""
    for header in HEADER.finditer(text[:100_000]):
        axis = header[1].strip()
        if BAND[0] in header[0] or other_columns.is_axis(axis.casefold()):
            table = read_user_table(path, [axis], text=text)
            return table if all(" - " in title for title in table.titles[1:] if title) else None
    return None


def read_chart(
    chart: UserTable, metric: str | None, baseline: str, layout: Layout
) -> tuple[UserTable, str]:
    """With `task`, `arm`, `seed` and `value`. The metric's name comes second."""
    where, (axis, *titles) = f"{chart.path} (a W&B chart's export)", chart.titles
    if other_columns.is_clock(axis.casefold()) and layout.step != "last":
        raise GuiderailError(
            f"{where}: its rows go by '{axis}', which does not say how long each run trained. "
            "Export it with steps on the x axis, or add `--step last` to compare each run's end"
        )
    columns = defaultdict[str, dict[str, str]](dict)  # by the metric, and then the run
    for title in titles:
        run, _, name = title.rpartition(" - ")
        if title and not title.endswith(BAND) and name != "_step":
            columns[name][run] = title
    fitting = [name for name in columns if not metric or name.casefold() == metric.casefold()]
    if len(fitting) != 1:
        raise GuiderailError(f"{where}: choose with `--metric`: it has {', '.join(columns)}")
    (metric,) = fitting
    series = {
        tuple(run.split("/")): _series(where, chart, run, title)
        for run, title in columns[metric].items()
    }
    episodes = holds_episodes(metric, series.values())
    table = score_table(
        Path(where), series, baseline, layout, source=f"'{metric}'", episodes=episodes
    )
    return table, metric


def _series(where: str, chart: UserTable, run: str, title: str) -> Series:
    band = [chart.texts(title + end) for end in BAND if title + end in chart]
    if ": " in run and any(edge != chart.texts(title) for edge in band):
        raise GuiderailError(
            f"{where}: '{run}' is the mean of a group, and a verdict needs each run. "
            "Turn the chart's grouping off, and export it again"
        )
    cells = chart.optional_numbers(title)
    steps = chart.numbers(chart.titles[0]) if _has_steps(chart) else range(len(cells))
    points = [(step, cell) for step, cell in zip(steps, cells, strict=True) if cell is not None]
    if not points:
        raise GuiderailError(f"{where}: the column '{title}' is empty")
    return curve(sorted(points, key=lambda point: point[0]))


def _has_steps(chart: UserTable) -> bool:
    """A wall time is written as a date."""
    return chart.is_numeric(chart.titles[0])
