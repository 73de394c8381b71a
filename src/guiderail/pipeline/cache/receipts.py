"""Receipts decide what is done, for Snakemake and DVC alike. They hold no time and no host."""

import shutil
from collections.abc import Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, file_digest, json_text, read_json, write_atomic
from guiderail.pipeline.cache.migrations import current_receipt
from guiderail.pipeline.cache.provenance import read_provenance
from guiderail.pipeline.plan.nodes import Frozen, Node, Plan, Recipe
from guiderail.pipeline.reads.record import Present, Reads, what_changed

FORMAT = 3
UPGRADED, AFTER_ANOTHER = "guiderail was upgraded", "a stage before it changed"


class Receipt(Frozen):
    """Written last, so that a half-written output never counts as done."""

    format: int = FORMAT
    lineage: str
    recipe: Recipe
    reads: Reads
    inputs: dict[str, str]  # a digest of each parent's outputs
    outputs: dict[str, str]  # digests, by path in the experiment's results

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            data = read_json(path)
            if data["format"] > FORMAT:
                raise GuiderailError(f"{path} was written by a newer guiderail; upgrade to use it")
            return cls.model_validate(data if data["format"] == FORMAT else current_receipt(data))
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    @classmethod
    def last(cls, plan: Plan, node: Node) -> Self | None:
        """Even if Snakemake has deleted it, to run the stage again."""
        return cls.read(plan.receipt(node)) or cls.read(set_aside_path(plan, node))

    def write(self, plan: Plan, node: Node) -> None:
        write_atomic(plan.receipt(node), json_text(self.model_dump()))
        set_aside_path(plan, node).unlink(missing_ok=True)

    @cached_property
    def outputs_digest(self) -> str:
        return digest(self.outputs)

    def damaged(self, results: Path) -> str | None:
        for name, expected in self.outputs.items():
            path = results / name
            if not path.is_file() or file_digest(path) != expected:
                return f"{name} {'was changed' if path.is_file() else 'is missing'}"
        return None


def set_aside_path(plan: Plan, node: Node) -> Path:
    return plan.folders.store / "receipts" / plan.experiment / f"{node.id}.json"


@contextmanager
def set_aside(plan: Plan, status: Mapping[str, "Status"]) -> Iterator[None]:
    """Snakemake deletes a receipt as its job starts. If that job is stopped, `accept` needs it."""
    nodes = [n for id, n in plan.nodes.items() if not status[id].done and plan.receipt(n).exists()]
    for node in nodes:
        set_aside_path(plan, node).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(plan.receipt(node), set_aside_path(plan, node))
    yield
    for node in (node for node in nodes if plan.receipt(node).exists()):
        set_aside_path(plan, node).unlink(missing_ok=True)


@dataclass(frozen=True)
class Status:
    stale: str | None  # why the stage must run
    waits_for: str | None  # a parent that is not done

    @property
    def done(self) -> bool:
        return self.reason is None

    @property
    def reason(self) -> str | None:
        return self.stale or (self.waits_for and f"waits for {self.waits_for}")


def survey(plan: Plan, forced: Container[str] = ()) -> dict[str, Status]:
    read = {id: Receipt.read(plan.receipt(node)) for id, node in plan.nodes.items()}
    receipts, present = {id: one for id, one in read.items() if one}, Present(plan.folders)
    found: dict[str, Status] = {}
    for id, node in plan.nodes.items():
        waits_for = next((need for need in node.needs.values() if not found[need].done), None)
        stale = "forced" if id in forced else why_stale(plan, node, read[id], receipts, present)
        found[id] = Status(stale, waits_for)
    return found


def why_stale(
    plan: Plan, node: Node, receipt: Receipt | None, others: Mapping[str, Receipt], present: Present
) -> str | None:
    """`others` has the receipts of the stages that have run."""
    if receipt is None:
        return "has not run"
    if changes := recipe_changes(node, receipt) or present.changes(receipt.reads):
        return changes
    for name, need in node.needs.items():
        if need in others and receipt.inputs.get(name) != others[need].outputs_digest:
            return f"the output of {need} changed"
    lost = None if read_provenance(plan.folder(node)) else "provenance.json is missing or damaged"
    return receipt.damaged(plan.results) or lost


def recipe_changes(node: Node, receipt: Receipt) -> str:
    """Between what a stage was asked to do, and what it would be asked today."""
    if receipt.format < FORMAT:
        return UPGRADED
    if receipt.lineage == node.lineage:
        return ""
    return what_changed(receipt.recipe, node.recipe) or AFTER_ANOTHER


def accept_hint(status: Mapping[str, Status], how: str = "`guiderail accept`") -> str | None:
    """For a user who is about to train again for a change of code."""
    reasons = (s.stale or "" for id, s in status.items() if "/train/" in id)
    if any(r.startswith((UPGRADED, "run ", "functions ", "code ", "packages ")) for r in reasons):
        return f"if the change of code or packages is harmless, {how} keeps the runs"
    return None
