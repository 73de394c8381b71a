"""A training state on disk: one safetensors file, with the one before it kept as a spare."""

import hashlib
import json
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic

FORMAT = 1
LATEST, SPARE = "latest.safetensors", "spare.safetensors"

Scalars = Mapping[str, float]

log = logging.getLogger(__name__)


class Checkpoint(NamedTuple):
    iterations: int  # finished so far
    state: Any
    history: list[Scalars]


def save(folder: Path, checkpoint: Checkpoint) -> None:
    notes = {"format": FORMAT, "chunks": checkpoint.iterations, "history": checkpoint.history}
    arrays = {name: np.array(leaf, order="C") for name, leaf in _leaves(checkpoint.state).items()}
    arrays["notes"] = np.frombuffer(json.dumps(notes).encode(), np.uint8)
    arrays["checksum"] = _checksum(arrays)
    if (folder / LATEST).exists():
        (folder / LATEST).replace(folder / SPARE)
    write_atomic(folder / LATEST, safetensors.numpy.save(arrays))


def load(folder: Path, like: Any) -> Checkpoint | None:
    """The newest whole checkpoint, with its state in the shape of `like`."""
    for path in (folder / LATEST, folder / SPARE):
        if not path.exists():
            continue
        arrays = _read(path)
        if arrays is None:
            log.warning("%s is damaged; falling back to the previous checkpoint", path)
            path.unlink()
            continue
        notes = json.loads(arrays["notes"].tobytes())
        if notes["format"] > FORMAT:
            raise GuiderailError(f"{path} was written by a newer guiderail; upgrade to resume it")
        leaves = [
            jax.random.wrap_key_data(jax.device_put(arrays[name]))
            if _is_key(leaf)
            else arrays[name]
            for name, leaf in zip(_leaves(like), jax.tree.leaves(like), strict=True)
        ]
        state = jax.tree.unflatten(jax.tree.structure(like), leaves)
        return Checkpoint(notes["chunks"], state, notes["history"])
    return None


def not_numbers(state: Any) -> set[str]:
    """The parts of a state that hold a NaN."""
    return {name for name, leaf in _leaves(state).items() if np.isnan(leaf).any()}


def _leaves(state: Any) -> dict[str, Any]:
    """By their paths, with each random key as plain numbers."""
    return {
        f"state{jax.tree_util.keystr(path)}": jax.random.key_data(leaf) if _is_key(leaf) else leaf
        for path, leaf in jax.tree.leaves_with_path(state)
    }


def _is_key(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def _checksum(arrays: Mapping[str, np.ndarray]) -> np.ndarray:
    total = hashlib.sha256()
    for name in sorted(arrays):
        total.update(name.encode() + arrays[name].tobytes())
    return np.frombuffer(total.digest(), np.uint8)


def _read(path: Path) -> dict[str, np.ndarray] | None:
    try:
        arrays = safetensors.numpy.load(path.read_bytes())
    except SafetensorError:
        return None
    stored = arrays.pop("checksum", np.zeros(0))
    return arrays if np.array_equal(stored, _checksum(arrays)) else None
