"""The folder of one train or test run, as HIVEX lays it out."""

import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, write_atomic, yaml_text
from guiderail.io.user_table import read_user_table
from guiderail.studies.wildfire.settings import ENVIRONMENT, TAGS, USUAL_PLANES, Phase, Scenario

FORMAT = 1
BEHAVIOUR, SCALARS = "Agent", "scalars.csv"
STATUS = "run_logs/status.json"  # ML-Agents names its own otherwise
EVENTS = "events.out.tfevents.0.guiderail"  # with no time or host, so that its bytes repeat
TEST_RUN = re.compile(r"(.+?)(?:_(?:difficulty|pattern)_(\d+))?_task_(\d+)_run_id_(\d+)_test")

Scalars = Mapping[str, list[float]]  # by tag


class TestRun(NamedTuple):
    environment: str
    task: int
    level: int | None
    id: int
    folder: Path


def run_name(level: int, task: int, run: int, phase: Phase, planes: int = USUAL_PLANES) -> str:
    count = f"_agent_count_{planes}" * (planes != USUAL_PLANES)
    return f"{ENVIRONMENT}_difficulty_{level}_task_{task}{count}_run_id_{run}_{phase}"


def run_folder(tree: Path, scenario: Scenario, run: int, phase: Phase) -> Path:
    name = run_name(scenario.level, scenario.task, run, phase, scenario.planes)
    return tree / "results" / ENVIRONMENT / phase / name


def write_run(
    folder: Path, configuration: dict[str, Any], points: pd.DataFrame, weights: Path
) -> None:
    """`points` has `step` and our metrics. Events hold float32, so the CSV file has the same."""
    rows = [
        (int(point["step"]), tag, float(np.float32(point[metric])))
        for point in points.to_dict("records")
        for metric, tag in TAGS.items()
    ]
    write_atomic(folder / "configuration.yaml", yaml_text({"format": FORMAT} | configuration))
    write_atomic(folder / BEHAVIOUR / weights.name, weights.read_bytes())
    write_atomic(
        folder / SCALARS, "step,tag,value\n" + "".join(f"{s},{t},{v!r}\n" for s, t, v in rows)
    )
    status = {
        "format": FORMAT,
        "steps": rows[-1][0] if rows else 0,
        "checkpoint": f"{BEHAVIOUR}/{weights.name}",
    }
    write_atomic(folder / STATUS, json_text(status))
    with (folder / BEHAVIOUR / EVENTS).open("wb") as file:
        records = RecordWriter(file)
        records.write(Event(file_version="brain.Event:2").SerializeToString())
        for step, tag, value in rows:
            summary = Summary(value=[Summary.Value(tag=tag, simple_value=value)])
            records.write(Event(step=step, summary=summary).SerializeToString())


def find_test_runs(folder: Path) -> list[TestRun]:
    """At any depth. Scaling runs have `agent_count` in their names, and take no part."""
    named = ((TEST_RUN.fullmatch(path.name), path) for path in folder.rglob("*_test"))
    runs = (
        TestRun(match[1], int(match[3]), int(match[2]) if match[2] else None, int(match[4]), path)
        for match, path in named
        if match and "agent_count" not in path.name
    )
    return sorted(runs, key=lambda run: run._replace(level=-1 if run.level is None else run.level))


def training_of(test: Path) -> list[Path]:
    """Where the run that was tested may lie: beside the test, or in `train` for its `test`."""
    name, folder = test.name.removesuffix("test") + "train", test.resolve().parent
    twin = folder.parent / folder.name.replace("test", "train")
    return list(dict.fromkeys((folder / name, twin / name)))


def read_scalars(folder: Path) -> Scalars:
    """From a run's TensorBoard events or, where it has none, its scalars.csv."""
    from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

    found: dict[str, list[float]] = defaultdict(list)
    for path in sorted(folder.rglob("events.out.tfevents.*")):
        for event in LegacyEventFileLoader(str(path)).Load():
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    found[value.tag].append(value.simple_value)
    if not found and (folder / SCALARS).is_file():
        table = read_user_table(folder / SCALARS, ("tag", "value"))
        for tag, number in zip(table.filled("tag"), table.numbers("value"), strict=True):
            found[tag].append(number)
    if not found:
        raise GuiderailError(f"{folder}: has no TensorBoard scalars, and no {SCALARS}")
    return dict(found)
