"""`guiderail.compare`."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.report import compared
from guiderail.stats import comparing
from guiderail.stats.readers.layout import Layout
from guiderail.stats.roles import Marked

NAME = "the table"
FLAG = re.compile(r"`--(task|condition|pool|last|repeats|arm|seed|step) (.+?)`")
LINE = re.compile(r"\bline (\d+)")


def compare(
    table: pd.DataFrame | str | Path,
    *,
    metric: str | None = None,
    baseline: str,
    lower_is_better: bool | None = None,
    task: str | Sequence[str] = (),
    condition: str | Sequence[str] = (),
    pool: str | Sequence[str] = (),
    last: str | None = None,
    repeats: Literal["mean", "last"] | None = None,
    control: str | Sequence[str] = (),
    scrambled: str | Sequence[str] = (),
    scripted: str | Sequence[str] = (),
    looks: Sequence[int] | None = None,
    margin: float | None = None,
    overall: bool = False,
    speedup: bool = False,
    threshold: float | None = None,
    figure: str | Path | None = None,
    arm: str | None = None,
    seed: str | None = None,
    step: int | Literal["last"] | None = None,
    window: int | None = None,
) -> pd.DataFrame:
    """A verdict on each arm against a baseline, from any table of results.

    The seed is the unit of evidence, so its rows are averaged first. A column that seems to split
    the rows, such as an environment's name, is refused until an argument says what it is.

    Args:
        table: A DataFrame or a CSV file, with the columns `arm`, `seed` and the metric, or with a
            column for each arm. Or W&B's export of runs or of a chart. Or a folder of
            Stable-Baselines3's or TensorBoard's logs.
        metric: The column or tag to compare on.
        baseline: The arm that the others are compared with.
        lower_is_better: Which way is a gain. By default, higher, except for guiderail's own costs,
            such as `steps_to_threshold`. A name such as `loss` or `steps` needs it said.
        task: Columns whose values are tasks, each judged alone.
        condition: Columns whose values are conditions of one task.
        pool: Columns whose rows are taken together, whatever they hold.
        last: A column such as `step`. Each seed keeps its rows where that is greatest.
        repeats: Whether rows that repeat a seed or its episode are averaged, or the last is kept.
        control: Arms that the others must beat too. With controls, the table gains the columns
            `outcome`, `luck` and `matched_by`. An arm called `blind` or `scrambled` is one.
        scrambled: The control whose seeds each had the model's answers in another order.
        scripted: Arms with right advice, which show whether advice can help at all.
        looks: Such as `[10, 15, 20]`. Each arm stops at the first that decides it.
        margin: The least gain that would matter. It allows the verdict `no_gain`.
        overall: Whether to give one verdict over all tasks, in place of those on each.
        speedup: Whether to give each arm's speed-up in place of the verdicts. It needs logs, or a
            table whose steps `last` names.
        threshold: The value that a speed-up waits for. By default it is 90% of the way from the
            curves' start to the best arm's end.
        figure: A PNG or PDF file to draw the comparison in. Its caption is saved beside it.
        arm: The column that names the arms, if it has another name.
        seed: The column that tells an arm's runs apart, if it has another name.
        step: Where logs are compared. By default their end, if all have the same.
        window: How many of a log's last points are averaged. By default, 100 where each is an
            episode, and otherwise 1.
    """
    if repeats not in (None, "mean", "last"):
        raise GuiderailError(f"`repeats` should be 'mean' or 'last', but is {repeats!r}")
    marked = Marked._make(map(_listed, (control, scrambled, scripted)))
    layout = Layout._make(
        [
            *map(_listed, (task, condition, pool)),
            last,
            repeats,
            arm,
            seed,
            step and str(step),
            window,
        ]
    )
    text = None if isinstance(table, str | Path) else _as_text(pd.DataFrame(table))
    path = Path(table if isinstance(table, str | Path) else NAME)
    try:
        given = [path], metric, str(baseline), lower_is_better, layout, text
        found = comparing.compare(*given, at_looks=looks, margin=margin, marked=marked)
        if figure:
            compared.draw(found, Path(figure))
        return found.table(overall=overall, speedup=speedup, threshold=threshold)
    except GuiderailError as error:
        raise GuiderailError(_for_python(str(error), in_memory=text is not None)) from None


def _listed(names: str | Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _as_text(table: pd.DataFrame) -> str:
    """So that it gets every check that a file gets."""
    levels = [name for name in table.index.names if name and name not in table.columns]
    return (table.reset_index(levels) if levels else table).to_csv(index=False)


def _for_python(message: str, *, in_memory: bool) -> str:
    """The reader's messages speak of a command's flags, and of a file's lines."""
    message = FLAG.sub(lambda flag: f"`{flag[1]}={shlex.split(flag[2])[0]!r}`", message)
    message = message.replace("--lower-is-better", "lower_is_better=True")
    message = message.replace("--higher-is-better", "lower_is_better=False")
    message = re.sub(
        r"`?--(task|condition|pool|last|arm|seed|step|window|metric)\b`?", r"`\1`", message
    )
    return LINE.sub(lambda line: f"row {int(line[1]) - 2}", message) if in_memory else message
