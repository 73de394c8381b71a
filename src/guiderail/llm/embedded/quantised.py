"""`dtype: int8`: a network whose matrices are multiplied as whole numbers.

A few of a layer's inputs are far larger than the rest, and would leave the others no precision. So
inputs and weights are both rotated first, which spreads them out and leaves their product the same.
Sums of whole numbers are exact, so an answer does not depend on what else was in its batch.
"""

import gc
import logging
import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import torch
from huggingface_hub import constants
from safetensors.torch import load_file, save
from torch import nn
from transformers import AttentionInterface, AttentionMaskInterface
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, write_atomic
from guiderail.io.progress import NOTICE
from guiderail.llm.embedded import half_precision
from guiderail.llm.store.writing import if_writable

FORMAT = 1
ROTATED = 128  # inputs that are mixed with each other
FINE = 2**24 // ROTATED  # so many whole numbers of this size add up exactly in float32
MAX_WEIGHT = 63  # without VNNI, a processor adds two products in 16 bits
MAX_INPUT = 127
AT_ONCE = 32  # matrices that are converted before their file's pages are let go
ATTENTION = "sdpa_in_float64"
ROWS_A_CORE = 64  # with fewer, reading a matrix takes longer than its sums
CACHED_ROWS = 16  # that are rounded at a time: few enough to stay in the processor's cache

T = TypeVar("T")

log = logging.getLogger(__name__)


class Cores:
    """Threads for work that falls into independent parts, and so is the same on any number.

    PyTorch's own threads would also split sums and vectors, which moves their last bit.
    """

    count = 1

    @classmethod
    def map(cls, function: Callable[..., T], *parts: Sequence[Any]) -> list[T]:
        if cls.count == 1 or len(parts[0]) == 1:
            return list(map(function, *parts))
        in_this_mode = torch.inference_mode(torch.is_inference_mode_enabled())
        with ThreadPoolExecutor(cls.count) as pool:
            return list(pool.map(in_this_mode(function), *parts))


