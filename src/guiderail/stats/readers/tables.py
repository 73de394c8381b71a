"""CSV files: with a column `arm`, with a column for each arm, or W&B's export of runs."""

import logging
import re
import shlex
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.io.user_table import (
    MissingColumnError,
    UserTable,
    heading_of,
    read_user_table,
)
from guiderail.stats.readers import other_columns
from guiderail.stats.readers.layout import STATISTICS, Layout
from guiderail.stats.readers.names import stem_of

SCORE = "score"  # the metric of a wide table, which has no name of its own
RUN = re.compile(r"(seed|run|trial|rep|repeat|replicate|repetition|index|id|no|nr|#)([\W_].*)?")
UNNAMED = re.compile(r"column_\d+|unnamed:?_\d+")
DERIVED = re.compile(r"(.*_)?(diff|difference|delta|gain|gap|ratio|var|variance|stderr|se|ci)")
STEPS = ("global_step", "time/total_timesteps", "_step")  # of an export, the most telling first

log = logging.getLogger(__name__)


def read_table(
    path: Path, metric: str | None, baseline: str, layout: Layout, text: str
) -> tuple[UserTable, str]:
    """With `arm`, `seed` and a column for the metric, whose name comes second."""

    def with_columns(*columns: str) -> UserTable:
        return read_user_table(path, [*columns, *layout.columns], text=text)

    usual = layout.arm or "arm", layout.seed or "seed"
    try:
        table = with_columns(*usual, *filter(None, [metric]))
    except MissingColumnError as missing:
        if _is_wide(path, text, usual[0], baseline):
            return _from_wide(with_columns(baseline), baseline, layout), SCORE
        try:
            table = with_columns(*filter(None, [metric or "name", layout.arm, layout.seed]))
        except MissingColumnError:
            wide = f"; nor is it a wide table, with a column {baseline!r}"
            raise GuiderailError(f"{missing}{'' if metric else wide}") from None
        if not _is_export(table) and not (metric and _holding(table, baseline)):
            raise
    if not metric:
        numeric = ", ".join(name for name in table.headings if table.is_numeric(name))
        raise GuiderailError(f"{path}: name the column to compare on with `--metric`: {numeric}")
    if _is_export(table):
        _require_finished(table, layout)
        _require_equal_lengths(table, metric, layout)
    return _with_arm_and_seed(table, baseline, layout), metric


def _is_wide(path: Path, text: str, arm: str, baseline: str) -> bool:
    """The baseline heads a column of numbers. In other tables it is a cell among names."""
    try:
        return not read_user_table(path, [arm], text=text)
    except MissingColumnError:
        pass
    try:
        return read_user_table(path, [baseline], text=text).is_numeric(baseline)
    except MissingColumnError:
        return False
    except GuiderailError:
        # Reading it as wide names the fault, unless the baseline is in many rows.
        return text.casefold().count(baseline.casefold()) == 1


def _is_export(table: UserTable) -> bool:
    return "name" in table and "state" in table and ("created" in table or "runtime" in table)


def _require_finished(table: UserTable, layout: Layout) -> None:
    if "state" not in map(heading_of, layout.columns):
        for row, state in enumerate(table.texts("state")):
            if state.casefold() != "finished":
                raise table.fault(
                    row,
                    f"the run {table.texts('name')[row]!r} is {state!r}, so its score is from "
                    "part of a run. Run it again, or add `--pool State` to count it as it is",
                )


def _require_equal_lengths(table: UserTable, metric: str, layout: Layout) -> None:
    """An export has each run's last values, wherever it ended."""
    name = next((name for name in STEPS if name in table), None)
    if not name or name in map(heading_of, [metric, *layout.columns]):
        return
    tasks = [table.texts(column) for column in (*layout.task, *layout.condition)]
    ends = defaultdict(list)
    for step, *task in zip(table.optional_numbers(name), *tasks, strict=True):
        if step is not None:
            ends[*task,].append(step)
    for steps in (steps for steps in ends.values() if min(steps) < 0.9 * max(steps)):
        found = f"'{name}' goes from {min(steps):g} to {max(steps):g}"
        if name != "_step":  # which may only count the calls that logged
            raise GuiderailError(
                f"{table.path}: the runs end at different steps: {found}. Add `--task COLUMN` if "
                f"they are of several tasks, or `--pool {name}` to count each as it is"
            )
        log.warning("the runs may end at different steps: %s", found)


def _holding(table: UserTable, baseline: str) -> dict[str, list[str]]:
    """Each column that could name the arms, with the arm of each row."""
    wanted, columns = baseline.casefold(), table.other_columns([])
    whole = {name: cells for name, cells in columns.items() if wanted in map(str.casefold, cells)}
    stems = [stem_of(cell) for cell in columns.get("name", ())]
    return whole or ({"name": stems} if wanted in map(str.casefold, stems) else {})


