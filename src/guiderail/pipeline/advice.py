"""What an experiment's guides advise, read from its guidance stages. Nothing is trained."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from guiderail.errors import GuiderailError
from guiderail.llm.cases import Case, read_cases
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.stats.terms import Fidelity


class Advised(NamedTuple):
    """One guidance stage of one arm."""

    study: str
    arm: str
    stage: str
    guide: str
    model: str
    files: tuple[str, ...]  # its prompts
    fidelity: float | None
    constant: float | None  # the fidelity of the best answer, if it were given everywhere
    cases: list[Case]


def _needs_training(plan: Plan, node: Node) -> bool:
    parents = (plan.nodes[id] for id in node.needs.values())
    return node.kind == "train" or any(_needs_training(plan, parent) for parent in parents)


def _stages(plan: Plan) -> Iterator[tuple[dict[str, str], Node]]:
    for summary in (node for node in plan.nodes.values() if node.kind == "summary"):
        for arm in summary.recipe.settings["arms"]:
            for node in (plan.nodes[summary.needs[name]] for name in arm["stages"]):
                guides = node.kind == "guidance" and arm["guide"] != "none"
                if guides and not _needs_training(plan, node):
                    yield arm, node


def bring_up_to_date(plan: Plan, study: str | None) -> None:
    """Snakemake runs the stages, so their results are those that training will use."""
    status = survey(plan)
    nodes = [node for _, node in _stages(plan) if study in (None, node.study)]
    if targets := sorted({str(plan.receipt(n)) for n in nodes if not status[n.id].done}):
        options = ["--config", f"experiment={plan.experiment}", "--quiet", "all"]
        command = [sys.executable, "-P", "-m", "snakemake", *targets, *options]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise GuiderailError("a guidance stage did not finish, so there is no advice to show")


def _mean(shares: Iterator[float | None]) -> float | None:
    known = [share for share in shares if share is not None]
    return fmean(known) if known else None


def _fidelity(folder: Path, cases: list[Case]) -> tuple[float | None, float | None]:
    """A study that measures it only after training gets that of its cases."""
    found = [Fidelity.read(path.parent) for path in folder.rglob(Fidelity.FILE)]
    if not found and (known := [case for case in cases if case.rule]):
        return fmean([not case.differs for case in known], [case.visits for case in known]), None
    return _mean(one.share for one in found), _mean(one.constant for one in found)


def advised(plan: Plan, study: str | None = None) -> list[Advised]:
    found = []
    for arm, node in _stages(plan):
        if study in (None, node.study):
            # A study with a stage for each task names it TASK.ARM.
            name, ending = node.id.rpartition("/")[2], f".{arm['name']}"
            task = name.removesuffix(ending) if name.endswith(ending) else ""
            cases = [c._replace(task=c.task or task) for c in read_cases(plan.folder(node))]
            about = node.study, arm["name"], node.id, arm["guide"], arm["model"]
            shares = _fidelity(plan.folder(node), cases)
            found.append(Advised(*about, tuple(node.recipe.files), *shares, cases))
    return found


def closing_lines(plan: Plan) -> list[str]:
    """For the end of `snakemake guidance`."""
    status = survey(plan)
    if not all(status[node.id].done for _, node in _stages(plan)):
        return []
    lines = [
        f"{one.stage}: fidelity {'unknown' if one.fidelity is None else f'{one.fidelity:.2f}'}"
        for one in advised(plan)
        if one.guide == "model"
    ]
    where = f"{plan.results}/STUDY/guidance"
    look = f"`guiderail advice {plan.experiment}` shows where a model and the rule differ"
    return [*lines, f"the guidance is in {where}; {look}"] if lines else []
