"""Ten times the seeds, episodes or transcript, against ten times the cost of the smaller job.

First, a job with one missing answer beside 50,000 stored ones, against the same job beside 500.
"""

import io
import shutil
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from contextlib import redirect_stdout, suppress
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import numpy as np
import pandas as pd
from harness import command_line, report
from typer import Exit

from guiderail.cli import experiments
from guiderail.io.tables import write_table
from guiderail.llm.config import Asking, ModelConfig, Price
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Reply, Request
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.llm.transcript import TRANSCRIPT, records_under, write_transcript
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import make_plan
from guiderail.report import summary
from guiderail.report.specs import SummarySpec

Work = Callable[[], object]
UNITS = ("CPU-seconds", "MB at the peak")


def one_missing_answer(folder: Path, stored: int) -> dict[str, float]:
    """CPU-milliseconds. The model is a stand-in that costs nothing, so all is bookkeeping."""
    model = ModelConfig(name="a/b", price=Price(input=1, output=1))
    reply = Reply(method="text", answered_by="b", input_tokens=9, usd=9e-6)
    store, stage = Store(folder / "store"), folder / "results/other/study/guidance/model"

    def source() -> Source:
        ledger = Ledger(store.folder, "mine")
        return Source(model, Asking(budget_usd=9), store, ledger, results=folder / "results")

    def job(name: str) -> float:
        started = time.process_time()
        with source() as asked:
            asked.answer([Request.of(model, Question(name))])
        return 1000 * (time.process_time() - started)

    requests = [Request.of(model, Question(f"{n} {'word ' * 100}")) for n in range(stored)]
    with patch("os.fsync"):
        store.put_all([(request, reply) for request in requests])
    Ledger(store.folder, "mine").add({request.key: reply.usd for request in requests})
    write_transcript(stage / TRANSCRIPT, (Record(request=r, reply=reply) for r in requests))
    source().published(stage)
    del requests
    with patch.object(Source, "_hosted", SimpleNamespace(answer=lambda *_: reply)):
        costs = {"the first job": job("first")}
        costs["a later job"] = float(np.median([job(f"later {n}") for n in range(21)]))
        shutil.rmtree(store.folder / "index")
        return costs | {"the one job that must build the indexes": job("after an upgrade")}


def compare_missing_answer(few: int) -> None:
    costs = []
    for stored in (5, few, 100 * few):  # the first imports, and fills caches
        with tempfile.TemporaryDirectory() as folder:
            costs.append(one_missing_answer(Path(folder), stored))
    for job, large in costs[2].items():
        name, small = f"one missing answer beside {100 * few:,}: {job}", costs[1][job]
        peer_name = f"the same beside {few}"
        report(name, "CPU-milliseconds", large, small, peer_name, lower_is_better=True)


def checking(folder: Path, seeds: int) -> Work:
    """`guiderail check` plans, and lists every stage."""
    experiment = load_experiment("paper")
    study, config = experiment.studies["say_select"]
    experiment.studies.clear()
    update = {"seeds": tuple(range(seeds))}
    experiment.studies["say_select"] = study, config.model_copy(update=update)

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


def replaying(folder: Path, calls: int) -> Work:
    model, reply = ModelConfig(name="a/b"), Reply(method="text", answered_by="b", input_tokens=9)
    questions = (Question(f"{number} {'word ' * 100}") for number in range(calls))
    records = (Record(request=Request.of(model, question), reply=reply) for question in questions)
    write_transcript(folder / TRANSCRIPT, records)
    stores = iter(range(2))
    return lambda: (
        Store(folder / str(next(stores))).refill([folder / TRANSCRIPT]),
        records_under([folder]),
    )


def cost(prepare: Callable[[Path, int], Work], size: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        work, started = prepare(Path(folder), size), time.process_time()
        work()
        seconds = time.process_time() - started
        tracemalloc.start()
        work()
        megabytes = tracemalloc.get_traced_memory()[1] / 1e6
        tracemalloc.stop()
    return seconds, megabytes


JOBS = {  # how to prepare each, and its larger size
    "summary of {:,} seeds": (partial(summing_up, episodes=25), 1000),
    "summary of {:,} episodes an arm": (lambda out, size: summing_up(out, 10, size // 10), 100_000),
    "check of {:,} seeds, a job each": (checking, 2000),
    "transcript of {:,} calls": (replaying, 5000),
}


def main() -> None:
    tiny = command_line(__doc__).parse_args().tiny
    compare_missing_answer(5 if tiny else 500)
    for name, (prepare, full_size) in JOBS.items():
        size = max(20, full_size // 1000) if tiny else full_size
        cost(prepare, size // 10)  # imports, and fills caches
        smaller, larger = cost(prepare, size // 10), cost(prepare, size)
        for unit, small, large in zip(UNITS, smaller, larger, strict=True):
            peer_name = "ten times a tenth of it"
            report(name.format(size), unit, large, 10 * small, peer_name, lower_is_better=True)


if __name__ == "__main__":
    main()
