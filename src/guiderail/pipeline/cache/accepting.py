"""`guiderail accept`: results stay done across a change of code or packages that is harmless."""

import json
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from guiderail.io.files import json_text, write_atomic
from guiderail.io.shipped import PACKAGE
from guiderail.pipeline import layout
from guiderail.pipeline.cache.provenance import code_version, read_provenance
from guiderail.pipeline.cache.receipts import FORMAT, UPGRADED, Receipt, why_stale
from guiderail.pipeline.cache.run_store import Finished, StoredRun, every_finished
from guiderail.pipeline.plan.nodes import KEPT_KINDS, Node, Plan, Recipe
from guiderail.pipeline.reads.digests import MISSING
from guiderail.pipeline.reads.packages import PYTHON
from guiderail.pipeline.reads.readers import SERVING
from guiderail.pipeline.reads.record import OWN_CODE, Present, Reads, what_changed
from guiderail.study import seed_folder

HARMLESS = ("marked",)  # settings that earlier releases lacked, and that change no result


@dataclass(frozen=True)
class Kept:
    changes: str
    seeds: list[int]  # of its finished runs
    whole: bool  # or else it runs again, and takes those seeds from the store


@dataclass
class Acceptance:
    """Call `accept`, and then read `kept` and `refused`.

    Attributes:
        trial: Runs a dataset stage, to see what the user's code reads today. Without it, the user's
            code is out of reach, and all that concerns it is left as it was recorded.
    """

    plan: Plan
    dry_run: bool
    trial: Callable[[Node], Reads] | None
    kept: dict[str, Kept] = field(default_factory=dict)
    refused: dict[str, str] = field(default_factory=dict)  # why each of these must run again

    def __post_init__(self) -> None:
        self._present = Present(self.plan.folders)
        self._done: dict[str, Receipt] = {}
        self._last: dict[str, Receipt] = {}  # done or not
        self._stored: dict[tuple[str, str], list[tuple[StoredRun, Finished]]] = {}

    def accept(self) -> None:
        for run, record in every_finished(self.plan):
            self._stored.setdefault((record.stage, record.given), []).append((run, record))
        for id, node in self.plan.nodes.items():
            if old := Receipt.last(self.plan, node):
                self._last[id] = old
                self._accept_stage(node, old)
            if id not in self._done and node.kind in KEPT_KINDS:
                self._keep_interrupted(node)

    def _today(self, reads: Reads) -> Reads:
        """With the state that its code and packages have now."""
        return Reads.of(
            (kind, name, self._present.state(kind, name) if self._takes(kind, name) else state)
            for kind, name, state in reads.states()
        )

    def _takes(self, kind: str, name: str) -> bool:
        in_reach = name.startswith(OWN_CODE) or bool(self.trial)
        return kind == "packages" or (kind == "code" and in_reach)

    def _in_reach(self, reads: Reads) -> Reads:
        return reads if self.trial else Reads()

    def _accept_stage(self, node: Node, old: Receipt) -> None:
        now, recipe = self._today(old.reads), _respelt(old.recipe, node.recipe)
        updated = recipe.with_code_of(node.recipe)
        changes = "; ".join(
            filter(None, [what_changed(recipe, updated), what_changed(old.reads, now)])
        )
        changes = changes if old.format == FORMAT else UPGRADED
        made = {"inputs": old.inputs, "outputs": old.outputs}
        new = Receipt(lineage=node.lineage, recipe=node.recipe, reads=self._in_reach(now), **made)
        parents = {id: self._last[id] for id in node.needs.values() if id in self._last}
        fault = what_changed(_with_seeds_of(updated, node.recipe), node.recipe) or why_stale(
            self.plan, node, new, parents, self._present
        )
        if fault or (changes and node.kind not in KEPT_KINDS):
            self.refused |= {node.id: fault} if fault and node.kind in KEPT_KINDS else {}
            return
        whole = updated == node.recipe and all(id in self._done for id in node.needs.values())
        provenance = read_provenance(self.plan.folder(node)) or {}
        if changes:
            now = self._with_new_reads(node, old.reads, whole)
            provenance = _noting(provenance, changes)
            provenance["runs"] = {s: _noting(p, changes) for s, p in provenance["runs"].items()}
            seeds = self._keep_runs(node, now, provenance["runs"])
            if whole or seeds:
                self.kept[node.id] = Kept(changes, seeds, whole)
        if whole and (node.kind != "report" or not self.kept):
            self._done[node.id] = new = new.model_copy(update={"reads": now})
            self._write(node, new, provenance, changed=bool(changes))

    def _write(self, node: Node, new: Receipt, provenance: dict[str, Any], changed: bool) -> None:
        on_disk = Receipt.read(self.plan.receipt(node))
        if self.dry_run or (on_disk and on_disk.model_dump() == new.model_dump()):
            return
        if changed:  # the report shows provenance, which no receipt hashes
            self.plan.receipt(self.plan.nodes["report"]).unlink(missing_ok=True)
            write_atomic(self.plan.folder(node) / layout.PROVENANCE, json_text(provenance))
        new.write(self.plan, node)

    def _with_new_reads(self, node: Node, old: Reads, whole: bool) -> Reads:
        """Today's code may read what the old did not, and the stage does not run to show it.

        So a dataset stage shows what the user's code reads, for all that come after it. If our own
        code has changed, all of it that the study could load counts.
        """
        now = self._today(old)
        found = [self._done[id].reads for id in node.needs.values() if id in self._done]
        is_users = node.recipe.functions or any(not name.startswith(OWN_CODE) for name in now.code)
        if self.trial and is_users and whole and node.kind == "dataset":
            found += [] if node.model or self.dry_run else [self.trial(node)]
        new = [entry for reads in found for entry in reads.states() if OWN_CODE not in entry[1]]
        if any(old.code[name] != now.code[name] for name in now.code if name.startswith(OWN_CODE)):
            new += [("code", n, self._present.state("code", n)) for n in _own_modules(node.study)]
        new.append(("packages", PYTHON, self._present.state("packages", PYTHON)))
        gone = [(k, n, None) for k, n, state in now.states() if OWN_CODE in n and state == MISSING]
        return Reads.of([*new, *now.states(), *gone])

    def _runs(self, node: Node) -> list[StoredRun]:
        if not all(id in self._last for id in node.needs.values()):
            return []
        return StoredRun.of(
            self.plan, node, {name: self._last[id] for name, id in node.needs.items()}
        )

    def _keep_runs(self, node: Node, reads: Reads, provenances: dict[str, Any]) -> list[int]:
        """From the results, since a clone has no store."""
        runs = [run for run in self._runs(node) if str(run.seed) in provenances]
        for run in runs:
            folder = self.plan.folder(node) / seed_folder(run.seed)
            self._store(node, run, folder, reads, provenances[str(run.seed)])
        return [run.seed for run in runs]

    def _keep_interrupted(self, node: Node) -> None:
        """The runs that the stage has finished since it last finished as a whole."""
        for run, earlier, record in list(self._interrupted(node)):
            changes = "code or packages changed"
            if not self._present.changes(self._in_reach(self._today(record.reads))):
                reads = self._with_new_reads(node, record.reads, whole=False)
                self._store(node, run, earlier.out, reads, _noting(record.provenance, changes))
                self.kept.setdefault(node.id, Kept(changes, [], False)).seeds.append(run.seed)

    def _interrupted(self, node: Node) -> Iterator[tuple[StoredRun, StoredRun, Finished]]:
        folder, kept = self.plan.folder(node), self.kept.get(node.id)
        since = (read_provenance(folder) or {}).get("started", "")
        for run in self._runs(node):
            found = self._stored.get((folder.as_posix(), run.given))
            if found and not (kept and run.seed in kept.seeds) and not self._is_current(run):
                earlier, record = max(found, key=lambda pair: pair[1].provenance["started"])
                if record.provenance["started"] >= since and earlier.finished():
                    yield run, earlier, record

    def _is_current(self, run: StoredRun) -> bool:
        record = run.finished()
        if not record or record.reads != self._today(record.reads):
            return False
        return not self._present.changes(self._in_reach(record.reads))

    def _store(
        self, node: Node, run: StoredRun, files: Path, reads: Reads, provenance: dict[str, Any]
    ) -> None:
        if self.dry_run or self._is_current(run):
            return
        with run.lock():
            run.discard()
            if files != run.out:
                shutil.rmtree(run.out, ignore_errors=True)
                shutil.copytree(files, run.out) if files.exists() else run.out.mkdir()
            run.finish(self.plan.folder(node), reads, provenance)


