"""What the actor and the critic are given: scaled numbers, and features of images and texts."""

from math import prod

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from guiderail.rl import networks
from guiderail.rl.settings import ImageScales, Scales, TextScales

INPUT_LIMIT = 10.0
EMBEDDING = 32  # numbers for a word, and for a text
UNSEEN = 64  # embeddings that are shared among the words that random play never met
PATCHES = 16  # along the longer side of an image, at most
CHANNELS = 16
IMAGE_FEATURES = 128


def _scaled(x: Array, scales: Scales | ImageScales) -> Array:
    return ((x - jnp.array(scales.middle)) / jnp.array(scales.reach)).clip(
        -INPUT_LIMIT, INPUT_LIMIT
    )


class Text(nn.Module):
    """The sum of its words' embeddings, each weighted by its place so that their order counts."""

    scales: TextScales

    @nn.compact
    def __call__(self, inputs: Array) -> Array:
        own, known = self.scales, jnp.array(self.scales.vocabulary)
        words = inputs.reshape(len(inputs), own.count, -1)[..., : own.length].astype(jnp.int32)
        at = jnp.searchsorted(known, words, method="scan_unrolled").clip(max=len(known) - 1)
        at = jnp.where(known[at] == words, at, len(known) + words % UNSEEN)
        embed = nn.Embed(len(known) + UNSEEN, EMBEDDING, embedding_init=nn.initializers.normal(1))
        places = self.param("places", nn.initializers.normal(0.5), (*words.shape[1:], EMBEDDING))
        there = (words > 0)[..., None]
        # Summed over places by a matrix product: XLA sums along a middle axis four times slower.
        weighted = (embed(at) * there).reshape(len(inputs), -1) * (1 + places).ravel()
        ones = np.tile(np.eye(EMBEDDING, dtype=np.float32), (own.length, 1))
        total = (weighted.reshape(-1, len(ones)) @ ones).reshape(-1, own.count, EMBEDDING)
        return (total / jnp.sqrt(there.sum(axis=2).clip(min=1)) / 2).reshape(len(inputs), -1)


def _conv(x: Array, channels: int, size: int) -> Array:
    """A convolution whose stride is its size. On a CPU, one matrix product is the quickest form."""
    batch, height, width, _ = x.shape
    x = jnp.pad(x, [(0, 0), (0, -height % size), (0, -width % size), (0, 0)])
    rows, columns = x.shape[1] // size, x.shape[2] // size
    patches = x.reshape(batch, rows, size, columns, -1).swapaxes(2, 3)
    product: Array = networks.dense(channels)(patches.reshape(batch * rows * columns, -1))
    return product.reshape(batch, rows, columns, channels)


class Image(nn.Module):
    """A small CNN. A text scales and shifts its first layer (FiLM), to pick out what it names."""

    scales: ImageScales

    @nn.compact
    def __call__(self, inputs: Array, text: Array | None) -> Array:
        own, x = self.scales, inputs.reshape(-1, *self.scales.shape)
        if own.codes:
            x = jax.nn.one_hot(x.astype(jnp.int32), own.codes).reshape(*x.shape[:3], -1)
        else:
            x = _scaled(x, own)
        x = _conv(x, CHANNELS, -(-max(own.shape[:2]) // PATCHES))
        if text is not None:
            film = networks.dense(2 * CHANNELS, 1)(text)[:, None, None]
            x = x * (1 + film[..., :CHANNELS]) + film[..., CHANNELS:]
        x = nn.relu(x)
        if max(x.shape[1:3]) > PATCHES // 2:
            x = nn.relu(_conv(x, 2 * CHANNELS, 2))
        x = networks.dense(IMAGE_FEATURES)(x.reshape(len(x), -1))
        return nn.relu(nn.LayerNorm()(x))


def features(scales: Scales, inputs: Array) -> Array:
    """Call it inside a compact Flax module."""
    ends = np.cumsum([len(scales.middle), *(prod(image.shape) for image in scales.images)])
    numbers, *images, words = jnp.split(inputs, ends, axis=-1)
    text = Text(scales.texts)(words) if scales.texts else None
    parts = [Image(own)(image, text) for own, image in zip(scales.images, images, strict=True)]
    return jnp.concatenate(
        [_scaled(numbers, scales), *parts, *([] if text is None else [text])], -1
    )