def _with_arm_and_seed(table: UserTable, baseline: str, layout: Layout) -> UserTable:
    arm = heading_of(layout.arm or "arm")
    found = _holding(table, baseline)
    if arm in table:
        arms = found.get(arm) or table.texts(arm)
    elif len({tuple(cells) for cells in found.values()}) == 1:
        arm, arms = next(iter(found.items()))
    else:
        where = f"is in {' and '.join(map(repr, found))}" if found else "is in no column"
        example = shlex.quote(next(iter(found), "Group"))
        raise GuiderailError(
            f"{table.path}: the baseline {baseline!r} {where}; say which names the arms, as in "
            f"`--arm {example}`"
        )
    seed = heading_of(layout.seed or "seed")
    seeds = [seed] if seed in table else [h for h in table.headings if re.search(r"[./]seed$", h)]
    if len(seeds) != 1:
        example = shlex.quote(next(iter(seeds), "Name" if "name" in table else "run"))
        raise GuiderailError(
            f"{table.path}: has no column 'seed'; say which tells an arm's runs apart, as in "
            f"`--seed {example}`. They must differ in nothing but their seed"
        )
    if (arm, seeds[0]) == ("arm", "seed"):
        return table
    others = table.other_columns(["arm", "seed", arm, seeds[0]])
    kept = {
        name: table.texts(name)
        for name in table.headings
        if name in others or name in map(heading_of, layout.columns)
    }
    columns = kept | {"arm": arms, "seed": table.texts(seeds[0])}
    return replace(
        table, headings=list(columns), rows=[*map(list, zip(*columns.values(), strict=True))]
    )


def _from_wide(table: UserTable, baseline: str, layout: Layout) -> UserTable:
    """Every column of numbers is an arm, unless its name says that it is something else."""
    named = {heading_of(baseline): False} | dict.fromkeys(map(heading_of, layout.columns), True)
    runs = (
        [heading_of(layout.seed)]
        if layout.seed
        else [h for h in table.headings if h not in named and RUN.fullmatch(h)]
    )
    runs = ["seed"] if "seed" in runs else runs
    others, arms = table.other_columns(runs), []
    for name in [name for name in others if UNNAMED.fullmatch(name)]:  # such as pandas' index
        runs = runs or [name]
        del others[name]
    if len(runs) > 1 or (runs and runs[0] not in table):
        raise GuiderailError(
            f"{table.path}: say which column is the seed, as in `--seed {runs[0]}`"
        )
    for name in list(others):
        plans = other_columns.sorts_rows(name) or RUN.fullmatch(name) or _is_plan(table, name)
        if not named.get(name, plans or not table.is_numeric(name)):
            _require_an_arm(table, name, baseline)
            arms.append(name)
            del others[name]
    if not runs or UNNAMED.fullmatch(runs[0]):
        _require_rows_are_seeds(table, arms, others)
    seeds = table.filled(runs[0]) if runs else [str(line) for line in table.lines]
    titles = dict(zip(table.headings, table.titles, strict=True))
    rows, lines = [], []
    for arm in arms:
        for at, cell in enumerate(table.texts(arm)):
            if cell:  # one arm may have fewer seeds
                rows.append([titles[arm], seeds[at], cell, *(c[at] for c in others.values())])
                lines.append(table.lines[at])
    return replace(table, headings=["arm", "seed", SCORE, *others], rows=rows, lines=lines)


def _is_plan(table: UserTable, name: str) -> bool:
    """A clock or a setting. An arm may have such a name too, as `high_lr`, so its cells decide."""
    cells = table.texts(name)
    repeats = set(cells) - {"0", "1"} and min(map(cells.count, set(cells))) > 1
    if other_columns.HYPERPARAMETER.search(name):
        return bool(repeats) or name in ("lr", "learning_rate")
    return other_columns.is_clock(name) and _rises(table, name)


def _rises(table: UserTable, name: str) -> bool:
    cells = pd.Series(table.texts(name))
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
    return bool(numbers.is_monotonic_increasing and numbers.is_unique)


def _require_an_arm(table: UserTable, name: str, baseline: str) -> None:
    cells = table.texts(name)
    counts = len(cells) > 3 and cells in ([str(n + at) for n in range(len(cells))] for at in (0, 1))
    derived = name.rpartition("_")[2] in STATISTICS or DERIVED.fullmatch(name)
    if name != heading_of(baseline) and (derived or (counts and name == table.headings[0])):
        column = shlex.quote(name)
        raise GuiderailError(
            f"{table.path}: the column '{name}' looks like no arm. Add `--seed {column}` if it "
            f"numbers the runs, or `--pool {column}` to leave it out; if it is an arm, rename it"
        )


def _require_rows_are_seeds(
    table: UserTable, arms: list[str], others: dict[str, list[str]]
) -> None:
    for name in others:
        ticks = other_columns.is_clock(name) and _rises(table, name)
        if ticks or other_columns.counts_time(name):
            raise GuiderailError(
                f"{table.path}: its rows go by '{name}', and not by seed. A verdict needs several "
                "runs of each arm: add a column 'seed' that says which run a row is of"
            )
    columns = [[n for n in table.optional_numbers(arm) if n is not None] for arm in arms]
    if all(
        len(c) > 3 and len(set(c)) > 2 and np.isclose(c[-1], np.mean(c[:-1]), 1e-3) for c in columns
    ):
        raise table.fault(
            -1, "holds the means of the rows above; delete it, or add a column 'seed'"
        )
