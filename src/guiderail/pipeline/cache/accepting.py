"""`guiderail accept`: results stay done across a change of code or packages that is harmless."""

import logging
import shutil
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, write_atomic
from guiderail.pipeline import layout
from guiderail.pipeline.cache.provenance import code_version, read_provenance
from guiderail.pipeline.cache.receipts import (
    Receipt,
    recipe_changes,
    set_aside_path,
    survey,
    what_changed,
    why_stale,
)
from guiderail.pipeline.cache.run_store import Finished, StoredRun, every_finished
from guiderail.pipeline.plan.nodes import Node, Plan, Recipe
from guiderail.pipeline.runner import loads_of, run_stage
from guiderail.pipeline.schedulers import dvc_lock
from guiderail.pipeline.tracking.code import Tracker
from guiderail.pipeline.tracking.loaded import Loaded
from guiderail.study import seed_folder

# Tables, verdicts and figures take seconds, so today's code always makes them.
KEPT_KINDS = ("dataset", "guidance", "train", "evaluate")

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Kept:
    changes: str
    seeds: list[int]  # of its finished runs
    whole: bool  # or else it runs again, and takes those seeds from the store


def accept_changes(plan: Plan, *, dry_run: bool = False) -> tuple[dict[str, Kept], dict[str, str]]:
    """The stages that are kept, and why each of the others that has a result must run again."""
    acceptance = _Acceptance(plan, dry_run)
    with nullcontext() if dry_run else layout.sole_run(plan.experiment):
        acceptance.accept()
    return acceptance.kept, acceptance.refused


def finish_accepting(plan: Plan) -> int:
    """Write the report if it alone is left, and tell DVC. Counts the stages still to run."""
    left = [id for id, status in survey(plan).items() if not status.done]
    if left == ["report"]:
        run_stage(plan, plan.nodes[left.pop()])
    try:
        dvc_lock.record(plan)
    except GuiderailError as error:
        log.warning("warning: %s", error)
    return len(left)


