"""A report on the studies that have finished, while others have failed or are still running."""

import logging
import re
from collections.abc import Container, Iterator
from pathlib import Path

from guiderail.errors import GuiderailError, in_words
from guiderail.io.files import write_atomic
from guiderail.io.progress import NOTICE
from guiderail.pipeline import layout
from guiderail.pipeline.cache.receipts import Receipt, Status, survey
from guiderail.pipeline.logs import link_log
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.report.specs import VERDICT_LINES, ReportSpec

LOG_ENTRY = re.compile(r"^\d{4}-\S+ \S+ ([A-Z]+) (.*)", re.MULTILINE)
REPORT_FOLLOWS = "report-follows"  # in the folder of a Snakemake call that will make the whole one
LAST_KINDS = ("summary", "figure", "animation")  # of a study's stages

log = logging.getLogger(__name__)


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
    from guiderail.report.webpage import page  # most jobs that call `after_stage` never need it

    write_atomic(plan.results / layout.PARTIAL_REPORT, page.render(part, inputs, unfinished))
    return plan.results / layout.PARTIAL_REPORT


def after_stage(plan: Plan, node: Node, *, report_follows: bool) -> None:
    """The job that ends a study reports on it, so that nobody waits for the others."""

    def has_ended(study: str) -> bool:
        last = (n for n in plan.nodes.values() if n.study == study and n.kind in LAST_KINDS)
        return all(_is_current(plan, other) for other in last)

    if node.kind not in LAST_KINDS or _is_current(plan, plan.nodes["report"]):
        return
    if has_ended(node.study) and not (report_follows and all(map(has_ended, plan.studies))):
        try:
            log.info("the report so far is %s", write_report(plan), extra=NOTICE)
        except (GuiderailError, OSError) as error:  # the stage itself is done
            log.warning("there is no report so far: %s", in_words(error))


def _is_current(plan: Plan, node: Node) -> bool:
    """By its receipt and its parents' alone, which is far quicker than a survey."""
    receipt = Receipt.read(plan.receipt(node))
    if not (receipt and receipt.lineage == node.lineage):
        return False
    parents = (
        (name, Receipt.read(plan.receipt(plan.nodes[id]))) for name, id in node.needs.items()
    )
    return all(one and one.outputs_digest == receipt.inputs.get(name) for name, one in parents)


def verdict_lines(plan: Plan, studies: Container[str], since: float = 0) -> Iterator[str]:
    """For the end of a run: those of these studies that have finished, and where the report is.

    A partial report from before the time `since` may be of other settings.
    """
    report, partial = plan.nodes["report"], plan.results / layout.PARTIAL_REPORT
    status = survey(plan)
    for section in report.recipe.settings["sections"]:
        summary = plan.nodes[f"{section['summary']['study']}/summary"]
        path = plan.folder(summary) / VERDICT_LINES
        if summary.study in studies and status[summary.id].done and path.exists():
            yield section["title"]
            yield from (f"  {line}" for line in path.read_text("utf-8").splitlines())
    if status[report.id].done:
        yield f"The report is {plan.public_files(report)[0]}"
    elif partial.exists() and partial.stat().st_mtime >= since:
        yield f"The report so far is {partial}"


def _why_unfinished(plan: Plan, status: dict[str, Status], study: str) -> str:
    """The errors of its stages that could run or, with none, how far it has come."""
    ready = [
        id for id, s in status.items() if id.startswith(f"{study}/") and s.stale and not s.waits_for
    ]
    errors = [f"{id}: {error}" for id in ready if (error := _last_error(plan, id))]
    own = [found for id, found in status.items() if id.startswith(f"{study}/")]
    done = sum(found.done for found in own)
    so_far = f"{done:,} of its {len(own):,} stages are done" if done < len(own) else ""
    return "; ".join(errors) or so_far


def _last_error(plan: Plan, id: str) -> str:
    log = link_log(plan, plan.nodes[id])
    entries = LOG_ENTRY.findall(log.read_text("utf-8", "replace")) if log.exists() else []
    return next((message for level, message in entries[-1:] if level == "ERROR"), "")
