"""What every benchmark shares: the flag `--tiny`, and the line that it prints for a comparison."""

import argparse
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

TINY_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def command_line(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--tiny", action="store_true", help="only show that it runs; the figures mean nothing"
    )
    return parser


def report(
    name: str,
    unit: str,
    ours: float,
    peer: float | None,
    peer_name: str,
    *,
    lower_is_better: bool = False,
    **more: object,
) -> None:
    """Print one line of JSON. A ratio above 1 favours us.

    A peer of None was left out, as one that must be installed is at the tiny size. Give
    `stated=True` for a peer that was not measured in this run.
    """
    from guiderail.pipeline.cache.provenance import processor  # a peer's Python has no guiderail

    line = {"name": name, "unit": unit, "ours": _rounded(ours)}
    if peer is None:
        line |= {"peer": None, "peer_name": peer_name, "ratio": None, "peer_left_out": True}
    else:
        above, below = (peer, ours) if lower_is_better else (ours, peer)
        ratio = _rounded(above / below) if below else None
        line |= {"peer": _rounded(peer), "peer_name": peer_name, "ratio": ratio}
    print(json.dumps(line | more | {"processor": processor()}), flush=True)


def _rounded(value: float) -> float:
    return float(f"{value:.4g}")


@contextmanager
def scratch_run(seed: int = 0) -> Iterator[SimpleNamespace]:
    """A run's seed, with folders for its checkpoints and events that are then deleted."""
    with tempfile.TemporaryDirectory() as folder:
        yield SimpleNamespace(seed=seed, checkpoints=Path(folder), events=Path(folder, "events"))
