"""From what a user calls an image to the PNG file that a model is shown."""

import io
from typing import Any

import numpy as np
from PIL import Image, ImageOps

SMALLEST, LARGEST = 224, 768  # pixels of the longer side
WANTED = (
    "an image: PIL's, or an array of rows, columns and any colours, from 0 to 255 or 0.0 to 1.0"
)


def as_png(value: Any) -> bytes:
    image = value if isinstance(value, Image.Image) else Image.fromarray(_as_pixels(value))
    side = min(max(*image.size, SMALLEST), LARGEST)
    resampling = Image.Resampling.NEAREST if side >= max(image.size) else Image.Resampling.BOX
    file = io.BytesIO()
    ImageOps.contain(image.convert("RGB"), (side, side), resampling).save(file, "PNG")
    return file.getvalue()


def _as_pixels(value: Any) -> np.ndarray:
    pixels = np.asarray(value)
    has_shape = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4))
    if not (has_shape and pixels.size and pixels.dtype.kind in "biuf"):
        raise ValueError(WANTED)
    top = 255 if pixels.dtype.kind in "iu" else 1
    if not ((pixels >= 0) & (pixels <= top)).all():
        raise ValueError(WANTED)
    whole: np.ndarray = np.round(pixels * (255 / top)).astype(np.uint8)
    return whole[..., 0] if whole.shape[2:] == (1,) else whole
