"""The report stage: one HTML file that opens offline. Its template is page.html."""

import base64
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, StrictUndefined

from guiderail.io.files import read_json
from guiderail.io.tables import read_table
from guiderail.llm.record import Record
from guiderail.llm.transcript import answer_in_words, records_under
from guiderail.report import display, findings
from guiderail.report.specs import ReportSpec, SectionSpec, SummarySpec, Work

EXAMPLES = 3  # questions shown for each arm


def run(job: Work[ReportSpec]) -> None:
    (job.out / "report.html").write_text(render(job.settings, job.inputs, {}), "utf-8")


def render(spec: ReportSpec, inputs: Mapping[str, Path], unfinished: Mapping[str, str]) -> str:
    """`unfinished` says what stopped a study, by its title."""
    pages = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    template = pages.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    results = inputs[f"{spec.sections[0].summary.study}/summary"].parent
    stages = {id: read_json(results / id / "provenance.json") for id in spec.stages}
    return template.render(
        experiment=spec.experiment,
        sections=[_section(inputs, section) for section in spec.sections],
        left_out=spec.left_out,
        unfinished=unfinished,
        provenance=_provenance(list(stages.values())),
        times=_times(stages),
        accepted=_accepted(stages),
    )


def _section(inputs: Mapping[str, Path], section: SectionSpec) -> dict[str, Any]:
    spec = section.summary
    folder = inputs[f"{spec.study}/summary"]
    names = (
        "episodes",
        "summary",
        "verdicts",
        "guidance",
        "diagnosis",
        "decisions",
        "overall",
        *{"yardsticks"} & {*spec.tables},
    )
    tables = {name: read_table(folder / f"{name}.csv") for name in names}
    figures = []
    for picture in section.pictures:
        file = inputs[picture.stage] / f"{picture.name}.{picture.endings[0]}"
        figures.append(
            picture.model_dump() | {"data": base64.b64encode(file.read_bytes()).decode()}
        )
    records = {arm.name: records_under(inputs[s] for s in arm.stages) for arm in spec.arms}
    return {
        "id": spec.study,
        "title": section.title,
        "headlines": findings.headlines(spec, tables, folder.parent),
        "remarks": list(findings.remarks(spec, tables, folder.parent)),
        "diagnosis": findings.diagnosis(tables),
        "yardsticks": display.yardsticks_view(tables["yardsticks"])
        if "yardsticks" in tables
        else None,
        "planned": spec.design.is_planned,
        "notes": section.notes,
        "metrics": [m for m in spec.metrics if m.name in set(tables["summary"]["metric"])],
        "backends": ", ".join(tables["summary"]["backend"].unique()),
        "figures": figures,
        "summary": display.summary_view(tables["summary"]),
        "verdicts": display.verdicts_view(tables["verdicts"]),
        "guidance": _guidance(spec, tables["guidance"]),
        "advice": display.advice_in_words(spec, inputs),
        "examples": {arm: _examples(found) for arm, found in records.items() if found},
    }


def _guidance(spec: SummarySpec, table: pd.DataFrame) -> pd.DataFrame:
    fidelity = [
        "" if pd.isna(share) else f"{share:.0%} ({cases.replace('_', '-')})"
        for share, cases in zip(table["fidelity"], table["fidelity_cases"], strict=True)
    ]
    constant = table["constant_fidelity"]
    return table[["arm", "guide"]].assign(
        model=[findings.model_in_words(arm) for arm in spec.arms],
        fidelity=fidelity,
        **{"best constant": constant.map("{:.0%}".format, "ignore").fillna("")}
        if constant.any()
        else {},
        calls=table["calls"].map("{:,}".format),
        tokens=(table["input_tokens"] + table["output_tokens"]).map("{:,}".format),
        cost=table["list_price_usd"].map(display.dollars),
        unusable=table["unusable_share"].map("{:.0%}".format),
        repaired=table["repaired_share"].map("{:.0%}".format),
    )


def _examples(records: list[Record]) -> list[dict[str, Any]]:
    """Evenly spaced through the transcript, so that nobody picks the flattering ones."""
    places = sorted({i * (len(records) - 1) // (EXAMPLES - 1) for i in range(EXAMPLES)})
    return [{"record": records[at], "answer": answer_in_words(records[at])} for at in places]


def _provenance(stages: list[dict[str, Any]]) -> dict[str, list[str]]:
    runs = [*stages, *(run for stage in stages for run in stage["runs"].values())]
    found = {
        "Code": [run["code_version"] for run in runs],
        "Python": [run["python"] for run in runs],
        "Hardware": [run["hardware"] for run in runs],
        "Models": [" ".join(filter(None, run["model"].values())) for run in runs if run["model"]],
        "Packages": [f"{name} {v}" for run in runs for name, v in run["packages"].items()],
    }
    return {title: sorted(set(values)) for title, values in found.items() if values}


def _accepted(stages: dict[str, dict[str, Any]]) -> pd.DataFrame:
    """What `guiderail accept` kept, in a stage or in the runs that it took from the store."""
    rows = [
        (name, note["date"][:10], note["changes"])
        for name, stage in stages.items()
        for made in (stage, *stage["runs"].values())
        for note in made.get("accepted", ())
    ]
    return pd.DataFrame(rows, columns=["stage", "accepted on", "change"]).drop_duplicates()


def _times(stages: dict[str, dict[str, Any]]) -> pd.DataFrame:
    rows = []
    for name, stage in stages.items():
        runs = stage["runs"].values()
        earlier = sum(run["cpu_seconds"] for run in runs if run["from_store"])
        resumed = sum(run["resumed"] for run in runs)
        rows.append(
            (name, f"{stage['cpu_seconds'] + earlier:,.1f}", len(runs) or "", resumed or "")
        )
    return pd.DataFrame(rows, columns=["stage", "CPU-seconds", "runs", "resumed runs"])
