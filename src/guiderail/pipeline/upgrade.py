"""`guiderail upgrade`: brings the files that an earlier `init` wrote up to date.

Every line that it has no reason to change stays as the user has it, comments and all.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml
from yaml import MappingNode, Node

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.pipeline import layout

HAVE_BLIND_ARMS = ("gymnasium", "hanabi", "say_select", "wildfire")


class Addition(NamedTuple):
    file: Path
    after: str  # how the line starts that it follows
    line: str

    @property
    def is_missing(self) -> bool:
        """A user's own line for the same key counts as it."""
        key = self.line.partition("=")[0]
        texts = (path.read_text("utf-8") for path in self.file.parent.glob("*.smk"))
        return self.file.is_file() and not any(key in text for text in texts)

    def applied(self, text: str) -> str:
        lines = text.splitlines(keepends=True)
        places = [at for at, old in enumerate(lines) if old.lstrip().startswith(self.after)]
        old = lines[places[0]] if len(places) == 1 else ""
        if not old.partition("#")[0].strip().endswith(","):
            raise GuiderailError(
                f"{self.file} was changed too much; add `{self.line}` beside `{self.after}`"
            )
        lines.insert(places[0] + 1, old.replace(old.strip(), self.line))
        return "".join(lines)


GPU_MODEL = Addition(
    Path("workflow/rules/stages.smk"),
    after="gpu=",
    line="gpu_model=of(lambda node: node.resources.gpu_model),",
)


class Edit(NamedTuple):
    start: int
    end: int
    text: str


def upgrade_project() -> list[Path]:
    """Gives the files that changed. None is written unless all can be."""
    configs = sorted([*layout.STUDIES.glob("*.yaml"), *layout.EXPERIMENTS.glob("*.yaml")])
    old = {file: file.read_bytes().decode() for file in configs}
    new = {file: _upgraded(file, text) for file, text in old.items()}
    if GPU_MODEL.is_missing:
        new[GPU_MODEL.file] = GPU_MODEL.applied(GPU_MODEL.file.read_bytes().decode())
    changed = [file for file, text in new.items() if text != old.get(file)]
    for file in changed:
        write_atomic(file, new[file])
    return changed


def _upgraded(file: Path, text: str) -> str:
    try:
        top = yaml.compose(text, yaml.SafeLoader)
    except yaml.YAMLError as error:
        raise GuiderailError(f"{file}: mend it, and upgrade again: {error}") from None
    is_study = file.parent == layout.STUDIES
    studies = {file.stem: top} if is_study else _entries(_entries(top).get("studies"))
    edits = set[Edit]()  # an alias would give the same one twice
    for name in HAVE_BLIND_ARMS:
        if isinstance(study := studies.get(name), MappingNode):
            edits.update(_without("scramble", study, text))
            if is_study:
                edits.update(_blind_arms(_entries(study).get("arms"), text))
    for start, end, new in sorted(edits, reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _entries(node: Node | None) -> dict[str, Node]:
    pairs = node.value if isinstance(node, MappingNode) else ()
    return {str(key.value).lower(): value for key, value in pairs}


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
            newline = "\r\n" if "\r\n" in text else "\n"
            gap = ", " if arms.flow_style else newline + " " * name.start_mark.column
            at = name.start_mark.index
            yield Edit(at, at, f"{blind}: {{guide: blind{of}}}{gap}")
