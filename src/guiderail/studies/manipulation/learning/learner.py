"""What PPO and TD3 share: their shape, and the plumbing between skrl, NumPy and checkpoints."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import nn

from guiderail.envs.manipulation.episode import ACTIONS
from guiderail.envs.manipulation.geometry import Array
from guiderail.studies.manipulation.learning.policy import Policy

QUIET = {"write_interval": 0, "checkpoint_interval": 0}  # the host loop does both
# skrl's names for the fields of a `Transition`.
TENSORS = ("observations", "actions", "rewards", "next_observations", "terminated", "truncated")


class Transition(NamedTuple):
    observation: Array
    action: Array
    reward: float
    after: Array
    terminated: bool
    truncated: bool


class Learner(Protocol):
    agent: Any  # skrl's
    policy: Policy  # as it stands

    def explore(self, observation: Array, step: int, rng: np.random.Generator) -> Array: ...
    def pay(self, steps_to_spare: int, haste: float) -> float:
        """For success."""

    def learn(self, transition: Transition, step: int) -> None: ...
    def resume(self, step: int) -> None:
        """Set all that follows from the agent's tensors and from the count of steps."""


def spaces(observations: int) -> dict[str, Any]:
    return {
        "observation_space": Box(-np.inf, np.inf, (observations,)),
        "action_space": Box(-1, 1, (ACTIONS,)),
        "device": "cpu",
    }


def layers(sizes: Sequence[int], activation: type[nn.Module]) -> nn.Sequential:
    """With an activation after each."""
    return nn.Sequential(*(m for pair in pairwise(sizes) for m in (nn.Linear(*pair), activation())))


def arrays_of(name: str, *parts: nn.Module) -> dict[str, Array]:
    """Views, which follow the optimiser's steps."""
    linear = (layer for part in parts for layer in part.modules() if isinstance(layer, nn.Linear))
    return {
        f"{name}.{at}.{kind}": tensor.detach().numpy()
        for at, layer in enumerate(linear)
        for kind, tensor in layer.named_parameters()
    }


def moments_of(agent: Any) -> dict[str, Array]:
    if scaler := agent.checkpoint_modules.get("observation_preprocessor"):
        mean, variance = scaler.running_mean.float(), scaler.running_variance.float()
        return {"mean": mean.numpy(), "variance": variance.numpy()}
    return {}


def fuse(optimisers: Iterable[torch.optim.Optimizer]) -> None:
    """Adam in one pass. Its moments are made now, so that every checkpoint has one shape."""
    for optimiser in optimisers:
        for group in optimiser.param_groups:
            group["fused"] = True
            for weight in group["params"]:
                moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                optimiser.state[weight] = {"step": torch.zeros(()), **moments}


def views(tree: Mapping[Any, Any]) -> dict[str, np.ndarray]:
    """Of every tensor in nested state dicts, by its path."""
    found = {}
    for key, branch in tree.items():
        if isinstance(branch, torch.Tensor):
            found[str(key)] = branch.numpy()
        elif isinstance(branch, Mapping):
            found |= {f"{key}/{path}": array for path, array in views(branch).items()}
    return found


def state_of(agent: Any) -> dict[str, np.ndarray]:
    """All that one of skrl's agents has learned or stored, as views."""
    modules = {name: part.state_dict() for name, part in agent.checkpoint_modules.items()}
    return views(modules | {"memory": agent.memory.tensors})


def write(live: Mapping[str, np.ndarray], saved: Mapping[str, np.ndarray]) -> None:
    for name, array in live.items():
        array[...] = saved[name]


@contextmanager
def without_denormals() -> Iterator[None]:
    """Adam's moments decay to where a processor is very slow. This changes all float arithmetic."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
