"""Observations as rows of inputs for the network: plain numbers, then images, then words."""

import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from math import prod
from operator import getitem
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from guiderail.envs.adapters.backends.rows import Rows
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError

MAX_INPUTS = 100_000
MAX_WORDS = 64  # of a text
MAX_SIDE = 128  # pixels; a larger image is shrunk
MIN_SIDE = {2: 16, 3: 3, 4: 3}  # of an image, by its axes; a small matrix is rarely a picture
GOALS = "goals"  # the key under which an observation shows those that are achieved
WORD = re.compile(r"\w+|[^\w\s]")


@dataclass(frozen=True, eq=False)
class Leaf:
    path: tuple[str | int, ...]
    space: Any

    def of(self, observation: Any) -> Any:
        return reduce(getitem, self.path, observation)

    @cached_property
    def one_hot(self) -> tuple[np.ndarray, np.ndarray]:
        """For each input of a discrete space: which choice it is of, and its value."""
        counts = np.ravel(self.space.nvec if self.space.shape else self.space.n)
        values = map(np.arange, np.ravel(self.space.start), np.ravel(self.space.start) + counts)
        return np.repeat(np.arange(len(counts)), counts), np.concatenate([*values])


def leaves(space: Space[Any], *path: str | int) -> Iterator[Leaf]:
    if isinstance(space, spaces.Dict):
        yield from (leaf for key, part in space.items() for leaf in leaves(part, *path, key))
    elif isinstance(space, spaces.Tuple):
        yield from (leaf for at, part in enumerate(space) for leaf in leaves(part, *path, at))
    else:
        yield Leaf(path, space)


def is_vector(space: Space[Any]) -> bool:
    kinds = spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    return isinstance(space, kinds) and len(space.shape or ()) <= 1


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

    def pixels(self, given: Any) -> Any:
        if given.shape[1:] != self.leaf.space.shape:
            raise ValueError
        images, factor = given.transpose(0, *(1 + at for at in self.axes)), self.factor
        for _ in range(2 if factor > 1 else 0):  # the mean of each block, one axis at a time
            padding = [(0, 0), (0, -images.shape[1] % factor)] + [(0, 0)] * (images.ndim - 2)
            images = given.__array_namespace__().pad(images, padding, "edge")
            blocks = images.reshape(len(images), -1, factor, *images.shape[2:])
            images = blocks.mean(axis=2, dtype=np.float32).swapaxes(1, 2)
        return images.reshape(len(images), -1)


@lru_cache(maxsize=4096)
def _words(text: str) -> np.ndarray:
    """Each as a number above 0, which float32 holds exactly."""
    found = [zlib.crc32(word.encode()) % (2**24 - 1) + 1 for word in WORD.findall(text.lower())]
    return np.array([*found, *[0] * MAX_WORDS][:MAX_WORDS], np.float32)


@lru_cache(maxsize=16)  # a batch's texts seldom change from one step to the next
def _words_of_all(texts: tuple[str, ...]) -> np.ndarray:
    return np.array([*map(_words, texts)])


def _numbers(leaf: Leaf, values: Any, xp: Any) -> Any:
    """As `gymnasium.spaces.flatten`, which takes no batch, cannot be jitted, and allows -1."""
    space = leaf.space
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return xp.array(values, np.float32).reshape(len(values), prod(space.shape))
    if not isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        return np.array([spaces.flatten(space, value) for value in values])
    column, wanted = leaf.one_hot
    choices = xp.asarray(values).reshape(len(values), column[-1] + 1)
    hot = choices[:, column] == wanted
    if xp is np and np.count_nonzero(hot) != choices.size:
        raise ValueError
    return hot


class Encoder:
    """With `goals`, a flag for each joins the plain numbers, where `Goals.shown` would put it."""

    def __init__(self, space: Space[Any], flatten: bool, goals: int = 0) -> None:
        self._numbers, self._images, self._texts = list[Leaf](), list[Image](), list[Leaf]()
        for leaf in leaves(space):
            if not flatten and is_text(leaf.space):
                self._texts.append(leaf)
            elif not flatten and (axes := _image_axes(leaf.space)):
                self._images.append(Image(leaf, axes))
            else:
                self._numbers.append(leaf)
        self.numbers = sum(_size(leaf.space) for leaf in self._numbers) + goals
        self._before_goals = int(is_vector(space))
        if isinstance(space, spaces.Dict):
            self._before_goals = sum(str(leaf.path[0]) < GOALS for leaf in self._numbers)
        self.images, self.texts = [image.shape for image in self._images], len(self._texts)
        self.size = self.numbers + sum(map(prod, self.images)) + self.texts * MAX_WORDS
        if not 0 < self.size <= MAX_INPUTS:
            raise GuiderailError(
                f"`environment`: its observations are {brief(space)}, which make {self.size:,} "
                f"inputs; wrap it so that they make 1 to {MAX_INPUTS:,}"
            )

    def __call__(self, obs: Any, achieved: Any = None, xp: Any = np) -> Any:
        """With NumPy, `obs` is a list or `Rows`. With `jax.numpy`, it is a tree of batches."""
        batch = obs.batch if type(obs) is Rows else None if xp is np else obs

        def values(leaf: Leaf) -> Any:
            return (
                leaf.of(batch) if batch is not None else [*map(leaf.of, obs)] if leaf.path else obs
            )

        parts = [_numbers(leaf, values(leaf), xp) for leaf in self._numbers]
        if achieved is not None:
            parts.insert(self._before_goals, achieved)
        parts += [image.pixels(xp.asarray(values(image.leaf))) for image in self._images]
        parts += [_words_of_all(tuple(values(leaf))) for leaf in self._texts]
        return xp.concatenate(parts, axis=1, dtype=np.float32)

    def checked(self, obs: Any, achieved: Any = None) -> np.ndarray | None:
        """On the host. None, if an observation does not fit the space or is not finite."""
        try:
            inputs: np.ndarray = self(obs, achieved)
        except (AttributeError, LookupError, TypeError, ValueError):
            return None
        return inputs if np.count_nonzero(np.isfinite(inputs)) == inputs.size else None


def _size(space: Space[Any]) -> int:
    try:
        return int(spaces.flatdim(space))
    except (NotImplementedError, ValueError):
        raise GuiderailError(
            f"`environment`: its observations hold {brief(space)}, which a network cannot take; "
            "wrap it so that they hold only numbers, images and texts"
        ) from None
