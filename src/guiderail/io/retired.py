"""Settings that an earlier release stored with a key that has since gone."""

from collections.abc import Mapping
from typing import Any

from pydantic import model_validator


def retired(key: str) -> Any:
    """A validator that drops a key from a stage's stored settings, so that its receipt still opens.

    Args:
        key: One that the class no longer has. Where it mattered, the stage now has other settings.
    """

    def without(data: Any) -> Any:
        return {k: v for k, v in data.items() if k != key} if isinstance(data, Mapping) else data

    return model_validator(mode="before")(without)
