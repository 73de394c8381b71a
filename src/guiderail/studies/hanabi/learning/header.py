"""What a checkpoint says of itself. Reading it needs no JAX, so that config can check it."""

from pathlib import Path
from typing import Literal

from guiderail.envs.hanabi.variants import VariantName
from guiderail.errors import GuiderailError
from guiderail.rl import weights
from guiderail.studies.hanabi.settings import Network
from guiderail.study import Settings

FILE = "weights.safetensors"
KEY = "guiderail.hanabi"


class Header(Settings):
    format: Literal[1] = 1
    variant: VariantName
    network: Network
    instruction: str = ""  # that it was trained to follow


def read_header(path: Path, variant: str | None = None) -> Header:
    header = weights.read_header(path, KEY, Header, "Hanabi")
    if variant not in (None, header.variant):
        raise GuiderailError(f"{path}: plays the {header.variant} game, and not the {variant} one")
    return header
