"""The report stage: one HTML file that opens offline, from page.html, page.css and page.js."""

import base64
import hashlib
import io
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import yaml
from jinja2 import Environment, StrictUndefined
from PIL import Image

from guiderail.io.files import read_json
from guiderail.io.tables import read_table
from guiderail.report import contrasts, display, findings
from guiderail.report.decisions import Tables
from guiderail.report.outcomes import ANSWERS, Verdict, verdicts_of
from guiderail.report.specs import PictureSpec, ReportSpec, SectionSpec, SummarySpec, Work
from guiderail.report.terms import NOTHING_DRAWN, capitalised, caption_in
from guiderail.report.webpage import history, overview, questions

TABLES = (
    "episodes",
    "summary",
    "verdicts",
    "guidance",
    "diagnosis",
    "decisions",
    "overall",
    "speedup",
)
CSS_PIXELS_PER_INCH = 100  # at which a figure's letters are as large as the page's small ones
METRICS_IN_A_TABLE = 4  # more would not fit on paper


def run(job: Work[ReportSpec]) -> None:
    (job.out / "report.html").write_bytes(render(job.settings, job.inputs, {}))


def render(spec: ReportSpec, inputs: Mapping[str, Path], unfinished: Mapping[str, str]) -> bytes:
    """`unfinished` says what stopped a study, by its title."""
    html, css, script = (
        Path(__file__).with_suffix(ending).read_text("utf-8") for ending in (".html", ".css", ".js")
    )
    pages = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    pages.filters |= {
        "number": display.number,
        "p_value": display.p_value,
        "percent": findings.percent,
        "upper_first": capitalised,
        "gap": lambda gap: findings.gap_in_words([gap]),
        "label": display.metric_label,
    }
    results = inputs[f"{spec.sections[0].summary.study}/summary"].parent
    stages = {id: read_json(results / id / "provenance.json") for id in spec.stages}
    asked = questions.packed([questions.questions_of(s.summary, inputs) for s in spec.sections])
    arms = [arm for section in spec.sections for arm in section.summary.arms]
    page = pages.from_string(html).render(
        spec=spec,
        css=css,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        answers=ANSWERS,
        results=display.VERDICTS,
        no_verdict=findings.NO_VERDICT,
        sections=[
            _section(section, inputs, results, stages) | {"questions": of_study}
            for section, of_study in zip(spec.sections, asked, strict=True)
        ],
        lines_shown=partial(overview.lines_shown, studies=len(spec.sections)),
        unfinished=unfinished,
        has_novelty=any(arm.name == "novelty" for arm in arms),
        models=dict.fromkeys(findings.model_in_words(a) for a in arms if a.guide == "model"),
        dates=history.dates(stages),
        time=display.cpu_time(history.cpu_seconds(stages)),
        provenance=history.provenance(stages),
        times=history.times(stages),
        accepted=history.accepted(stages),
    )
    return page.encode(errors="replace")  # a model may write half of a letter


