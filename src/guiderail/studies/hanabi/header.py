"""What a checkpoint says of itself. Reading it needs no JAX, so that config can check it."""

from pathlib import Path
from typing import Literal

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open

from guiderail.studies.hanabi.settings import Network
from guiderail.studies.hanabi.variants import VariantName
from guiderail.study import GuiderailError, Settings

FILE = "weights.safetensors"
KEY = "guiderail.hanabi"


class Header(Settings):
    format: Literal[1] = 1
    variant: VariantName
    network: Network


def read_header(path: Path, variant: str | None = None) -> Header:
    try:
        with safe_open(path, "numpy") as file:
            header = Header.model_validate_json((file.metadata() or {})[KEY])
    except (OSError, SafetensorError, KeyError) as error:
        cause = "it is another kind of weights" if isinstance(error, KeyError) else error
        raise GuiderailError(f"{path}: is not a Hanabi checkpoint ({cause})") from None
    except ValidationError:
        raise GuiderailError(f"{path}: is damaged, or was written by a newer guiderail") from None
    if variant not in (None, header.variant):
        raise GuiderailError(f"{path}: plays the {header.variant} game, and not the {variant} one")
    return header
