"""Finding the columns of a table of results that split its rows, and so must not be ignored.

Values alone cannot tell a task from an outcome, or a step from an episode, so names count too.
"""

import logging
import re
import shlex
from pathlib import Path

import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.io.user_table import LABEL_ENDING, YES_OR_NO, is_number, resembles
from guiderail.stats.verdicts import Setting

SETTING = list(Setting._fields)
RUN = [*SETTING, "arm", "seed"]
SHOWN = 3  # values, in a message

EPISODE = re.compile(r"((eval|evaluation|test|val)_?)?(episode|ep|game|trial|rollout)")
SUMMARY = re.compile(r"(^|_)(max|min|best|first|final|last|mean|avg|total|n|num|per)_")
# The rest are matched with the last word of a name, less an ending such as `_id`.
TASK = re.compile(
    r"(env|environment|task|game|level|map|scenario|dataset|benchmark|suite|domain|problem"
    r"|difficulty|split|phase|condition|backend|simulator|study)s?"
)
PROGRESS = re.compile(r"(time)?step|epoch|iter|iteration|update|checkpoint|ckpt|run|attempt")
COUNT = re.compile(r"((time)?step|frame|epoch|iteration|update|episode|sample)s")
MEASURE = re.compile(r"(length|len|reward|return|score|loss|success|cost|accuracy|win)s?|won")
CLOCK = re.compile(r"(wall|run|clock)?time(stamp)?|elapsed|duration|second|minute|hour")
# These are searched for in a whole name.
HYPERPARAMETER = re.compile(
    r"(^|[_.])(lr|learning_rate|step_size|gamma|discount|lambda|lam|alpha|beta|tau|eps|epsilon"
    r"|temperature|coef|coeff|coefficient|weight|decay|momentum|dropout|clip_range|batch_size"
    r"|batch|buffer_size|hidden(_size|_dim)?|layers|(n|num)_(envs|epochs|minibatches)|budget)\d?$"
)
CHOICE = re.compile(r"(^|[_.])(optimi[sz]er|activation|net_arch|architecture|prompt|variant)$")
OUTCOME = re.compile(
    r"/|(^|_)(max|min|best|final|last|mean|avg|std|rate|solved|done|crashed|failed|reached"
    r"|truncated|terminated|completed|finished|converged)($|_)"
)
BOOKKEEPING = re.compile(
    r"host|node|machine|gpu|device|date|day|time|timestamp|commit|user|author|by|status|state"
    r"|runtime|job|worker|rank"
)

log = logging.getLogger(__name__)


def _word(name: str) -> str:
    return str(["", *re.findall(r"[^\W\d_]+", LABEL_ENDING.sub("", name))][-1])


def counts_time(name: str) -> bool:
    word = _word(name)
    return any(kind.fullmatch(word) for kind in (PROGRESS, COUNT, EPISODE))


def is_clock(name: str) -> bool:
    """As `wall_time` and `Relative Time (Process)` are."""
    words = re.findall(r"[a-z]+", name.rpartition("/")[2])
    return any(CLOCK.fullmatch(word.removesuffix("s")) for word in words) and not counts_time(name)


def sorts_rows(name: str) -> bool:
    """By its name alone: it says which task or step a row is of."""
    return counts_time(name) or bool(TASK.fullmatch(_word(name)))


def _is_text(cells: "pd.Series[str]") -> bool:
    values = {cell.casefold() for cell in cells.unique()} - {"", "na", "n/a", "nan", "none", "-"}
    return not all(is_number(value) or value in YES_OR_NO for value in values)


def _whole(cells: "pd.Series[str]") -> "pd.Series[float] | None":
    numbers = cells.str.extract(r"^(\d+)(?:[.,]0+)?$")[0].astype(float)
    return None if numbers.isna().any() else numbers


def episode_counters(others: pd.DataFrame) -> list[str]:
    """Not a column that counts in strides, as the episodes of a learning curve do."""

    def counts(name: str) -> bool:
        if (numbers := _whole(others[name].drop_duplicates())) is None:
            return _word(name) == "episode"
        return not numbers.drop_duplicates().sort_values().diff().min() > 1

    return [n for n in others.columns if EPISODE.fullmatch(LABEL_ENDING.sub("", n)) and counts(n)]


