"""Networks as NumPy runs them: on one row it takes a tenth of PyTorch's time."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, Self

import numpy as np
import safetensors.numpy

from guiderail.envs.manipulation.geometry import Array
from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic
from guiderail.rl.weights import read_header
from guiderail.study import Settings

FILE, KEY = "policy.safetensors", "manipulation"
CLIP, EPSILON = 5, 1e-8  # as skrl standardises

Kind = Literal["ppo", "td3", "clone"]

ACTIVATIONS: dict[Kind, Callable[[Array], Array]] = {
    "ppo": lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)),
    "td3": lambda x: np.maximum(x, 0.01 * x),
    "clone": lambda x: np.maximum(x, 0),
}


class Header(Settings):
    format: Literal[1] = 1
    kind: Kind


@dataclass(frozen=True)
class Policy:
    """`arrays` are `actor.<layer>.weight` and `.bias`, the same for `critic`, and any `mean` and
    `variance` of observations."""

    kind: Kind
    arrays: Mapping[str, Array]

    def act(self, observation: Array) -> Array:
        """With no noise."""
        action = self._through("actor", self._standard(observation))
        return np.tanh(action) if self.kind == "td3" else action

    def value(self, observation: Array) -> float:
        """PPO's is still normalised, and TD3's is its first critic's."""
        inputs = self._standard(observation)
        if self.kind == "td3":
            inputs = np.concatenate([inputs, self.act(observation)])
        return float(self._through("critic", inputs)[0])

    def save(self, folder: Path) -> None:
        arrays = {name: np.array(array, order="C") for name, array in self.arrays.items()}
        header = {KEY: Header(kind=self.kind).model_dump_json()}
        write_atomic(folder / FILE, safetensors.numpy.save(arrays, header))

    @classmethod
    def load(cls, folder: Path) -> Self:
        header = read_header(folder / FILE, KEY, Header, "manipulation")
        return cls(header.kind, safetensors.numpy.load_file(folder / FILE))

    def require_finite(self) -> None:
        for name, array in self.arrays.items():
            if not np.isfinite(array).all():
                raise GuiderailError(f"'{name}' is not finite; its training diverged")

    @cached_property
    def _layers(self) -> dict[str, list[tuple[Array, Array]]]:
        layers: dict[str, list[tuple[Array, Array]]] = {"actor": [], "critic": []}
        for net, found in layers.items():
            while (weight := self.arrays.get(f"{net}.{len(found)}.weight")) is not None:
                found.append((weight, self.arrays[f"{net}.{len(found)}.bias"]))
        return layers

    def _standard(self, observation: Array) -> Array:
        if "mean" not in self.arrays:
            return observation
        spread = np.sqrt(self.arrays["variance"]) + EPSILON
        return ((observation - self.arrays["mean"]) / spread).clip(-CLIP, CLIP)

    def _through(self, net: str, x: Array) -> Array:
        *hidden, (weight, bias) = self._layers[net]
        for inner, shift in hidden:
            x = ACTIVATIONS[self.kind](inner @ x + shift)
        return weight @ x + bias
