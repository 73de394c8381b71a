"""`guiderail upgrade`: brings the files that an earlier `init` wrote up to date, line by line."""

from pathlib import Path
from typing import NamedTuple

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic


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


GPU_MODEL = Addition(
    Path("workflow/rules/stages.smk"),
    after="gpu=",
    line="gpu_model=of(lambda node: node.resources.gpu_model),",
)


def upgrade_project() -> list[Path]:
    """Gives the files that changed. Every other line of them stays as the user has it."""
    missing = [addition for addition in (GPU_MODEL,) if addition.is_missing]
    for file, after, line in missing:
        lines = file.read_bytes().decode().splitlines(keepends=True)
        places = [at for at, old in enumerate(lines) if old.lstrip().startswith(after)]
        old = lines[places[0]] if len(places) == 1 else ""
        if not old.partition("#")[0].strip().endswith(","):
            raise GuiderailError(f"{file} was changed too much; add `{line}` beside `{after}`")
        lines.insert(places[0] + 1, old.replace(old.strip(), line))
        write_atomic(file, "".join(lines))
    return [addition.file for addition in missing]