@dataclass
class _Acceptance:
    plan: Plan
    dry_run: bool
    kept: dict[str, Kept] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # why each of these must run again

    def __post_init__(self) -> None:
        self._tracker = Tracker()
        self._done: dict[str, Receipt] = {}
        self._last: dict[str, Receipt] = {}  # done or not
        self._stored: dict[tuple[str, str], list[tuple[StoredRun, Finished]]] = {}

    def accept(self) -> None:
        for run, record in every_finished():
            self._stored.setdefault((record.stage, record.given), []).append((run, record))
        for id, node in self.plan.nodes.items():
            old = Receipt.read(self.plan.receipt(node))
            if old := old or Receipt.read(set_aside_path(self.plan, node)):
                self._last[id] = old
                self._accept_stage(node, old)
            if id not in self._done and node.kind in KEPT_KINDS:
                self._keep_interrupted(node)

    def _accept_stage(self, node: Node, old: Receipt) -> None:
        now = old.loaded.now(node.recipe, self._tracker)
        updated = _upgraded(old.recipe, node.recipe).with_code_of(node.recipe)
        changes = recipe_changes(old, old.recipe.with_code_of(node.recipe))
        changes = changes or what_changed(old.loaded, now)
        made = {"inputs": old.inputs, "outputs": old.outputs}
        new = Receipt(lineage=node.lineage, recipe=node.recipe, loaded=now, **made)
        parents = {id: self._last[id] for id in node.needs.values() if id in self._last}
        fault = (
            what_changed(_with_seeds_of(updated, node.recipe), node.recipe)
            or what_changed(old.loaded.model_copy(update={"schemas": now.schemas}), old.loaded)
            or _changed_assets(old, node.recipe)
            or why_stale(self.plan, node, new, parents, self._tracker)
        )
        if fault or (changes and node.kind not in KEPT_KINDS):
            self.refused |= {node.id: fault} if fault and node.kind in KEPT_KINDS else {}
            return
        whole = updated == node.recipe and all(id in self._done for id in node.needs.values())
        provenance = read_provenance(self.plan.folder(node)) or {}
        if changes:
            new = new.model_copy(update={"loaded": now | self._newly_loaded(node, whole)})
            provenance = _noting(provenance, changes)
            provenance["runs"] = {s: _noting(p, changes) for s, p in provenance["runs"].items()}
            seeds = self._keep_runs(node, new.loaded, provenance["runs"])
            if whole or seeds:
                self.kept[node.id] = Kept(changes, seeds, whole)
        if whole and (node.kind != "report" or not self.kept):
            self._done[node.id] = new
            self._write(node, new, provenance, changed=bool(changes))

    def _write(self, node: Node, new: Receipt, provenance: dict[str, Any], changed: bool) -> None:
        on_disk = Receipt.read(self.plan.receipt(node))
        if self.dry_run or (on_disk and on_disk.model_dump() == new.model_dump()):
            return
        if changed:  # the report shows provenance, which no receipt hashes
            self.plan.receipt(self.plan.nodes["report"]).unlink(missing_ok=True)
            write_atomic(self.plan.folder(node) / layout.PROVENANCE, json_text(provenance))
        new.write(self.plan, node)

    def _newly_loaded(self, node: Node, whole: bool) -> Loaded:
        """Today's code may load what the old did not. A dataset stage shows that for its study."""
        if self.dry_run or not node.watched:
            return Loaded()
        if whole and node.kind == "dataset" and node.imports and not node.model:
            found = loads_of(self.plan, node)
        else:
            found = Loaded()
        for parent in (self._done[id] for id in node.needs.values() if id in self._done):
            found |= parent.loaded.model_copy(update={"schemas": {}})
        return found

    def _runs(self, node: Node) -> list[StoredRun]:
        if not all(id in self._last for id in node.needs.values()):
            return []
        return StoredRun.of(
            self.plan, node, {name: self._last[id] for name, id in node.needs.items()}
        )

    def _keep_runs(self, node: Node, loaded: Loaded, provenances: dict[str, Any]) -> list[int]:
        """From the results, since a clone has no store."""
        runs = [run for run in self._runs(node) if str(run.seed) in provenances]
        for run in runs:
            folder = self.plan.folder(node) / seed_folder(run.seed)
            self._store(node, run, folder, loaded, provenances[str(run.seed)])
        return [run.seed for run in runs]

    def _keep_interrupted(self, node: Node) -> None:
        """The runs that the stage has finished since it last finished as a whole."""
        for run, earlier, record in list(self._interrupted(node)):
            changes = "code or packages changed"
            loaded = record.loaded.now(node.recipe, self._tracker)
            if loaded.schemas == record.loaded.schemas:
                loaded |= self._newly_loaded(node, whole=False)
                self._store(node, run, earlier.out, loaded, _noting(record.provenance, changes))
                self.kept.setdefault(node.id, Kept(changes, [], False)).seeds.append(run.seed)

    def _interrupted(self, node: Node) -> Iterator[tuple[StoredRun, StoredRun, Finished]]:
        folder, kept = self.plan.folder(node), self.kept.get(node.id)
        since = (read_provenance(folder) or {}).get("started", "")
        for run in self._runs(node):
            found = self._stored.get((folder.as_posix(), run.given))
            if found and not (kept and run.seed in kept.seeds) and not self._is_current(node, run):
                earlier, record = max(found, key=lambda pair: pair[1].provenance["started"])
                if record.provenance["started"] >= since and earlier.finished():
                    yield run, earlier, record

    def _is_current(self, node: Node, run: StoredRun) -> bool:
        record = run.finished()
        return bool(record and record.loaded == record.loaded.now(node.recipe, self._tracker))

    def _store(
        self, node: Node, run: StoredRun, files: Path, loaded: Loaded, provenance: dict[str, Any]
    ) -> None:
        if self.dry_run or self._is_current(node, run):
            return
        with run.lock():
            run.discard()
            if files != run.out:
                shutil.rmtree(run.out, ignore_errors=True)
                shutil.copytree(files, run.out) if files.exists() else run.out.mkdir()
            run.finish(self.plan.folder(node), loaded, provenance)


def _upgraded(old: Recipe, new: Recipe) -> Recipe:
    """With its settings as today's class spells them: a new key has its default."""
    if old.settings == new.settings:
        return old
    try:
        settings = resolve_name(new.settings_class).model_validate(old.settings)
    except ValueError:
        return old
    return old.model_copy(update={"settings": settings.model_dump(mode="json")})


def _changed_assets(old: Receipt, recipe: Recipe) -> str:
    """They are data. A receipt of format 1 lists only some."""
    before, now = old.recipe.assets, recipe.assets
    names = before | now if old.format > 1 else before
    changed = [name for name in names if before.get(name) != now.get(name)]
    return f"data changed: {', '.join(changed)}" if changed else ""


def _with_seeds_of(old: Recipe, new: Recipe) -> Recipe:
    """Other seeds leave each finished run as good as it was."""
    seeds = {key: value for key, value in new.settings.items() if key == "seeds"}
    return old.model_copy(update={"settings": old.settings | seeds})


def _noting(provenance: dict[str, Any], changes: str) -> dict[str, Any]:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    note = {"date": date, "changes": changes, "code_version": code_version()}
    return provenance | {"accepted": [*provenance.get("accepted", ()), note]}
