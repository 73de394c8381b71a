"""The scales of a network's inputs and values, from what is really seen. Bounds are often loose."""

from collections import defaultdict
from math import prod
from typing import Protocol

import numpy as np
from jaxtyping import Float

from guiderail.rl.rollout import Transition
from guiderail.rl.scaling.cells import cell_width
from guiderail.rl.scaling.outliers import usual_range, winsorised
from guiderail.rl.scaling.reward_unit import HEADROOM, typical_return
from guiderail.rl.settings import ImageScales, Scales, TextScales

MAX_CODE = 31  # an image whose values are whole and no larger holds kinds of cell, not brightness
MAX_VOCABULARY = 10_000
MAX_KEPT = 8_000_000  # inputs; beyond that, a random sample of the observations is kept
ROUNDING = 1e-12  # an input that is no larger is zero


class _Spread:
    """Of each channel, without the observations that are outliers. A plain number is one pixel."""

    def __init__(self, values: Float[np.ndarray, "observations pixels channels"]) -> None:
        self.low, self.high = usual_range(values.min(axis=1))[0], usual_range(values.max(axis=1))[1]
        usual = values.clip(self.low, self.high)
        self.whole = (usual == usual.round()).all(axis=(0, 1))
        self._mean = usual.mean(axis=(0, 1), dtype=float)
        self._deviation = usual.std(axis=(0, 1), dtype=float)

    def scales(self) -> dict[str, list[float]]:
        """A flag or a one-hot stays as it is. The range keeps a rare value from being clipped."""
        reach, size = np.maximum(2 * self._deviation, (self.high - self.low) / 8), abs(self._mean)
        if_constant = np.where(size > ROUNDING, size, 1)
        reach = np.where(reach > 1e-6 * size + ROUNDING, reach, if_constant)
        flag = self.whole & (self.low >= 0) & (self.high <= 1)
        return {
            "middle": np.where(flag, 0, self._mean).tolist(),
            "reach": np.where(flag, 1, reach).tolist(),
        }


class InputLayout(Protocol):
    """Inputs are plain numbers, then images, then texts."""

    numbers: int
    images: list[tuple[int, int, int]]
    texts: int


class Survey:
    """Measures `Scales` while an environment is played. No one outlier changes them."""

    def __init__(self, layout: InputLayout, agents: int) -> None:
        self._encoder, self._agents = layout, agents
        self._ends_of_parts = np.cumsum([layout.numbers, *map(prod, layout.images)])
        self._rows, self._seen, self._random = list[np.ndarray](), 0, np.random.default_rng(0)
        self._texts = set[tuple[float, ...]]()
        self._rewards = defaultdict[int, list[float]](list)  # of each episode
        self._ends, self._masked = 0, False

    def add(self, transition: Transition) -> None:
        step, after, agents = transition.step, transition.next_step, self._agents
        self._masked |= not step.legal.all()
        for inputs in step.inputs[step.active]:
            self._keep(inputs)
        for row in range(0, len(step.over), agents):
            if not step.over[row]:
                team = slice(row, row + agents)
                self._rewards[step.episode[row]].append(sum(after.reward[team].tolist()) / agents)
                self._ends += bool(after.over[row] and not after.truncated[team].any())

    def _keep(self, inputs: np.ndarray) -> None:
        """Every text, and a reservoir sample of the rest."""
        self._seen += 1
        if len(self._rows) * len(inputs) < MAX_KEPT:
            self._rows.append(inputs)
        elif (place := self._random.integers(self._seen)) < len(self._rows):
            self._rows[place] = inputs
        if self._encoder.texts:
            texts = inputs[self._ends_of_parts[-1] :].reshape(self._encoder.texts, -1)
            self._texts.update(map(tuple, texts.tolist()))

    def scales(self) -> Scales:
        """From all that it has seen."""
        rows = np.array(self._rows)
        numbers, *images, _ = np.split(rows, self._ends_of_parts, axis=1)
        episodes = list(self._rewards.values())
        rewards, unit = np.concatenate(episodes), typical_return(episodes)
        scales = Scales(
            **_Spread(numbers[:, None]).scales(),
            value=unit,
            reward=winsorised(rewards).clip(-HEADROOM * unit, HEADROOM * unit).mean(),
            masked=self._masked,
            ends=self._ends / len(rewards),
            images=[_image(*pair) for pair in zip(self._encoder.images, images, strict=True)],
            texts=self._text_scales() if self._encoder.texts else None,
        )
        return scales.model_copy(update={"cell": cell_width(scales, rows)})

    def _text_scales(self) -> TextScales:
        words = np.array(list(self._texts), int)
        longest = max(1, int(np.count_nonzero(words, axis=1).max()))
        vocabulary = np.union1d(words, [0])[:MAX_VOCABULARY].tolist()
        count, constant = self._encoder.texts, len(self._texts) == 1
        return TextScales(count=count, length=2 * longest, vocabulary=vocabulary, constant=constant)


def _image(shape: tuple[int, int, int], rows: np.ndarray) -> ImageScales:
    """There is room for codes that random play never met."""
    seen = _Spread(rows.reshape(len(rows), -1, shape[2]))
    top = int(seen.high.max())
    coded = seen.whole.all() and seen.low.min() >= 0 and 1 < top <= MAX_CODE
    return ImageScales(shape=shape, codes=(top // 16 + 1) * 16 * coded, **seen.scales())
