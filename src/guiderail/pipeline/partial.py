"""A report on the studies that have finished, while others have failed or are still running."""

import re
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.pipeline import layout
from guiderail.pipeline.logs import link_log
from guiderail.pipeline.plan import Plan
from guiderail.pipeline.receipts import Status, survey
from guiderail.report import page
from guiderail.report.specs import ReportSpec

LOG_ENTRY = re.compile(r"^\d{4}-\S+ \S+ ([A-Z]+) (.*)", re.MULTILINE)


def write_report(plan: Plan) -> Path:
    """It is no stage: it has no receipt, and the whole report removes it."""
    status, whole = survey(plan), plan.nodes["report"]
    if status[whole.id].done:
        return plan.public_files(whole)[0]
    spec = ReportSpec.model_validate(whole.recipe.settings)
    sections, unfinished = [], {}
    for section in spec.sections:
        study = section.summary.study
        if why := _why_unfinished(plan, status, study):
            unfinished[section.title] = why
        if status[f"{study}/summary"].done:
            drawn = tuple(picture for picture in section.pictures if status[picture.stage].done)
            sections.append(section.model_copy(update={"pictures": drawn}))
    if not sections:
        raise GuiderailError(f"no study has finished yet; {'; '.join(unfinished.values())}")
    done = tuple(id for id in spec.stages if status[id].done)
    part = spec.model_copy(update={"sections": tuple(sections), "stages": done})
    inputs = {id: plan.results / plan.nodes[id].home for id in done}
    write_atomic(plan.results / layout.PARTIAL_REPORT, page.render(part, inputs, unfinished))
    return plan.results / layout.PARTIAL_REPORT


def _why_unfinished(plan: Plan, status: dict[str, Status], study: str) -> str:
    """The errors of its stages that could run or, with none, the first such stage's state."""
    ready = [
        id for id, s in status.items() if id.startswith(f"{study}/") and s.stale and not s.waits_for
    ]
    errors = [f"{id}: {error}" for id in ready if (error := _last_error(plan, id))]
    return "; ".join(errors or [f"{id}: {status[id].stale}" for id in ready[:1]])


def _last_error(plan: Plan, id: str) -> str:
    log = link_log(plan, plan.nodes[id])
    entries = LOG_ENTRY.findall(log.read_text("utf-8", "replace")) if log.exists() else []
    return next((message for level, message in entries[-1:] if level == "ERROR"), "")
