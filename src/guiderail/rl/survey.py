"""The scales of a network's inputs and values, from what is really seen. Bounds are often loose."""

from math import prod

import numpy as np

from guiderail.rl.interfaces import Env
from guiderail.rl.settings import ImageScales, Scales, TextScales

HORIZON = 0.99  # the discount of the returns whose size is measured
MAX_CODE = 31  # an image whose values are whole and no larger holds kinds of cell, not brightness
MAX_VOCABULARY = 10_000
BUFFER = 1_000_000  # inputs that are summed at once


class _Spread:
    """Of each column, over many batches of rows."""

    def __init__(self, first: np.ndarray) -> None:
        self._origin = first.astype(float)  # sums about it lose nothing to a large offset
        self._count, self._sums, self._squares = 0, 0 * self._origin, 0 * self._origin
        self.low, self.high, self.whole = self._origin, self._origin, np.ones(len(first), bool)

    def add(self, rows: np.ndarray) -> None:
        columns = np.ascontiguousarray(rows.T)
        gaps = columns - self._origin[:, None]
        self._count, self._sums = self._count + len(rows), self._sums + gaps.sum(axis=1)
        self._squares = self._squares + np.einsum("ij,ij->i", gaps, gaps)
        self.low = np.minimum(self.low, columns.min(axis=1))
        self.high = np.maximum(self.high, columns.max(axis=1))
        self.whole = self.whole & (columns == columns.round()).all(axis=1)

    def scales(self) -> dict[str, list[float]]:
        """A flag or a one-hot stays as it is. The range keeps a rare value from being clipped."""
        mean = self._sums / self._count
        spread = np.sqrt(np.maximum(self._squares / self._count - mean**2, 0))
        middle, reach = self._origin + mean, np.maximum(2 * spread, (self.high - self.low) / 8)
        reach = np.where(reach > 1e-6 * abs(middle) + 1e-12, reach, np.maximum(abs(middle), 1))
        flag = self.whole & (self.low >= 0) & (self.high <= 1)
        return {
            "middle": np.where(flag, 0, middle).tolist(),
            "reach": np.where(flag, 1, reach).tolist(),
        }


class Survey:
    """Measures `Scales` while an environment is played.

    Args:
        env: A `guiderail.envs.CheckedEnv`.
    """

    def __init__(self, env: Env) -> None:
        self._env, self._encoder = env, env.encoder
        self._rows, self._spreads = list[np.ndarray](), list[_Spread]()
        self._words, self._longest = set[int](), 1
        self._value, self._squares, self._steps = 0.0, 0.0, 0
        self._earned, self._ends = 0.0, 0

    def look(self) -> None:
        """Call it after each reset and each step."""
        env = self._env
        self._rows += [agent.inputs for agent in env.agents if agent.active]
        if len(self._rows) * self._encoder.size >= BUFFER:
            self._sum()
        reward = sum(agent.reward for agent in env.agents) / len(env.agents)
        self._value = HORIZON * self._value + reward if env.steps else 0.0
        self._squares, self._steps = self._squares + self._value**2, self._steps + bool(env.steps)
        self._earned += reward
        self._ends += env.over and not any(agent.truncated for agent in env.agents)

    def _sum(self) -> None:
        shapes, rows = self._encoder.images, np.array(self._rows)
        ends = np.cumsum([self._encoder.numbers, *map(prod, shapes)])
        numbers, *images, words = np.split(rows, ends, axis=1)
        pixels = (image.reshape(-1, shape[2]) for image, shape in zip(images, shapes, strict=True))
        parts = [numbers, *pixels]
        self._spreads = self._spreads or [_Spread(part[0]) for part in parts]
        for spread, part in zip(self._spreads, parts, strict=True):
            spread.add(part)
        if words.size:
            lengths = np.count_nonzero(words.reshape(len(rows), self._encoder.texts, -1), axis=-1)
            self._longest = max(self._longest, int(lengths.max()))
            self._words.update(np.unique(words).astype(int).tolist())
        self._rows = []

    def scales(self) -> Scales:
        """From all that it has seen."""
        if self._rows:
            self._sum()
        numbers, *images = self._spreads
        count, vocabulary = self._encoder.texts, sorted(self._words | {0})[:MAX_VOCABULARY]
        texts = TextScales(count=count, length=2 * self._longest, vocabulary=vocabulary)
        return Scales(
            **numbers.scales(),
            value=max(1, (self._squares / self._steps) ** 0.5),
            reward=self._earned / self._steps,
            ends=self._ends / self._steps,
            images=[_image(*pair) for pair in zip(self._encoder.images, images, strict=True)],
            texts=texts if count else None,
        )


def _image(shape: tuple[int, int, int], seen: _Spread) -> ImageScales:
    """There is room for codes that random play never met."""
    top = int(seen.high.max())
    coded = seen.whole.all() and seen.low.min() >= 0 and 1 < top <= MAX_CODE
    return ImageScales(shape=shape, codes=(top // 16 + 1) * 16 * coded, **seen.scales())
