"""What a user's `picture` may give."""

import io

import numpy as np
import pytest
from PIL import Image

from guiderail.envs import Task
from guiderail.errors import GuiderailError

GREY = np.array([[0, 51], [102, 255]])


def shown(image):
    reader = Task(environment="CartPole-v1", picture=lambda _: image).reader
    return reader.picture(np.zeros(4), {}, render=None)


@pytest.mark.parametrize(
    "image",
    [GREY / 255, GREY[..., None], np.dstack([GREY] * 3), Image.fromarray(np.uint8(GREY))],
    ids=["floats", "one channel", "three", "Pillow's"],
)
def test_every_form_of_an_image_gives_the_same_file(image):
    assert shown(image) == shown(GREY.tolist())


@pytest.mark.parametrize(("size", "sent"), [((2, 4), (224, 112)), ((3000, 1500), (384, 768))])
def test_a_tiny_or_a_huge_one_is_resized(size, sent):
    assert Image.open(io.BytesIO(shown(np.zeros(size)))).size == sent


@pytest.mark.parametrize("image", [None, "a cart", GREY * 1.0, -GREY, np.zeros((3, 8, 8)), [1, 2]])
def test_anything_else_is_refused(image):
    with pytest.raises(GuiderailError, match=r"`picture`: .* should return an image"):
        shown(image)
