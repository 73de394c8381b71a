"""Receipts decide what is done, for Snakemake and DVC alike. They hold no time and no host."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from guiderail.errors import GuiderailError
from guiderail.files import digest, file_digest, read_json
from guiderail.pipeline.plan import Frozen, Node, Plan, Recipe

FORMAT = 1


class Receipt(Frozen):
    """Written last, so that a half-written output never counts as done."""

    format: int = FORMAT
    lineage: str
    recipe: Recipe
    inputs: dict[str, str]  # a digest of each parent's outputs
    outputs: dict[str, str]  # digests, by path in the experiment's results

    @classmethod
    def read(cls, path: Path) -> Self | None:
        try:
            data = read_json(path)
            if data["format"] > FORMAT:
                raise GuiderailError(f"{path} was written by a newer guiderail; upgrade to use it")
            return cls.model_validate(data)
        except (FileNotFoundError, ValueError, KeyError, TypeError):
            return None

    def damaged(self, results: Path) -> str | None:
        for name, expected in self.outputs.items():
            path = results / name
            if not path.is_file() or file_digest(path) != expected:
                return f"{name} {'was changed' if path.is_file() else 'is missing'}"
        return None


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


def survey(plan: Plan) -> dict[str, Status]:
    receipts = {id: Receipt.read(plan.receipt(node)) for id, node in plan.nodes.items()}
    outputs = {id: digest(receipt.outputs) for id, receipt in receipts.items() if receipt}
    found: dict[str, Status] = {}
    for id, node in plan.nodes.items():
        waits_for = next((need for need in node.needs.values() if not found[need].done), None)
        found[id] = Status(_why_stale(plan, node, receipts[id], outputs), waits_for)
    return found


def _why_stale(
    plan: Plan, node: Node, receipt: Receipt | None, outputs: dict[str, str]
) -> str | None:
    """`outputs` has a digest for each stage that has run."""
    if receipt is None:
        return "has not run"
    if receipt.lineage != node.lineage:
        return what_changed(receipt.recipe, node.recipe) or "a stage before it changed"
    for name, need in node.needs.items():
        if need in outputs and receipt.inputs.get(name) != outputs[need]:
            return f"the output of {need} changed"
    return receipt.damaged(plan.results)


def what_changed(old: Recipe, new: Recipe) -> str:
    changes = []
    for (part, before), (_, after) in zip(old, new, strict=True):
        if isinstance(before, dict) and isinstance(after, dict):
            keys = [key for key in after | before if before.get(key) != after.get(key)]
            more = f" and {len(keys) - 3} more" if len(keys) > 3 else ""
            changes += [f"{part} changed: {', '.join(keys[:3])}{more}"] if keys else []
        elif before != after:
            changes.append(f"{part} changed")
    return "; ".join(changes)