@cache
def _hadamard(size: int, device: torch.device) -> torch.Tensor:
    if size == 1:
        return torch.ones(1, 1, device=device)
    pair = torch.tensor([[1.0, 1.0], [1.0, -1.0]], device=device)
    return torch.kron(pair, _hadamard(size // 2, device))


def _rounded(rows: torch.Tensor, limit: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The rotated rows as whole numbers of at most `limit`, and what 1 stands for in each."""
    size = math.gcd(rows.shape[-1], ROTATED)
    step = rows.abs().amax(-1, keepdim=True).clamp(min=1e-30) / FINE
    fine = (rows / step).round_().reshape(-1, size)
    rotated = (fine @ _hadamard(size, rows.device)).view(rows.shape)
    unit = rotated.abs().amax(-1, keepdim=True).clamp(min=1) / limit
    return rotated.div_(unit).round_(), unit * step / math.sqrt(size)


def _converted(weight: torch.Tensor) -> dict[str, torch.Tensor]:
    """Into tensors made beforehand: small ones that stayed would keep the heap from shrinking."""
    rows, start = len(weight), 0
    whole, unit = torch.empty_like(weight, dtype=torch.int8), torch.empty(rows)
    sums = torch.empty(rows, dtype=torch.int64)
    for block in half_precision.blocks(weight.detach()):
        own = slice(start, start := start + len(block))
        whole[own], unit[own, None] = _rounded(block.float(), MAX_WEIGHT)
        sums[own] = whole[own].sum(-1)
    return {"whole": whole, "unit": unit, "sums": sums}


def _has_kernels() -> bool:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return x86 and half_precision.HAS_ONEDNN and not torch.cuda.is_available()


class _Linear(nn.Module):
    whole: torch.Tensor
    unit: torch.Tensor

    def __init__(self, matrix: dict[str, torch.Tensor], bias: torch.Tensor | None) -> None:
        super().__init__()
        self.bias, self._packed = bias, None
        self.register_buffer("unit", matrix["unit"].clone())
        if _has_kernels():  # which take unsigned inputs: 128 is added to each, and taken off here
            self._packed = torch.ops.onednn.qlinear_prepack(matrix["whole"], None)
            self._offset = -128 * matrix["sums"] * self.unit
            self._zeros = torch.zeros_like(matrix["sums"])
        else:
            self.register_buffer("whole", matrix["whole"])

    @property
    def weight(self) -> NoReturn:
        raise GuiderailError("`dtype`: this kind of network cannot run in int8; use float32")

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(end_dim=-2)
        parts = rows.chunk(max(1, min(Cores.count, len(rows) // ROWS_A_CORE)))
        outputs = _joined(Cores.map(self._multiplied, parts)).view(*inputs.shape[:-1], -1)
        return outputs if self.bias is None else outputs + self.bias

    def _multiplied(self, rows: torch.Tensor) -> torch.Tensor:
        kind = torch.float32 if self._packed is None else torch.int8
        whole, unit = torch.empty_like(rows, dtype=kind), rows.new_empty(len(rows), 1)
        for start in range(0, len(rows), CACHED_ROWS):
            own = slice(start, start + CACHED_ROWS)
            whole[own], unit[own] = _rounded(rows[own], MAX_INPUT)
        if self._packed is None:
            outputs = torch.cat(
                [whole @ w.float().T for w in half_precision.blocks(self.whole)], dim=-1
            )
            outputs *= self.unit
        else:
            weights = self._packed, self.unit, self._zeros, self._offset
            unsigned = whole.view(torch.uint8).add_(128)  # which wraps round
            plain: tuple[Any, ...] = torch.float32, "none", [], ""  # no activation follows
            outputs = torch.ops.onednn.qlinear_pointwise(unsigned, 1.0, 0, *weights, 1.0, 0, *plain)
        return outputs.mul_(unit)


def _joined(parts: list[torch.Tensor], dim: int = 0) -> torch.Tensor:
    return torch.cat(parts, dim) if parts[1:] else parts[0]


def _attention(module: nn.Module, *tensors: Any, **options: Any) -> tuple[torch.Tensor, None]:
    """In float32, the order of its sums would tip roundings, and it depends on the batch."""
    query, key, value, mask = tensors

    def attend(*parts: Any) -> torch.Tensor:
        wide: Any = (t.double() if t is not None and t.is_floating_point() else t for t in parts)
        return sdpa_attention_forward(module, *wide, **options)[0].float()

    def attend_to_visible(queries: torch.Tensor, rows: torch.Tensor) -> torch.Tensor:
        """In a tree of questions, most tokens are hidden from any few others."""
        visible = rows if rows.dtype == torch.bool else rows > torch.finfo(rows.dtype).min
        kept = visible.flatten(end_dim=-2).any(0)
        return attend(queries, key[:, :, kept], value[:, :, kept], rows[..., kept])

    is_long = mask is not None and mask.shape[2] > ROWS_A_CORE
    if not is_long or query.is_cuda or options.get("position_bias") is not None:
        return attend(*tensors), None
    blocks = query.split(ROWS_A_CORE, dim=2), mask.split(ROWS_A_CORE, dim=2)
    return _joined(Cores.map(attend_to_visible, *blocks), dim=1), None


AttentionInterface.register(ATTENTION, _attention)
AttentionMaskInterface.register(ATTENTION, sdpa_mask)


def _kept_in(folder: Path) -> Path:
    files = sorted(path.resolve() for path in folder.glob("*.safetensors"))
    stamps = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return Path(constants.HF_ASSETS_CACHE, "guiderail", "int8", digest([FORMAT, stamps])[:16])


def _convert(load: Callable[[], Any], paths: dict[str, Path]) -> dict[str, dict[str, torch.Tensor]]:
    """Writes the matrices that have no file yet. Gives those that a read-only cache refused."""
    missing, refused = [name for name in paths if not paths[name].exists()], {}
    if missing:
        log.info(
            "converting the weights to 8 bits, once, into %s",
            paths[missing[0]].parent,
            extra=NOTICE,
        )
    for start in range(0, len(missing), AT_ONCE):
        network = load()
        for name in missing[start : start + AT_ONCE]:
            refused[name] = _converted(network.get_submodule(name).weight)
            with if_writable():
                write_atomic(paths[name], save(refused[name]))
                del refused[name]
        del network
        gc.collect()
    return refused


def in_int8(load: Callable[[torch.dtype], Any], folder: Path) -> Any:
    """The network that `load` makes from `folder`. Its matrices are converted once, and kept."""
    stored, kept = half_precision.stored_as(folder) or torch.float32, _kept_in(folder)
    network = load(stored)
    layers = {name: layer for name, layer in network.named_modules() if type(layer) is nn.Linear}
    paths = {name: kept / f"{name}.safetensors" for name in layers}
    refused = _convert(lambda: load(stored), paths)

    def replace(name: str) -> None:
        matrix = refused.pop(name, None) or load_file(paths[name])
        network.set_submodule(name, _Linear(matrix, layers[name].bias))

    # The last is by far the largest, so it goes while there is room.
    Cores.map(replace, list(reversed(layers)))
    if network.config._attn_implementation == "sdpa":
        network.set_attn_implementation(ATTENTION)
    return half_precision.widened(network)
