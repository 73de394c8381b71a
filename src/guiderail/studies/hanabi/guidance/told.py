"""What an agent is told: an instruction, and the prior that a guidance stage made of it."""

from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.text import read_text

PRIOR = "prior.csv"
LABELS = ("row", "last_action", "touched_mask")  # its first columns: which last move a row is for
MAX_INSTRUCTION_BYTES = 20_000


def read_instruction(path: Path) -> str:
    if text := " ".join(read_text(path, MAX_INSTRUCTION_BYTES).split()):
        return text
    raise GuiderailError(f"{path}: the instruction is empty")


def load_prior(folder: Path) -> list[list[float]]:
    """As a stage wrote it. Users' files go through `prior_file`, on which no run depends."""
    _, *rows = (folder / PRIOR).read_text("utf-8").splitlines()
    return [[float(logit) for logit in row.split(",")[len(LABELS) :]] for row in rows]
