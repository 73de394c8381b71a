"""The stages that join the arms' results into tables: summary, look and leaderboard."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from statistics import fmean
from typing import Any

import pandas as pd

from guiderail.io.files import json_text
from guiderail.io.tables import read_table, write_table
from guiderail.llm.record import Record
from guiderail.llm.transcript import records_under, usage
from guiderail.report import decisions, diagnosis, findings
from guiderail.report.decisions import Tables
from guiderail.report.latex import summary_latex, verdicts_latex
from guiderail.report.specs import (
    GATE,
    TABLES_FORMAT,
    VERDICT_LINES,
    ArmSpec,
    LeaderboardSpec,
    LookSpec,
    Stopped,
    SummarySpec,
    Work,
)
from guiderail.report.terms import TWINS
from guiderail.stats import looks, overall, speedup, verdicts
from guiderail.stats.terms import Fidelity
from guiderail.stats.verdicts import Setting

log = logging.getLogger(__name__)


def run(job: Work[SummarySpec]) -> None:
    """A study's tables, joined across arms, with statistics and verdicts."""
    spec = job.settings
    folders = [job.inputs[stage] for stage in spec.evaluations]
    names = "episodes", "diagnosis", *spec.tables
    tables = {name: joined(spec.study, folders, name) for name in names}
    guidance = pd.DataFrame([{"study": spec.study} | row for row in _guidance(spec, job.inputs)])
    answers = decisions.read_answers(spec, job.inputs)
    tables = with_verdicts(spec, tables, answers) | {"guidance": guidance}
    for name, table in tables.items():
        write_table(job.out / f"{name}.csv", table)
    (job.out / "summary.tex").write_text(summary_latex(spec, tables["summary"]), "utf-8")
    (job.out / "verdicts.tex").write_text(verdicts_latex(spec, tables["verdicts"]), "utf-8")
    (job.out / VERDICT_LINES).write_text("".join(findings.in_brief(spec, tables)), "utf-8")
    (job.out / "summary.json").write_text(json_text(_dvc_metrics(tables["summary"])), "utf-8")


def look(job: Work[LookSpec]) -> None:
    """A look before the last: which tasks are decided, and so take no more seeds."""
    spec = job.settings
    episodes = joined(spec.study, [f for name, f in job.inputs.items() if name != GATE], "episodes")
    earlier = Stopped.read(job.inputs[GATE]).tasks if GATE in job.inputs else {}
    tasks = {task: seeds for task, seeds in earlier.items() if seeds}
    by_task = defaultdict(list)
    if len(episodes := episodes[~episodes["task"].isin(tasks)]):
        so_far = episodes[episodes["seed"] < spec.look]
        answers = decisions.read_answers(spec, job.inputs)
        for decision in looks.decisions(so_far, spec, answers):
            by_task[decision.setting.task].append(decision)
            log.info("%s, %s: %s", decision.setting.task, decision.arm, decision.ruling.outcome)
    for task, decided in by_task.items():
        is_over = all(decision.ruling.is_final for decision in decided)
        tasks[task] = max(decision.look for decision in decided) if is_over else 0
    Stopped(first=spec.design.looks[0], tasks=dict(sorted(tasks.items()))).save(job.out)


def leaderboard(job: Work[LeaderboardSpec]) -> None:
    """Every study's arms, ranked on its primary metric."""
    ranked = []
    for study, metric in job.settings.metrics.items():
        summary = read_table(job.inputs[f"{study}/summary"] / "summary.csv")
        rows = summary[summary["metric"] == metric.name]
        means = rows.groupby(list(Setting._fields))["mean"]
        rank = means.rank(method="min", ascending=metric.lower_is_better).astype(int)
        ranked.append(rows.assign(rank=rank).sort_values([*Setting._fields, "rank"]))
    write_table(job.out / "table.csv", pd.concat(ranked))


