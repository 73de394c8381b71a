"""Named arrays in one compressed file, such as the frames of a film."""

from pathlib import Path
from typing import Any

import numpy as np

from guiderail.errors import GuiderailError

FORMAT = 1


def write_arrays(path: Path, **arrays: Any) -> None:
    """Save arrays, with no pickle.

    Args:
        path: A file that ends in `.npz`.
        arrays: Each under its name.
    """
    np.savez_compressed(path, allow_pickle=False, format=FORMAT, **arrays)


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    """The arrays that `write_arrays` saved.

    Args:
        path: The file.
    """
    with np.load(path, allow_pickle=False) as file:
        arrays = dict(file)
    if arrays.pop("format") > FORMAT:
        raise GuiderailError(f"{path} was written by a newer guiderail; upgrade to use it")
    return arrays
