"""The config, prompts and workflow that come with guiderail."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def shipped(name: str | Path = "") -> Path:
    """A file of this repository, by its path from the root. A wheel has them under starter/."""
    starter = PACKAGE / "starter"
    return (starter if starter.is_dir() else PACKAGE.parents[1]) / name