@cache
def _own_modules(study: str) -> list[str]:
    """All but those that report, that only serve, or that belong to another study."""
    others = {path.name for path in (PACKAGE / "studies").iterdir()} - {study, "__init__.py"}
    paths = (path.relative_to(PACKAGE.parent) for path in PACKAGE.rglob("*.py"))
    return [
        path.as_posix()
        for path in paths
        if not (
            SERVING.match(".".join(path.parts)) or {"report", "starter", *others} & {*path.parts}
        )
    ]


def _respelt(old: Recipe, new: Recipe) -> Recipe:
    """With its settings, and the names of its prompts and functions, as they are spelt today."""
    if old.settings == new.settings:
        return old
    text, names = json.dumps(old.settings), {state: name for name, state in new.files.items()}
    moved = {n: names[state] for n, state in old.files.items() if n[0] == "/" and state in names}
    given = {f"__main__:{name.partition(':')[2]}": name for name in new.functions}
    for name, today in (given | moved).items():
        text = text.replace(json.dumps(name), json.dumps(today))
    files = {moved.get(name, name): state for name, state in old.files.items()}
    added = {key: new.settings[key] for key in HARMLESS if key in new.settings}
    try:
        settings = resolve_name(new.settings_class).model_validate(added | json.loads(text))
    except ValueError:
        return old
    return old.model_copy(update={"settings": settings.model_dump(mode="json"), "files": files})


def _with_seeds_of(old: Recipe, new: Recipe) -> Recipe:
    """Other seeds leave each finished run as good as it was."""
    seeds = {key: value for key, value in new.settings.items() if key == "seeds"}
    return old.model_copy(update={"settings": old.settings | seeds})


def _noting(provenance: dict[str, Any], changes: str) -> dict[str, Any]:
    date = datetime.now(UTC).isoformat(timespec="seconds")
    note = {"date": date, "changes": changes, "code_version": code_version()}
    return provenance | {"accepted": [*provenance.get("accepted", ()), note]}
