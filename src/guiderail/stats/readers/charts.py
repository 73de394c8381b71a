"""The CSV that a W&B chart exports: a row a step, and a column `RUN - METRIC` a run."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.user_table import UserTable, read_user_table
from guiderail.stats.readers import other_columns
from guiderail.stats.readers.layout import Layout
from guiderail.stats.readers.scores import Scored, Series, curve, holds_episodes, score_table

BAND = ("__MIN", "__MAX")
OF_RUN = " - "  # between a run's name and its metric's
PLAIN_HEADING = re.compile(r'(?:^|[,;\t|]) *"?((?:(?! - )[^",;\t|])+)"? *(?=$|[,;\t|])')


def as_chart(path: Path, text: str) -> UserTable | None:
    """The table, if it is a chart's export. Its `titles` are the axis, then runs."""
    header = next((line for line in text[:100_000].splitlines() if line.count(OF_RUN) > 1), "")
    plain = [heading.strip() for heading in PLAIN_HEADING.findall(header)]
    axes = [h for h in plain if h.lower().endswith("step") or other_columns.is_clock(h.lower())]
    if not plain or not (BAND[0] in header or axes == plain):
        return None
    table = read_user_table(path, [axis := (axes or plain)[0]], text=text)
    return replace(table, titles=[axis, *(title for title in table.titles if OF_RUN in title)])


def read_chart(
    chart: UserTable, metric: str | None, baseline: str, layout: Layout
) -> tuple[Scored, str]:
    """The metric's name comes second."""
    where, (axis, *titles) = f"{chart.path} (a W&B chart's export)", chart.titles
    if other_columns.is_clock(axis.casefold()) and layout.step != "last":
        raise GuiderailError(
            f"{where}: its rows go by '{axis}', which does not say how long each run trained. "
            "Export it with steps on the x axis, or add `--step last` to compare each run's end"
        )
    columns = defaultdict[str, dict[str, str]](dict)  # by the metric, and then the run
    for title in titles:
        run, _, name = title.rpartition(OF_RUN)
        if not title.endswith(BAND) and name != "_step":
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
    scored = score_table(
        Path(where), series, baseline, layout, source=f"'{metric}'", episodes=episodes
    )
    return scored, metric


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
