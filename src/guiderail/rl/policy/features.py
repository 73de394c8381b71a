"""What the actor and the critic are given: scaled numbers, and features of images and texts."""

from math import prod
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jax.lax import optimization_barrier as barrier
from jaxtyping import Array

from guiderail.rl import networks
from guiderail.rl.settings import ImageScales, Scales, TextScales

INPUT_LIMIT = 10.0
EMBEDDING = 32  # numbers for a word, and for a text
UNSEEN = 64  # embeddings that are shared among the words that random play never met
MANY = 64  # rows, from which a batch is for training and not for acting
PATCHES = 16  # along the longer side of an image, at most


def _scaled(x: Array, scales: Scales | ImageScales) -> Array:
    return ((x - jnp.array(scales.middle)) / jnp.array(scales.reach)).clip(
        -INPUT_LIMIT, INPUT_LIMIT
    )


class Text(nn.Module):
    """The sum of its words' embeddings, each weighted by its place so that their order counts."""

    scales: TextScales

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        scales, known = self.scales, jnp.array(self.scales.vocabulary)
        words = inputs.reshape(len(inputs), scales.count, -1)[..., : scales.length].astype(int)
        at = jnp.searchsorted(known, words, method="scan_unrolled").clip(max=len(known) - 1)
        at = jnp.where(known[at] == words, at, len(known) + words % UNSEEN)
        embed = nn.Embed(len(known) + UNSEEN, EMBEDDING, embedding_init=nn.initializers.normal(1))
        places = self.param("places", nn.initializers.normal(0.5), (*words.shape[1:], EMBEDDING))
        there = (words > 0)[..., None]
        # Summed over places by a matrix product: XLA sums along a middle axis four times slower.
        weighted = (embed(at) * there).reshape(len(inputs), -1) * (1 + places).ravel()
        ones = np.tile(np.eye(EMBEDDING, dtype=np.float32), (scales.length, 1))
        total = (weighted.reshape(-1, len(ones)) @ ones).reshape(-1, scales.count, EMBEDDING)
        return (total / jnp.sqrt(there.sum(axis=2).clip(min=1)) / 2).reshape(len(inputs), -1)


def _conv(x: Array, channels: int, size: int) -> Array:
    """A convolution whose stride is its size. On a CPU, one matrix product is the quickest form."""
    batch, height, width, _ = x.shape
    x = jnp.pad(x, [(0, 0), (0, -height % size), (0, -width % size), (0, 0)])
    rows, columns = x.shape[1] // size, x.shape[2] // size
    patches = x.reshape(batch, rows, size, columns, -1).swapaxes(2, 3)
    product: Array = networks.dense(channels)(patches.reshape(batch * rows * columns, -1))
    return product.reshape(batch, rows, columns, channels)


def _embed_cells(cells: Array, channels: int, codes: int) -> Array:
    """As `_conv` of one-hot cells, with a size of 1. Looking rows up is twice as fast to train."""
    count = cells.shape[-1]
    known = (cells >= 0) & (cells < codes)
    rows = jnp.where(known, cells + codes * np.arange(count), codes * count).reshape(-1, count).T

    def look_up(_: Array, kernel: Array, *__: Any, **___: Any) -> Array:
        table = jnp.pad(kernel, [(0, 1), (0, 0)])
        found = (table.at[row].get(mode="promise_in_bounds") for row in barrier(rows))
        return barrier(sum(found))  # type: ignore[no-any-return]

    layer = nn.Dense(channels, kernel_init=networks.fan_in(2), dot_general=look_up)
    return layer(jnp.zeros((1, codes * count))).reshape(*cells.shape[:3], channels)


class Image(nn.Module):
    """A small CNN. A text scales and shifts its first layer (FiLM), to pick out what it names."""

    scales: ImageScales
    channels: int
    width: int

    @nn.compact
    def __call__(self, inputs: Array, text: Array | None) -> Array:
        scales, x = self.scales, inputs.reshape(-1, *self.scales.shape)
        size = -(-max(scales.shape[:2]) // PATCHES)
        if not scales.codes:
            x = _conv(_scaled(x, scales), self.channels, size)
        elif size == 1 and len(x) >= MANY:
            x = _embed_cells(x.astype(int), self.channels, scales.codes)
        else:
            hot = jax.nn.one_hot(x.astype(int), scales.codes).reshape(*x.shape[:3], -1)
            x = _conv(hot, self.channels, size)
        shape, x = x.shape, x.reshape(len(x), -1)  # on a CPU, long rows are much the quickest
        if text is not None:
            film = jnp.split(networks.dense(2 * self.channels, 1)(text), 2, axis=1)
            scale, shift = (jnp.tile(part, shape[1] * shape[2]) for part in film)
            x = x * (1 + scale) + shift
        x = nn.relu(x)
        if max(shape[1:3]) > PATCHES // 2:
            x = nn.relu(_conv(x.reshape(shape), 2 * self.channels, 2))
        x = networks.dense(self.width)(x.reshape(len(x), -1))
        return nn.relu(nn.LayerNorm()(x))


def first_word(scales: Scales) -> int:
    """Where the texts begin among the inputs."""
    return len(scales.middle) + sum(prod(image.shape) for image in scales.images)


def features(scales: Scales, cnn: tuple[int, int], inputs: Array, same_text: bool) -> Array:
    """Call it inside a compact Flax module. With `same_text`, only the first row's is read."""
    ends = np.cumsum([len(scales.middle), *(prod(image.shape) for image in scales.images)])
    numbers, *images, words = jnp.split(inputs, ends, axis=-1)
    text = Text(scales.texts)(words[:1] if same_text else words) if scales.texts else None
    parts = [_scaled(numbers, scales)]
    parts += [Image(one, *cnn)(x, text) for one, x in zip(scales.images, images, strict=True)]
    if text is not None:
        parts.append(jnp.broadcast_to(text, (len(inputs), text.shape[1])))
    return jnp.concatenate(parts, axis=-1)
