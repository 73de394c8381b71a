"""An agent as one safetensors file, which holds all that it needs to play."""

from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from guiderail.files import write_atomic
from guiderail.studies.hanabi.agents import Agent
from guiderail.studies.hanabi.header import KEY, Header, read_header
from guiderail.studies.hanabi.variants import VARIANTS
from guiderail.study import GuiderailError


def _arrays(agent: Agent) -> dict[str, np.ndarray]:
    return {**flatten_dict(agent.params, sep="/"), "bonus": agent.bonus}  # type: ignore[no-untyped-call,dict-item]


def save_agent(path: Path, agent: Agent) -> None:
    header = Header(variant=agent.variant.name, network=agent.network)
    arrays = {name: np.array(array, order="C") for name, array in _arrays(agent).items()}
    write_atomic(path, safetensors.numpy.save(arrays, {KEY: header.model_dump_json()}))


def load_agent(path: Path, variant: str | None = None) -> Agent:
    header = read_header(path, variant)
    shape = VARIANTS[header.variant], header.network
    wanted = _arrays(jax.eval_shape(lambda: Agent.new(*shape, jax.random.key(0))))
    arrays = safetensors.numpy.load_file(path)
    for name in sorted(wanted.keys() | arrays.keys()):
        if name not in wanted.keys() & arrays.keys() or arrays[name].shape != wanted[name].shape:
            raise GuiderailError(f"{path}: '{name}' does not fit the network that it names")
        if not np.isfinite(arrays[name]).all():
            raise GuiderailError(f"{path}: '{name}' is not finite; its training diverged")
    tree = unflatten_dict(jax.device_put(arrays), sep="/")  # type: ignore[no-untyped-call]
    return Agent(*shape, {"params": tree["params"]}, tree["bonus"])