def check(path: Path, rows: pd.DataFrame, others: pd.DataFrame, numbered: bool) -> None:
    """`numbered` says that some column counts the episodes."""
    settings = rows.groupby(SETTING).ngroup()
    arms = rows.groupby([*SETTING, "arm"]).ngroup()
    runs = rows.groupby(RUN).ngroup()
    for name in others.columns:
        cells = others[name]
        if cells.groupby(settings).nunique().max() == 1:
            continue
        if cells.groupby(runs).nunique().max() > 1:
            splits = _splits_seeds(name, cells, arms, runs, numbered)
        elif _is_swept(name, cells[~runs.duplicated()], arms):
            splits = True
        elif splits := _groups_seeds(name, cells[~runs.duplicated()], arms):
            shares = cells.groupby([settings, arms]).value_counts(normalize=True)
            splits = bool(
                (shares.unstack(fill_value=0).groupby(level=0).nunique() > 1).any(axis=None)
            )
            if not splits and not _names_tasks(name, cells):
                log.warning(plain(f"seeds are pooled across the column '{name}'"))
        if splits or _names_tasks(name, cells):
            raise GuiderailError(f"{path}: {_advice(name, cells)}")


def _names_tasks(name: str, cells: "pd.Series[str]") -> bool:
    near = any(resembles(name, known) for known in (*SETTING, "environment"))
    if SUMMARY.search(name) or not (near or TASK.fullmatch(_word(name))):
        return False
    return _is_text(cells) or (_whole(cells) is not None and not name.endswith("s"))  # or a count


def _splits_seeds(
    name: str,
    cells: "pd.Series[str]",
    arms: "pd.Series[int]",
    runs: "pd.Series[int]",
    numbered: bool,
) -> bool:
    """For a column that varies within a seed. Unlike an outcome, a plan is the same for each."""
    word = _word(name)
    progress = PROGRESS.fullmatch(word) and not SUMMARY.search(name)
    if progress and not numbered:
        return True
    could_count = progress or (COUNT.fullmatch(word) and not numbered)
    numbers = _whole(cells) if could_count else None
    if numbers is not None and numbers.groupby(runs).is_monotonic_increasing.all():
        return True
    if not _is_text(cells) and (numbered or MEASURE.fullmatch(word)):
        return False
    plans = cells.groupby([arms, runs]).agg(lambda values: "\0".join(sorted(values)))
    return any(
        len(of_arm) > 1 and of_arm.nunique() == 1 and len(set(of_arm.iloc[0].split("\0"))) > 1
        for _, of_arm in plans.groupby(level=0)
    )


def _is_swept(name: str, cells: "pd.Series[str]", arms: "pd.Series[int]") -> bool:
    """For a column with one cell a seed: whether an arm was run at several values of a setting.

    Unlike an outcome's, each of a setting's few values is shared by several seeds.
    """
    numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")  # 0.001 is 1e-3
    values = numbers.astype(str).where(numbers.notna(), cells)[cells != ""]
    counts = [of_arm.value_counts() for _, of_arm in values.groupby(arms) if of_arm.nunique() > 1]
    word = _word(name)
    if not counts or "/" in name:  # as `train/learning_rate`, which was logged and not set
        return False
    if HYPERPARAMETER.search(name) or CHOICE.search(name):
        return True
    if OUTCOME.search(name) or MEASURE.fullmatch(word) or BOOKKEEPING.fullmatch(word):
        return False
    even = all(count.min() == count.max() > 1 for count in counts)
    yes_or_no = values.str.casefold().isin(["0", "1", "0.0", "1.0", *YES_OR_NO]).all()
    shared = not yes_or_no and all(count.min() > 2 for count in counts)
    return not _is_text(cells) and (even or shared)


def _groups_seeds(name: str, cells: "pd.Series[str]", arms: "pd.Series[int]") -> bool:
    """For a column with one cell a seed: whether it sorts an arm's seeds under a few labels."""
    if BOOKKEEPING.fullmatch(_word(name)) or not _is_text(cells) or (cells == "").any():
        return False
    return bool(cells.value_counts().min() > 1 and cells.groupby(arms).nunique().max() > 1)


def _advice(name: str, cells: "pd.Series[str]") -> str:
    values = [value[:40] for value in cells.unique() if value]
    shown = ", ".join(values[:SHOWN]) + (", ..." if len(values) > SHOWN else "")
    column = shlex.quote(name)
    numeric = all(map(is_number, values))
    last = f"`--last {column}` to keep each seed's greatest, " if numeric else ""
    return (
        f"the column '{name}' ({shown}) splits the rows, which would be averaged together. "
        f"Add `--task {column}` or `--condition {column}` for a verdict on each value, "
        f"{last}or `--pool {column}` to take them together"
    )
