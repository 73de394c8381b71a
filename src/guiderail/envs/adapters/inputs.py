"""An observation as one vector for the network: plain numbers, then images, then words."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import prod
from operator import getitem
from typing import Any, NamedTuple

import numpy as np
from gymnasium import Space, spaces

from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError

MAX_INPUTS = 100_000
MAX_WORDS = 64  # of a text
MAX_SIDE = 128  # pixels; a larger image is shrunk
MIN_SIDE = {2: 16, 3: 3, 4: 3}  # of an image, by its axes; a small matrix is rarely a picture
WORD = re.compile(r"\w+|[^\w\s]")


class Leaf(NamedTuple):
    path: tuple[str | int, ...]
    space: Any

    def of(self, observation: Any) -> Any:
        return reduce(getitem, self.path, observation)


def leaves(space: Space[Any], *path: str | int) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict):
        yield from (leaf for key, part in space.items() for leaf in leaves(part, *path, key))
    elif isinstance(space, spaces.Tuple):
        yield from (leaf for at, part in enumerate(space) for leaf in leaves(part, *path, at))
    else:
        yield Leaf(path, space)


def is_text(space: Space[Any]) -> bool:
    """Gymnasium's `Text`, or a space of a library's own, such as MiniGrid's missions."""
    return space.dtype is not None and space.dtype.kind == "U"


def _image_axes(space: Space[Any]) -> tuple[int, ...] | None:
    """The order of axes that puts height and width first, if it is an image."""
    shape = space.shape if isinstance(space, spaces.Box | spaces.MultiBinary) else ()
    if len(shape) not in MIN_SIDE:
        return None
    channels_first = len(shape) == 3 and shape[1] != shape[0] < shape[2]
    first = int(channels_first or len(shape) == 4)  # a stack of frames has them first
    axes = first, first + 1, *(at for at in range(len(shape)) if at - first not in (0, 1))
    return axes if min(shape[first : first + 2]) >= MIN_SIDE[len(shape)] else None


@dataclass(frozen=True)
class Image:
    leaf: Leaf
    axes: tuple[int, ...]

    @cached_property
    def factor(self) -> int:
        return int(-(-max(self.leaf.space.shape[at] for at in self.axes[:2]) // MAX_SIDE))

    @property
    def shape(self) -> tuple[int, int, int]:
        height, width, *channels = (self.leaf.space.shape[at] for at in self.axes)
        return -(-height // self.factor), -(-width // self.factor), prod(channels)

    def pixels(self, observation: Any, xp: Any) -> Any:
        given = xp.asarray(self.leaf.of(observation))
        if given.shape != self.leaf.space.shape:
            raise ValueError
        image, factor = given.transpose(self.axes).astype(np.float32), self.factor
        for _ in range(2 * (factor > 1)):  # the mean of each block, one axis at a time
            padding = [(0, -len(image) % factor)] + [(0, 0)] * (image.ndim - 1)
            image = xp.pad(image, padding, "edge")
            image = image.reshape(-1, factor, *image.shape[1:]).mean(axis=1).swapaxes(0, 1)
        return image.ravel()


@lru_cache(maxsize=4096)
def _words(text: str) -> np.ndarray:
    """Each as a number above 0, which float32 holds exactly."""
    found = [zlib.crc32(word.encode()) % (2**24 - 1) + 1 for word in WORD.findall(text.lower())]
    return np.array([*found, *[0] * MAX_WORDS][:MAX_WORDS], np.float32)


def _numbers(space: Any, value: Any, xp: Any) -> Any:
    """As `gymnasium.spaces.flatten`, which cannot be jitted, and takes a negative index."""
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return xp.asarray(value, np.float32).reshape(prod(space.shape))
    if isinstance(space, spaces.Discrete):
        hot = np.arange(space.n) == xp.asarray(value).reshape(()) - space.start
        if xp is np and not np.count_nonzero(hot):
            raise ValueError
        return hot
    if isinstance(space, spaces.MultiDiscrete):
        choices = xp.asarray(value).reshape(space.nvec.size) - space.start.ravel()
        hots = [np.arange(n) == choices[at] for at, n in enumerate(space.nvec.ravel())]
        if xp is np and not all(map(np.any, hots)):
            raise ValueError
        return xp.concatenate(hots)
    return spaces.flatten(space, value)


class Encoder:
    def __init__(self, space: Space[Any], flatten: bool) -> None:
        self._numbers, self._images, self._texts = list[Leaf](), list[Image](), list[Leaf]()
        for leaf in leaves(space):
            if not flatten and is_text(leaf.space):
                self._texts.append(leaf)
            elif not flatten and (axes := _image_axes(leaf.space)):
                self._images.append(Image(leaf, axes))
            else:
                self._numbers.append(leaf)
        self.numbers = sum(_size(leaf.space) for leaf in self._numbers)
        self.images, self.texts = [image.shape for image in self._images], len(self._texts)
        self.size = self.numbers + sum(map(prod, self.images)) + self.texts * MAX_WORDS
        self._plain = isinstance(space, spaces.Box) and self.numbers == self.size
        if not 0 < self.size <= MAX_INPUTS:
            raise GuiderailError(
                f"`environment`: its observations are {brief(space)}, which make {self.size:,} "
                f"inputs; wrap it so that they make 1 to {MAX_INPUTS:,}"
            )

    def __call__(self, observation: Any, xp: Any = np) -> Any:
        """`xp` is NumPy, or `jax.numpy`."""
        if self._plain:
            return xp.array(observation, np.float32).reshape(self.size)
        parts = [_numbers(leaf.space, leaf.of(observation), xp) for leaf in self._numbers]
        parts += [image.pixels(observation, xp) for image in self._images]
        parts += [_words(leaf.of(observation)) for leaf in self._texts]
        return xp.concatenate(parts, dtype=np.float32)


def _size(space: Space[Any]) -> int:
    try:
        return int(spaces.flatdim(space))
    except (NotImplementedError, ValueError):
        raise GuiderailError(
            f"`environment`: its observations hold {brief(space)}, which a network cannot take; "
            "wrap it so that they hold only numbers, images and texts"
        ) from None