def _section(
    section: SectionSpec, inputs: Mapping[str, Path], results: Path, stages: history.Stages
) -> dict[str, Any]:
    spec = section.summary
    names = (*TABLES, *{"yardsticks"} & {*spec.tables})
    tables = {name: read_table(results / spec.study / f"{name}.csv") for name in names}
    verdicts, primary = verdicts_of(spec, tables), next(m for m in spec.metrics if m.primary)
    shown = [_embedded(p, inputs[p.stage], results / p.stage) for p in section.pictures]
    shown.sort(key=lambda picture: picture["name"] != section.main_figure)
    own_stages = {id: stage for id, stage in stages.items() if id.startswith(f"{spec.study}/")}
    compared = display.verdicts_view(tables["verdicts"])
    return {
        "id": spec.study,
        "spec": section,
        "metric": primary,
        "conditions": dict.fromkeys(
            o.condition for v in verdicts for o in v.outcomes if o.condition
        ),
        "lines": [line for verdict in verdicts for line in overview.lines(spec, verdict)],
        "verdicts": [_verdict(spec, tables, verdict, results) for verdict in verdicts],
        "speedups": contrasts.of_models(spec, tables),
        "rivals": contrasts.between_models(spec, tables),
        "diagnosis": [
            *findings.diagnosis(tables),
            *(line for v in verdicts if not spec.diagnose for line in findings.fidelity(v)),
            *findings.remarks(spec, tables, results),
        ],
        "pictures": shown,
        "advice": display.advice_in_words(spec, inputs),
        "summaries": list(_summaries(spec, tables["summary"])),
        "metrics": [m for m in spec.metrics if m.name in set(tables["summary"]["metric"])],
        "tasks": [*tables["summary"]["task"].unique()],
        "backends": ", ".join(tables["summary"]["backend"].unique()),
        "yardsticks": display.for_readers(display.yardsticks_view(tables["yardsticks"]), spec)
        if "yardsticks" in tables
        else None,
        "comparisons": {
            role: display.for_readers(rows.drop(columns="role"), spec)
            for role, rows in compared.groupby("role", sort=False)
        },
        "guidance": display.for_readers(_guidance(spec, tables["guidance"]), spec),
        "config": yaml.safe_dump(
            section.config, sort_keys=False, default_flow_style=None, allow_unicode=True
        ),
        "dates": history.dates(own_stages),
        "time": display.cpu_time(history.cpu_seconds(own_stages)),
    }


def _verdict(spec: SummarySpec, tables: Tables, verdict: Verdict, results: Path) -> dict[str, Any]:
    caveats = partial(findings.caveats, spec, verdict, results)
    return {
        "of": verdict,
        "scope": findings.scope(verdict),
        "controls": findings.control_names(spec, verdict),
        "caveats": findings.over_outcomes(verdict, caveats),
        "cost": findings.cost(verdict),
        "sentences": [findings.sentence(spec, verdict, outcome) for outcome in verdict.outcomes],
        "overall": [one for one in findings.overall(spec, tables) if one.arm == verdict.arm.name],
    }


def _summaries(spec: SummarySpec, summary: pd.DataFrame) -> Iterator[pd.DataFrame]:
    names = list(summary["metric"].unique())
    for at in range(0, len(names), METRICS_IN_A_TABLE):
        some = summary[summary["metric"].isin(names[at : at + METRICS_IN_A_TABLE])]
        yield display.for_readers(display.summary_view(some), spec)


def _guidance(spec: SummarySpec, table: pd.DataFrame) -> pd.DataFrame:
    fidelity = [
        "" if pd.isna(share) else f"{display.share_right(share)} ({cases.replace('_', '-')})"
        for share, cases in zip(table["fidelity"], table["fidelity_cases"], strict=True)
    ]
    constant = table["constant_fidelity"]
    return table[["arm"]].assign(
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


def _data_url(content: bytes, ending: str) -> str:
    return f"data:image/{ending};base64,{base64.b64encode(content).decode()}"


def _embedded(picture: PictureSpec, home: Path, folder: Path) -> dict[str, Any]:
    """A figure, or a film that opens as its last frame. `home` has its public files."""
    if (folder / NOTHING_DRAWN).exists():
        return {"name": picture.name, "still": None, "caption": caption_in(folder)}
    ending = picture.endings[0]
    content = (home / f"{picture.name}.{ending}").read_bytes()
    still, film = _data_url(content, ending), None
    with Image.open(io.BytesIO(content)) as image:
        dots = image.info.get("dpi", [CSS_PIXELS_PER_INCH])[0]
        width = round(image.width * CSS_PIXELS_PER_INCH / dots)
        if (frames := getattr(image, "n_frames", 1)) > 1:
            image.seek(frames - 1)
            image.save(last := io.BytesIO(), "png")
            still, film = _data_url(last.getvalue(), "png"), still
    return {
        "name": picture.name,
        "still": still,
        "film": film,
        "width": width,
        "caption": caption_in(folder, picture.caption),
        "endings": picture.endings,
    }
