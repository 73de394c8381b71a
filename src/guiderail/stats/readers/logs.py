"""One run's logs: Stable-Baselines3's monitor files and evaluations, and TensorBoard's events."""

import json
import re
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.io.text import read_text
from guiderail.io.user_table import MAX_BYTES, is_number, read_user_table
from guiderail.stats.readers.scores import Series, curve

MONITOR, TENSORBOARD = "monitor.csv", "TensorBoard"
ABOUT = re.compile(r'^"?#\{.*', re.MULTILINE)  # a monitor's first line
SAME_STEP = 0.002  # the most seconds between two rows that a VecMonitor writes in one step


class _Episodes(NamedTuple):
    """Those of one monitor file."""

    columns: dict[str, list[float]]
    environment: str


def _episodes(path: Path) -> _Episodes | None:
    """None if no episode has ended."""
    text = read_text(path, MAX_BYTES)
    try:
        about = dict(json.loads(ABOUT.findall(text)[0][1:]))
    except (IndexError, TypeError, ValueError):  # a spreadsheet may have saved it
        about = {}
    text = ABOUT.sub("", text)
    if not re.search(r"^\W*\d", text, re.MULTILINE):
        return None
    first = text.split()[0].split(",")
    if len(first) >= 3 and is_number(first[0]):  # `override_existing=False` writes no header
        text = ",".join(["r", "l", "t", *[""] * (len(first) - 3)]) + "\n" + text
    table = read_user_table(path, ["r", "l", "t"], text=text)
    names = {"r", "l", "t", *filter(table.is_numeric, table.headings)}
    columns = {name: table.numbers(name) for name in names}
    # A resumed job appends its episodes, and its clock starts again at 0.
    waits = np.diff(columns["t"], prepend=0)
    elapsed = np.where(waits < 0, columns["t"], waits).cumsum()
    columns["t"] = list(about.get("t_start", 0) + elapsed)
    return _Episodes(columns, str(about.get("env_id")))


def _copies(episodes: _Episodes) -> int:
    """About how many copies of the environment wrote to one file, as under a VecMonitor.

    They start together, so their first episodes end in the order of their lengths.
    """
    lengths, waits = np.array(episodes.columns["l"]), np.diff(episodes.columns["t"])
    together = waits <= min(SAME_STEP, waits.sum() / len(lengths) / 10)
    tied = (np.diff(lengths) == 0) & (together | (lengths[1:] < lengths.max()))
    return 1 + int(np.cumprod((np.diff(lengths) > 0) | tied).sum())


def _monitor(files: Sequence[Path]) -> dict[str, Series]:
    """Each copy of the environment may have a file. Episodes go in the order of their ends."""
    logs = [episodes for path in files if (episodes := _episodes(path))]
    if not logs:
        return {}
    columns = {
        name: np.concatenate([log.columns[name] for log in logs])
        for name in sorted(logs[0].columns, reverse=True)
        if all(name in log.columns for log in logs)
    }
    order = np.argsort(columns.pop("t"), kind="stable")
    # Each copy's last episode is unfinished, and so not logged. For some, it is the only one.
    copies = len(files) if len(files) > 1 else _copies(logs[0])
    unlogged = (len(files) - len(logs)) * max(sum(log.columns["l"]) for log in logs)
    slack = copies * columns["l"].max() + unlogged
    environment = "+".join(sorted({log.environment for log in logs} - {"", "None"}))
    steps = columns["l"][order].cumsum()
    return {
        name: Series(steps, cells[order], slack, environment) for name, cells in columns.items()
    }


def _evaluations(files: Sequence[Path]) -> dict[str, Series]:
    (path,) = files
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_BYTES:
                raise GuiderailError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
        with np.load(path, allow_pickle=False) as arrays:
            steps = arrays["timesteps"].astype(float).ravel()
            return {
                name: Series(steps, arrays[name].astype(float).reshape(len(steps), -1).mean(axis=1))
                for name in arrays
                if name != "timesteps"
            }
    except (zipfile.BadZipFile, KeyError, ValueError, MemoryError):
        raise GuiderailError(
            f"{path}: is damaged, or not from Stable-Baselines3's EvalCallback"
        ) from None


def _events(files: Sequence[Path]) -> dict[str, Series]:
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
    from tensorboard.util.tensor_util import make_ndarray

    points = defaultdict(list)
    for event in (event for path in files for event in LegacyEventFileLoader(str(path)).Load()):
        for value in event.summary.value:
            if value.HasField("simple_value"):
                points[value.tag].append((event.wall_time, event.step, value.simple_value))
            elif value.HasField("tensor"):
                number = make_ndarray(value.tensor)
                scalar = not number.ndim and number.dtype.kind in "fiub"
                if scalar and not value.tag.startswith("_hparams_"):
                    points[value.tag].append((event.wall_time, event.step, float(number)))
    in_order = {tag: sorted(rows, key=lambda row: row[0]) for tag, rows in points.items()}
    return {tag: curve(row[1:] for row in rows) for tag, rows in in_order.items()}


class Kind(NamedTuple):
    pattern: str
    read: Callable[[Sequence[Path]], dict[str, Series]]
    usual: tuple[str, ...]  # the metrics that are a return


KINDS = {
    MONITOR: Kind(f"*{MONITOR}", _monitor, ("r",)),
    "evaluations.npz": Kind("evaluations.npz", _evaluations, ("results",)),
    TENSORBOARD: Kind(
        "*tfevents*", _events, ("rollout/ep_rew_mean", "eval/mean_reward", "charts/episodic_return")
    ),
}
