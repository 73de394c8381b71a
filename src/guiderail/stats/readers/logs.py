"""One run's logs: Stable-Baselines3's monitor files and evaluations, and TensorBoard's events."""

import json
import zipfile
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from guiderail.errors import GuiderailError
from guiderail.io.text import read_text
from guiderail.io.user_table import MAX_BYTES, read_user_table

MONITOR = "monitor.csv"


class Series(NamedTuple):
    """A metric as it was logged, in order."""

    steps: NDArray[np.float64]
    values: NDArray[np.float64]
    slack: float = 0  # how far short of its run's end the last step can be
    environment: str = ""


def _monitor(files: Sequence[Path]) -> dict[str, Series]:
    """Each copy of the environment has a file. Their episodes go in the order of their ends."""
    columns, environments = defaultdict[str, list[float]](list), set[str]()
    for path in files:
        text = read_text(path, MAX_BYTES)
        first, _, _ = text.lstrip().partition("\n")
        try:
            about = dict(json.loads(first[1:]))
        except (TypeError, ValueError):  # a spreadsheet may have saved it
            about = {}
        table = read_user_table(path, ["r", "l", "t"], text=text)
        environments.add(str(about.get("env_id") or ""))
        for name in {"r", "l", "t", *filter(table.is_numeric, table.headings)}:
            start = about.get("t_start", 0) if name == "t" else 0
            columns[name] += [start + number for number in table.numbers(name)]
    order = np.argsort(columns.pop("t"), kind="stable")
    lengths = np.array(columns["l"])[order]
    about_all = lengths.max() * len(files), "+".join(sorted(environments - {"", "None"}))
    return {
        name: Series(lengths.cumsum(), np.array(columns[name])[order], *about_all)
        for name in sorted(columns, reverse=True)
        if len(columns[name]) == len(order)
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
                if not number.ndim and number.dtype.kind in "fiub":
                    points[value.tag].append((event.wall_time, event.step, float(number)))
    in_order = {tag: sorted(rows, key=lambda row: row[0]) for tag, rows in points.items()}
    return {tag: Series(*np.array(rows, float).T[1:]) for tag, rows in in_order.items()}


class Kind(NamedTuple):
    pattern: str
    read: Callable[[Sequence[Path]], dict[str, Series]]
    usual: str | None  # the metric that is its return


KINDS = {
    MONITOR: Kind(f"*{MONITOR}", _monitor, "r"),
    "evaluations.npz": Kind("evaluations.npz", _evaluations, "results"),
    "TensorBoard": Kind("*tfevents*", _events, None),
}
