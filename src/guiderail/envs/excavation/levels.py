"""The kinds of site, by the names of their folders in a Terra dataset."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from guiderail.errors import suggest

FOLDERS = {
    "foundations": "foundations",
    "single": "trenches/single",
    "double": "trenches/double",
    "double_diagonal": "trenches/double_diagonal",
    "triple": "trenches/triple",
    "triple_diagonal": "trenches/triple_diagonal",
    "foundations_large": "foundations_large",
    "site_128": "site_128",
}
LEVELS = tuple(FOLDERS)
TERRA_LEVELS = LEVELS[:6]  # those that `--level_index` numbers
SIZE, MAX_SIZE, MIN_SIZE = 64, 128, 16  # cells a side


def max_steps(level: str) -> int:
    """An episode of training ends one step after these, as it does in Terra."""
    return 500 if level == "foundations_large" else 400


def _level(name: Any) -> str:
    """By its name, its folder or Terra's index."""
    known = {**dict(zip("012345", LEVELS, strict=False)), **{f: n for n, f in FOLDERS.items()}}
    level = known.get(str(name).lower(), str(name).lower())
    if level not in LEVELS:
        raise ValueError(f"unknown level; {suggest(level, LEVELS)}")
    return level


Level = Annotated[str, BeforeValidator(_level)]
