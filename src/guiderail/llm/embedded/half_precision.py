"""Arithmetic in float32 on weights that stay in 16 bits, mapped from their file.

Widening loses nothing, so the scores are those of a float32 network, in half its memory. All the
jobs on a machine share the file's pages.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import nn

NARROW = {"BF16": torch.bfloat16, "F16": torch.float16}
BLOCK = 2**20  # weights that are widened at a time: few enough to stay in the processor's cache
HAS_ONEDNN: bool = torch.backends.mkldnn.is_available()  # type: ignore[no-untyped-call]


def blocks(matrix: torch.Tensor) -> tuple[torch.Tensor, ...]:
    return torch.split(matrix, max(1, BLOCK // matrix.shape[1]))


def _linear(inputs: torch.Tensor, weight: torch.Tensor) -> torch.Tensor:
    """On AMD's processors with AVX-512, oneDNN is over twice as fast as torch's usual MKL."""
    if not HAS_ONEDNN:
        return nn.functional.linear(inputs, weight)
    outputs: torch.Tensor = torch.ops.mkldnn._linear_pointwise(inputs, weight, None, "none", [], "")
    return outputs


class _Narrow(nn.Module):
    def __init__(self, layer: nn.Linear | nn.Embedding) -> None:
        super().__init__()
        self.stored = layer.weight.detach()  # no parameter, so the network's dtype is float32

    @property
    def weight(self) -> torch.Tensor:
        """For the few networks that reach into their layers."""
        return self.stored.float()


class _Embedding(_Narrow):
    def forward(self, tokens: torch.Tensor) -> torch.Tensor:
        return self.stored[tokens.cpu()].to(tokens.device, torch.float32)


class _Linear(_Narrow):
    def __init__(self, layer: nn.Linear) -> None:
        super().__init__(layer)
        self.bias = layer.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        outputs = torch.cat(
            [_linear(inputs, block.float()) for block in blocks(self.stored)], dim=-1
        )
        return outputs if self.bias is None else outputs + self.bias


def stored_as(folder: Path) -> torch.dtype | None:
    found = set()
    for path in folder.glob("*.safetensors"):
        with safe_open(path, "pt") as file:
            found |= {file.get_slice(name).get_dtype() for name in file.keys()}  # noqa: SIM118
    return NARROW.get(found.pop()) if len(found) == 1 else None


def in_float32(load: Callable[[torch.dtype], Any], folder: Path) -> Any:
    """The network that `load` makes from `folder`, for a CPU."""
    if (stored := stored_as(folder)) is None:
        return load(torch.float32)
    network = load(stored)
    if any(buffer.dtype == stored for buffer in network.buffers()):
        return load(torch.float32)  # it rounded constants of its own, as Gemma does
    return widened(network)


def widened(network: Any) -> Any:
    """Its matrices stay as they are stored, and the rest becomes float32."""
    kinds: dict[type, Callable[[Any], nn.Module]] = {nn.Linear: _Linear, nn.Embedding: _Embedding}
    for parent in list(network.modules()):
        for name, layer in parent.named_children():
            if kind := kinds.get(type(layer)):
                setattr(parent, name, kind(layer))
    network.config.dtype = torch.float32
    return network.float().requires_grad_(False)