def with_verdicts(spec: SummarySpec, tables: Tables, answers: looks.AnswersByTask) -> Tables:
    """The evaluate stages' tables, and all that follows from them."""
    decided = looks.decisions(tables["episodes"], spec, answers)
    if len(spec.design.looks) > 1:
        tables = decisions.without_later_seeds(tables, decided, spec.design.looks[0])
    samples = verdicts.seed_means(tables["episodes"], spec.metrics)
    tables = tables | {"summary": verdicts.summarise(samples, spec.metrics)}
    tables["verdicts"] = looks.verdict_table(decided, samples, spec)
    tables["speedup"] = _speedups(spec, tables)
    tables["diagnosis"] = diagnosis.diagnose(spec, tables)
    tables["decisions"] = decisions.decisions(spec, samples, decided)
    tables["overall"] = overall.judge(samples, spec, answers)
    return tables


def _speedups(spec: SummarySpec, tables: Tables) -> pd.DataFrame:
    if not spec.thresholds or tables["curves"].empty:
        return pd.DataFrame(columns=speedup.COLUMNS)
    players = tables.get("yardsticks", pd.DataFrame(columns=["task", "player", "return"]))
    random_play: Any = players[players["player"] == "random"].groupby("task")["return"].mean()
    pairs = ((one.arm, one.baseline) for one in spec.comparisons)
    return speedup.speedups(tables["curves"], pairs, dict(random_play), spec.thresholds)


def joined(study: str, folders: Sequence[Path], name: str) -> pd.DataFrame:
    paths = (folder / f"{name}.csv" for folder in folders)
    parts = [read_table(path) for path in paths if path.exists()]
    parts = parts or [pd.DataFrame(columns=["task", "backend", "arm"])]  # if no stage writes it
    # A header with no rows has no types, and would turn the numbers of the others into objects.
    table = pd.concat([part for part in parts if len(part)] or parts, ignore_index=True)
    table = table.assign(study=study, condition=table.get("condition", ""))
    first = [*Setting._fields, "arm"]
    return table[[*first, *table.columns.drop(first)]].fillna({"condition": ""})


def _guidance(spec: SummarySpec, inputs: Mapping[str, Path]) -> Iterator[dict[str, Any]]:
    """A twin costs only what no model arm has asked. An unguided one has no fidelity."""
    folders = {arm.name: [inputs[stage] for stage in arm.stages] for arm in spec.arms}
    records = {name: records_under(of_arm) for name, of_arm in folders.items()}
    models = (arm.name for arm in spec.arms if arm.guide == "model")
    paid = {record.request.key for name in models for record in records[name]}
    for arm in spec.arms:
        asked = records[arm.name]
        if arm.guide in TWINS:
            asked = [record for record in asked if record.request.key not in paid]
        yield _of_arm(arm, [] if arm.guide == "none" else folders[arm.name], asked)


def _of_arm(arm: ArmSpec, folders: list[Path], asked: list[Record]) -> dict[str, Any]:
    paths = (path for folder in folders for path in sorted(folder.rglob(Fidelity.FILE)))
    found = [Fidelity.read(path.parent) for path in paths]
    shares = [fidelity.share for fidelity in found if fidelity.share is not None]
    constants = [fidelity.constant for fidelity in found if fidelity.constant is not None]
    cases = "in_sample" if any(fidelity.in_sample for fidelity in found) else "held_out"
    return {
        "arm": arm.name,
        "guide": arm.guide,
        "model": arm.model,
        "revision": arm.revision,
        "fidelity": fmean(shares) if shares else None,
        "fidelity_cases": cases if shares else "",
        "alike": bool(found) and all(fidelity.alike for fidelity in found),
        **asdict(usage(asked)),
        "constant_fidelity": fmean(constants) if constants else None,
        "fidelity_covers": found[0].covers if shares else "",
        **pd.DataFrame([fidelity.measures for fidelity in found]).mean(),
    }


def _dvc_metrics(summary: pd.DataFrame) -> dict[str, Any]:
    """DVC shows and compares metrics only from JSON, YAML or TOML."""
    names = summary[["task", "backend", "condition", "arm", "metric"]].to_numpy()
    means = zip(("/".join(filter(None, row)) for row in names), summary["mean"], strict=True)
    return {"format": TABLES_FORMAT} | {name: float(f"{mean:.12g}") for name, mean in means}
