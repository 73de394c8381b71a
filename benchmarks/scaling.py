"""Ten times the seeds, episodes or transcript, against ten times the cost of the smaller job."""

import io
import json
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from typer import Exit

from guiderail.cli import experiments
from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.store import Store
from guiderail.llm.transcript import TRANSCRIPT, records_under, write_transcript
from guiderail.pipeline.config import load_experiment
from guiderail.pipeline.planner import make_plan
from guiderail.pipeline.provenance import processor
from guiderail.report import summary
from guiderail.report.specs import SummarySpec
from guiderail.tables import write_table

Work = Callable[[], object]


def checking(folder: Path, scale: int) -> Work:
    """`guiderail check` plans, and lists every stage."""
    experiment = load_experiment("paper")
    study, config = experiment.studies["say_select"]
    experiment.studies.clear()
    seeds = tuple(range(200 * scale))
    experiment.studies["say_select"] = study, config.model_copy(update={"seeds": seeds})

    def work() -> None:
        loaded = patch.object(experiments, "load", return_value=experiment)
        with loaded, redirect_stdout(io.StringIO()), suppress(Exit):
            experiments.check()

    return work


def summing_up(folder: Path, seeds: int, episodes: int) -> Work:
    spec = make_plan(load_experiment("smoke")).nodes["say_select/summary"].recipe.settings
    settings = SummarySpec.model_validate(spec | {"tables": []})
    random, runs = np.random.default_rng(0), np.repeat(range(seeds), episodes)
    for arm, stage in zip(settings.arms, settings.evaluations, strict=True):
        names = {"task": "t", "backend": "b", "arm": arm.name, "seed": runs, "episode": 0}
        metrics = {"score": random.random(len(runs)), "intuitive": runs % 2}
        write_table(folder / stage / "episodes.csv", pd.DataFrame(names | metrics))
    stages = [*settings.evaluations, *(stage for arm in settings.arms for stage in arm.stages)]
    inputs = {stage: folder / stage for stage in stages}
    return lambda: summary.run(SimpleNamespace(settings=settings, inputs=inputs, out=folder))


def replaying(folder: Path, scale: int) -> Work:
    model, reply = ModelConfig(name="a/b"), Reply(method="text", answered_by="b", input_tokens=9)
    questions = (Question(f"{number} {'word ' * 100}") for number in range(500 * scale))
    records = (Record(request=Request.of(model, question), reply=reply) for question in questions)
    write_transcript(folder / TRANSCRIPT, records)
    stores = iter(range(2))
    return lambda: (
        Store(folder / str(next(stores))).refill([folder / TRANSCRIPT]),
        records_under([folder]),
    )


def cost(prepare: Callable[[Path, int], Work], scale: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        work, started = prepare(Path(folder), scale), time.process_time()
        work()
        seconds = time.process_time() - started
        tracemalloc.start()
        work()
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return seconds, megabytes


def main() -> None:
    jobs = {
        "summary of 1,000 seeds": lambda folder, scale: summing_up(folder, 100 * scale, 25),
        "summary of 100,000 episodes an arm": lambda folder, k: summing_up(folder, 10, 1000 * k),
        "check of 2,000 seeds, a job each": checking,
        "transcript of 5,000 calls": replaying,
    }
    for name, prepare in jobs.items():
        cost(prepare, 1)  # imports, and fills caches
        units = ("CPU-seconds", "MB at the peak")
        for unit, small, large in zip(units, cost(prepare, 1), cost(prepare, 10), strict=True):
            line = {
                "name": name,
                "unit": unit,
                "ours": round(large, 2),
                "peer": round(10 * small, 2),
            }
            line |= {"peer_name": "ten times a tenth of it", "ratio": round(10 * small / large, 2)}
            print(json.dumps(line | {"processor": processor()}))


if __name__ == "__main__":
    main()
