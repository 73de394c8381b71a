"""Finished runs are kept in the store, so more seeds, or a renamed arm, train nothing twice."""

import logging
import re
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from guiderail.files import (
    digest,
    empty_folder,
    file_digest,
    files_under,
    json_text,
    read_json,
    write_atomic,
)
from guiderail.llm.client import Client
from guiderail.llm.transcript import TRANSCRIPT
from guiderail.locks import in_turn
from guiderail.pipeline import layout
from guiderail.pipeline.plan import Node, Plan
from guiderail.pipeline.provenance import Stopwatch
from guiderail.pipeline.receipts import Receipt
from guiderail.study import Run, seed_folder

FORMAT = 1
SEED_FOLDER = re.compile(r"seed_\d+")

Inputs = list[tuple[str, str, str]]  # a parent, a path in it, and a digest

log = logging.getLogger(__name__)


@dataclass
class Runs:
    plan: Plan
    node: Node
    parents: dict[str, Receipt]
    out: Path
    client: Callable[[Path], Client]  # given a journal
    provenance: dict[int, dict[str, Any]] = field(default_factory=dict)

    def each_seed(self, train: Callable[[Run], None]) -> None:
        parents = self._inputs_by_parent()
        for seed in self.node.recipe.settings["seeds"]:
            recipe = self.node.recipe.model_dump()
            recipe["settings"]["seeds"] = [seed]
            key = digest([recipe, *_inputs_of(seed, parents)])
            folder = layout.STORE / "runs" / key[:32]
            with in_turn(folder / "lock", f"another job that is training the same seed {seed}"):
                finished = _finished(folder)
                if finished:
                    log.info("seed %d: finished earlier, in %s", seed, folder)
                provenance = finished or self._train(seed, folder, train)
                shutil.copytree(folder / "out", self.out / seed_folder(seed))
            self.provenance[seed] = provenance | {"from_store": bool(finished)}

    def _inputs_by_parent(self) -> list[dict[str, Inputs]]:
        """Each parent's files under the seed folder that holds them, or "" if none does."""
        parents = []
        for name, receipt in self.parents.items():
            owned: dict[str, Inputs] = {}
            for path, content in receipt.outputs.items():
                inner = path.removeprefix(f"{self.node.needs[name]}/")
                top = inner.partition("/")[0]
                owner = top if SEED_FOLDER.fullmatch(top) else ""
                owned.setdefault(owner, []).append((name, inner, content))
            parents.append(owned)
        return parents

    def _train(self, seed: int, folder: Path, train: Callable[[Run], None]) -> dict[str, Any]:
        out, checkpoints = empty_folder(folder / "out"), folder / "checkpoints"
        checkpoints.mkdir(exist_ok=True)
        resumed = bool(files_under(checkpoints))
        events = (
            layout.LOGS / self.plan.experiment / "tensorboard" / self.node.id / seed_folder(seed)
        )
        model, watch = self.client(folder / "journal.jsonl"), Stopwatch(self.node)
        train(Run(seed=seed, out=out, checkpoints=checkpoints, events=events, model=model))
        model.save_transcript(out / TRANSCRIPT)
        settings = self.node.recipe.settings | {"seeds": [seed]}
        provenance = watch.provenance(settings=settings, resumed=resumed)
        record = {"format": FORMAT, "outputs": _digests(out), "provenance": provenance}
        write_atomic(folder / "finished.json", json_text(record))
        shutil.rmtree(checkpoints)
        return provenance


def _inputs_of(seed: int, parents: list[dict[str, Inputs]]) -> tuple[Inputs | None, Inputs | None]:
    """What all seeds share, and what is this one's own.

    A parent with no folder for the seed, such as a warm start with a seed of its own, counts whole.
    """
    shared: Inputs = []
    own: Inputs = []
    for owned in parents:
        own += owned.get(seed_folder(seed), [])
        for owner in [""] if seed_folder(seed) in owned else owned:
            shared += owned.get(owner, [])
    return shared or None, own or None


def _digests(folder: Path) -> dict[str, str]:
    return {name: file_digest(folder / name) for name in files_under(folder)}


def _finished(folder: Path) -> dict[str, Any] | None:
    """The provenance of a run that is finished and whole."""
    try:
        record = read_json(folder / "finished.json")
        if record["outputs"] == _digests(folder / "out"):
            return dict(record["provenance"])
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError):
        pass
    log.warning("the finished run in %s is damaged, so it is trained again", folder)
    return None
