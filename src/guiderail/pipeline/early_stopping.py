"""When a job starts: the seeds that the look before it has left it, and the record of designs."""

import logging
from pathlib import Path

from pydantic import TypeAdapter

from guiderail.io.files import write_atomic
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.report.specs import DESIGNS, GATE, LOOK, Stopped
from guiderail.stats.design import Design

HISTORY = TypeAdapter(list[Design])

log = logging.getLogger(__name__)


def _judges(node: Node) -> bool:
    return node.kind == "summary" or node.recipe.run == LOOK


def after_look(plan: Plan, node: Node) -> Node | None:
    """The stage with the seeds that are still wanted. None if it has nothing left to do."""
    if GATE not in node.needs or _judges(node):
        return node
    stopped = Stopped.read(plan.folder(plan.nodes[node.needs[GATE]]))
    if (wanted := stopped.seeds_for(node.tasks)) is None:
        return node
    seeds = [seed for seed in node.seeds if seed < wanted]
    log.info("stopped at the look at %d seeds", wanted)
    if node.interim or (node.seeds and not seeds):
        return None
    recipe = node.recipe.model_copy(update={"settings": node.recipe.settings | {"seeds": seeds}})
    return node.model_copy(update={"recipe": recipe}) if seeds else node


def note_design(plan: Plan, node: Node, out: Path) -> None:
    """Whoever has seen results could choose looks or a margin to suit them, so changes are kept.

    The summary has a copy, for the report and for a clone.
    """
    if not _judges(node):
        return
    design = Design.model_validate(node.recipe.settings["design"])
    kept = plan.folders.store / "designs" / plan.experiment / f"{node.study}.json"
    known = kept, plan.results / node.study / "summary" / DESIGNS
    history = next(
        (HISTORY.validate_json(path.read_bytes()) for path in known if path.exists()), []
    )
    if history[-1:] != [design]:
        history.append(design)
    write_atomic(kept, HISTORY.dump_json(history))
    if node.kind == "summary" and any(one.is_planned for one in history):
        write_atomic(out / DESIGNS, HISTORY.dump_json(history))
