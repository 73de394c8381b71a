"""What `guiderail.run` does about the stages in its folder that are stale."""

import logging

from guiderail.api.user_code import Code
from guiderail.api.workers import as_a_worker
from guiderail.pipeline.cache.accepting import Acceptance
from guiderail.pipeline.cache.receipts import AFTER_ANOTHER, Receipt, Status, accept_hint
from guiderail.pipeline.plan.nodes import KEPT_KINDS, Node, Plan
from guiderail.pipeline.reads.record import Reads
from guiderail.pipeline.reads.watch import UNWATCHED
from guiderail.pipeline.runner import reads_of

log = logging.getLogger(__name__)


def accept_changes(plan: Plan, code: Code) -> None:
    def trial(node: Node) -> Reads:
        with as_a_worker(plan, code) as watch:
            return reads_of(plan, node, watch)

    Acceptance(plan, dry_run=False, trial=trial).accept()


def explain_reruns(plan: Plan, status: dict[str, Status], *, accepted: bool) -> dict[str, str]:
    """Says why stages that have run must run again, and gives the same by their names."""
    receipts = {id: Receipt.read(plan.receipt(node)) for id, node in plan.nodes.items()}
    reruns = {id: why for id, one in status.items() if (why := one.reason) and receipts[id]}
    of_runs = [status[id].stale for id in reruns if plan.nodes[id].kind in KEPT_KINDS]
    for why in dict.fromkeys(why for why in of_runs if why and why != AFTER_ANOTHER):
        first, *others = (plan.nodes[id].name for id in reruns if status[id].stale == why)
        more = f" and {len(others)} more" if others else ""
        log.warning("running %s%s again: %s", first, more, why)
    if not accepted and (hint := accept_hint(status, "`accept=True`")):
        log.warning(hint)
    done = (receipt for id, receipt in receipts.items() if receipt and status[id].done)
    if programs := sorted({name for receipt in done for name in receipt.reads.programs}):
        log.warning(UNWATCHED, ", ".join(programs))
    return {plan.nodes[id].name: why for id, why in reruns.items()}
