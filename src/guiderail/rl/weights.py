"""Trained weights as one safetensors file, whose header says what network they belong to.

Reading a header needs no JAX, so that config can check it.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError, safe_open

from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic

__all__ = ["as_tree", "load_tree", "read_header", "save_tree"]

Header = TypeVar("Header", bound=BaseModel)


def read_header(path: Path, key: str, header: type[Header], study: str) -> Header:
    """The header of a weights file. It needs no JAX.

    Args:
        path: The file.
        key: Under which `save_tree` put it.
        header: Its class.
        study: What to call such a file in a message.
    """
    try:
        with safe_open(path, "numpy") as file:
            return header.model_validate_json((file.metadata() or {})[key])
    except (OSError, SafetensorError, KeyError) as error:
        cause = "it is another kind of weights" if isinstance(error, KeyError) else error
        raise GuiderailError(f"{path}: is not a {study} checkpoint ({cause})") from None
    except ValidationError:
        raise GuiderailError(f"{path}: is damaged, or was written by a newer guiderail") from None


def save_tree(path: Path, tree: Any, key: str, header: BaseModel) -> None:
    """Save weights as safetensors.

    Args:
        path: The file.
        tree: Nested dicts of arrays.
        key: Names the header, and so the kind of file.
        header: Says what network they belong to.
    """
    import numpy as np
    import safetensors.numpy

    arrays = {name: np.array(array, order="C") for name, array in _named(tree).items()}
    write_atomic(path, safetensors.numpy.save(arrays, {key: header.model_dump_json()}))


def load_tree(path: Path, like: Any) -> Any:
    """What `save_tree` saved. Weights that do not fit, or are not finite, are refused.

    Args:
        path: The file.
        like: A tree with the names and shapes that they should have.
    """
    import safetensors.numpy

    return as_tree(path, safetensors.numpy.load_file(path), like)


def as_tree(path: Path, arrays: Mapping[str, Any], like: Any) -> Any:
    """As `load_tree`, for arrays that have been read already.

    Args:
        path: Names them in a message.
        arrays: By their paths in the tree, joined with `/`.
        like: As in `load_tree`.
    """
    import jax
    import numpy as np

    wanted = _named(like)
    for name in sorted(wanted.keys() | arrays.keys()):
        if name not in wanted.keys() & arrays.keys() or arrays[name].shape != wanted[name].shape:
            raise GuiderailError(f"{path}: '{name}' does not fit the network that it names")
        if not np.isfinite(arrays[name]).all():
            raise GuiderailError(f"{path}: '{name}' is not finite; its training diverged")
    return jax.device_put(jax.tree.unflatten(jax.tree.structure(like), [arrays[n] for n in wanted]))


def _named(tree: Any) -> dict[str, Any]:
    import jax

    leaves = jax.tree.leaves_with_path(tree)
    return {jax.tree_util.keystr(path, simple=True, separator="/"): leaf for path, leaf in leaves}
