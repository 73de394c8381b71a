"""`guiderail upgrade`: brings the files that an earlier `init` wrote up to date.

Every line that it has no reason to change stays as the user has it, comments and all.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node, SequenceNode

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.io.old_keys import ADDED, NOVELTY_ARM, REMOVED, RENAMED
from guiderail.io.options import OPTIONS
from guiderail.io.yaml_file import MAX_DEPTH
from guiderail.pipeline import layout
from guiderail.pipeline.plan.nodes import KINDS

HAVE_BLIND_ARMS = ("gymnasium", "hanabi", "say_select", "wildfire")
STUDIES = (*HAVE_BLIND_ARMS, "excavation", "manipulation")
# The first workflow made its rules in loops, from these, which `Launch` no longer has.
OUTPUTS = """{
    kind: [f"{LAUNCH.plan.results}/{path}" for path in paths]
    for kind, paths in {
        "dataset": ["{study}/dataset/{name}/receipt.json"],
        "guidance": ["{study}/guidance/{name}/receipt.json"],
        "train": ["{study}/train/{name}/receipt.json"],
        "evaluate": ["{study}/evaluate/{name}/receipt.json"],
        "summary": ["{study}/summary/receipt.json", "{study}/summary.tex", "{study}/verdicts.tex"]
        + ["{study}/%s.csv" % name for name in ("episodes", "summary", "verdicts", "guidance")],
        "figure": ["{study}/figure/{name}/receipt.json"]
        + ["figures/{study}/{name}." + ending for ending in ("png", "pdf", "csv")],
        "animation": ["{study}/animation/{name}/receipt.json", "figures/{study}/{name}.gif"],
        "leaderboard": ["leaderboard/{name}/receipt.json", "leaderboard/{name}.csv"],
        "report": ["report/receipt.json", "report.html"],
    }.items()
}"""
COMMAND = '[*LAUNCH.program, "stage", LAUNCH.plan.experiment, node.id, *LAUNCH.options(node)]'
WORKFLOW_EDITS = {
    r"(?m)^(.*)LAUNCH\.outputs\(\)": rf"STAGE_OUTPUTS = {OUTPUTS}\n\n\n\1STAGE_OUTPUTS",
    r"LAUNCH\.command\b": f"(lambda node: {COMMAND})",
    r"LAUNCH\.targets\b": f"[*{list(KINDS)}, *LAUNCH.studies]",
    r"(?m)^( *)gpu=of\(lambda node\b.*,.*\n(?![\s\S]*gpu_model)": (
        r"\g<0>\1gpu_model=of(lambda node: node.resources.gpu_model),\n"
    ),
}


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def upgrade_project() -> list[Path]:
    """Gives the files that changed. None is written unless all can be."""
    configs = sorted([*layout.STUDIES.glob("*.yaml"), *layout.EXPERIMENTS.glob("*.yaml")])
    new = {file: _upgraded(file, file.read_bytes().decode()) for file in configs}
    new |= outdated_workflow()
    changed = [file for file, text in new.items() if text.encode() != file.read_bytes()]
    for file in changed:
        write_atomic(file, new[file])
    return changed


def outdated_workflow() -> dict[Path, str]:
    """The files of rules that must change, each with its new text."""
    found: dict[Path, str] = {}
    for file in (*Path().glob("Snakefile"), *sorted(Path("workflow").rglob("*.smk"))):
        text = old = file.read_bytes().decode()
        for pattern, replacement in WORKFLOW_EDITS.items():
            text = re.sub(pattern, replacement, text)
        found |= {file: text} if text != old else {}
    return found


def _upgraded(file: Path, text: str) -> str:
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise GuiderailError(f"{file}: mend it, and upgrade again: {error}") from None
    is_study = file.parent == layout.STUDIES
    studies = {file.stem: top} if is_study else _entries(_entries(top).get("studies"))
    edits = set[Edit]()  # an alias would give the same one twice
    for name in STUDIES:
        if isinstance(study := studies.get(name), MappingNode):
            edits.update(_renamed(study, name))
            if name in HAVE_BLIND_ARMS:
                edits.update(_without(REMOVED, study, text))
            if is_study:
                edits.update(_added(ADDED.get(name, {}), study, text))
            if is_study and name in HAVE_BLIND_ARMS:
                edits.update(_blind_arms(_entries(study).get("arms"), text))
            if is_study and name == "gymnasium":
                edits.update(_novelty_arm(_entries(study).get("arms"), text))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _entries(node: Node | None) -> dict[str, Node]:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return {str(key.value).lower(): value for key, value in pairs}


def _renamed(mapping: Node, study: str, under: str = "", depth: int = 0) -> Iterator[Edit]:
    names = {"hanabi": {"rounds": "iterations"}, "excavation": {"rounds": "max_steps"}}.get(
        study, {}
    )
    names = RENAMED if under == "ppo" else names
    for key, value in mapping.value if isinstance(mapping, MappingNode) else ():
        name = str(key.value).lower()
        if name in names:
            yield Edit(key.start_mark.index, key.end_mark.index, names[name])
        if name not in OPTIONS and depth < MAX_DEPTH:  # an alias may lead back to itself
            for part in value.value if isinstance(value, SequenceNode) else [value]:
                yield from _renamed(part, study, under if name == "<<" else name, depth + 1)


def _inserted(entry: str, before: Node, mapping: MappingNode, text: str) -> Edit:
    newline = "\r\n" if "\r\n" in text else "\n"
    gap = ", " if mapping.flow_style else newline + " " * before.start_mark.column
    return Edit(before.start_mark.index, before.start_mark.index, entry + gap)


def _added(keys: dict[str, str], study: MappingNode, text: str) -> Iterator[Edit]:
    """Before `arms`, which every study has."""
    for arms in (key for key, _ in study.value if str(key.value).lower() == "arms"):
        for name in (name for name in keys if name not in _entries(study)):
            yield _inserted(f"{name}: {keys[name]}", arms, study, text)


def _without(name: str, mapping: MappingNode, text: str) -> Iterator[Edit]:
    pairs = mapping.value
    for at, (key, value) in enumerate(pairs):
        if str(key.value).lower() != name:
            continue
        start, end = key.start_mark.index, value.end_mark.index
        if len(pairs) == 1:  # an empty study would be a removed one
            yield Edit(start, end, "" if mapping.flow_style else "{}")
        elif not mapping.flow_style:
            yield Edit(start - key.start_mark.column, text.find("\n", end) + 1 or len(text), "")
        elif at:
            yield Edit(pairs[at - 1][1].end_mark.index, end, "")
        else:
            yield Edit(start, pairs[1][0].start_mark.index, "")


def _novelty_arm(arms: Node | None, text: str) -> Iterator[Edit]:
    """After the first arm, if the study has an unguided arm and no novelty bonus."""
    if isinstance(arms, MappingNode):
        names = [*_entries(arms), *(key for _, arm in arms.value for key in _entries(arm))]
        for name, _ in arms.value[1:2] if "unguided" in names and "novelty" not in names else ():
            yield _inserted(NOVELTY_ARM, name, arms, text)


def _blind_arms(arms: Node | None, text: str) -> Iterator[Edit]:
    """One before each scrambled arm, unless the study has some."""
    if not isinstance(arms, MappingNode):
        return
    keys = [{name: node.value for name, node in _entries(arm).items()} for _, arm in arms.value]
    guides = [str(own.get("guide")).lower() for own in keys]
    for (name, _), own, guide in zip(arms.value, keys, guides, strict=True):
        blind = name.value.lower().replace("scrambled", "blind")
        if guide == "scrambled" and "blind" not in guides and blind not in _entries(arms):
            of = f", of: {own['of']}" if "of" in own else ""
            yield _inserted(f"{blind}: {{guide: blind{of}}}", name, arms, text)
