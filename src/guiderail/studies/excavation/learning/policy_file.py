"""A policy on disk: guiderail's own, or Terra's as safetensors or as the pickle it was saved in."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError, safe_open

from guiderail.errors import GuiderailError
from guiderail.io.pickles import Call, read_pickle
from guiderail.rl.weights import read_header
from guiderail.studies.excavation.learning.settings import Network
from guiderail.study import Settings

FILE, KEY = "policy.safetensors", "guiderail.excavation"
PICKLES = (".pkl", ".pickle")
MAX_BYTES = 1_000_000_000
TERRA = Network(kind="terra")

_CONFIGS = (
    *("EnvConfig", "AgentConfig", "TargetMapConfig", "ActionMapConfig", "MapConfig"),
    *("ImmutableMapsConfig", "Rewards", "CurriculumConfig"),
)
_NUMPY = ("multiarray._reconstruct", "multiarray.scalar", "numeric._frombuffer")
ALLOWED = {
    *("__main__.TrainConfig", "train.TrainConfig", *(f"terra.config.{name}" for name in _CONFIGS)),
    *(f"numpy.{core}.{name}" for core in ("core", "_core") for name in _NUMPY),
    *("numpy.ndarray", "numpy.dtype", "jax._src.array._reconstruct_array"),
    "flax.core.frozen_dict.FrozenDict",
}
# How the name of an array starts in the pickle, and here.
RENAMED = {
    "agent_state_net/embedding/embedding": "pose_embed",
    "agent_state_net/mlp_one_hot/layers_": "pose/dense",
    "agent_state_net/mlp_continuous/layers_": "load/dense",
    "maps_net/cnn/Conv_": "maps/conv",
    "maps_net/cnn/Dense_": "maps/dense",
    "local_map_net/mlp/layers_": "local/dense",
    "actions_net/embedding/embedding": "history_embed",
    "actions_net/mlp/layers_": "history/dense",
    "mlp_pi/layers_": "policy/dense",
    "mlp_v/layers_": "value/dense",
}
MAX_NESTING, MAX_ARRAYS = 6, 1000


class Header(Settings):
    format: Literal[1] = 1
    network: Network


def network_in(path: Path) -> Network:
    if not path.is_file():
        raise GuiderailError(f"{path}: there is no such policy")
    if path.suffix.lower() in PICKLES:
        return TERRA
    if path.stat().st_size > MAX_BYTES:
        raise GuiderailError(f"{path}: is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        with safe_open(path, "numpy") as file:
            theirs = "pose_embed" in file.keys() and KEY not in (file.metadata() or {})  # noqa: SIM118
    except SafetensorError as error:
        raise GuiderailError(f"{path}: is no policy as safetensors or .pkl ({error})") from None
    return TERRA if theirs else read_header(path, KEY, Header, "excavation").network


def read_policy(path: Path) -> tuple[Network, dict[str, np.ndarray]]:
    network = network_in(path)
    if path.suffix.lower() in PICKLES:
        return network, _from_pickle(path)
    try:
        arrays = safetensors.numpy.load_file(path)
    except (TypeError, AttributeError) as error:  # NumPy lacks some of the format's types
        raise GuiderailError(f"{path}: its weights should be float32 ({error})") from None
    return network, {name.replace(".", "/"): array for name, array in arrays.items()}


def _from_pickle(path: Path) -> dict[str, np.ndarray]:
    saved, arrays = read_pickle(path, ALLOWED), {}
    try:
        for name, call in _leaves(_entries(_entries(saved)["model"])["params"], ()):
            start = next(filter(name.startswith, RENAMED), "")
            arrays[RENAMED.get(start, "") + name.removeprefix(start)] = _array(call)
    except (TypeError, ValueError, LookupError, AttributeError) as error:
        raise GuiderailError(f"{path}: is no Terra checkpoint ({error!r})") from None
    return arrays


def _entries(node: Any) -> Any:
    return node.arguments[0] if isinstance(node, Call) and node.name == "FrozenDict" else node


def _leaves(node: Any, keys: tuple[str, ...]) -> Iterator[tuple[str, Call]]:
    if not isinstance(entries := _entries(node), dict):
        yield "/".join(keys), node
        return
    if not entries or len(keys) > MAX_NESTING:
        raise ValueError("its parameters are empty, or nested too deeply")
    found = (leaf for key, child in entries.items() for leaf in _leaves(child, (*keys, key)))
    for count, leaf in enumerate(found):
        if count >= MAX_ARRAYS:
            raise ValueError(f"it has over {MAX_ARRAYS:,} arrays")
        yield leaf


def _array(call: Call) -> np.ndarray:
    """From the parts that NumPy or JAX would have been handed."""
    if call.name == "_frombuffer":
        content, kind, shape, order = call.arguments
    else:
        state = call.arguments[2] if call.name == "_reconstruct_array" else call.state
        _, shape, kind, by_columns, content = state
        order = "F" if by_columns else "C"
    if (kind.arguments[0], kind.state[1]) != ("f4", "<"):
        raise ValueError("its weights are not float32")
    return np.frombuffer(content, "<f4").reshape(shape, order=order)
