import numpy as np
import pytest

from guiderail.envs.excavation.site import TERRA_LEVELS, Map
from support.project import shipped


@pytest.fixture(scope="session")
def laptop():
    return shipped("laptop", "excavation")


@pytest.fixture(scope="session")
def evaluation_maps(reference):
    """The reference's 32 for each level. Nothing is trained or tuned on them."""
    (path,) = reference("terra/eval_maps.npz")
    with np.load(path, allow_pickle=False) as file:
        layers = [file[name] for name in ("target", "obstacle", "dumpable_init", "axes", "n_axes")]
    return {
        level: [
            Map(target, obstacle > 0, dumpable > 0, 0 * target, axes[:count])
            for target, obstacle, dumpable, axes, count in zip(*parts, strict=True)
        ]
        for level, *parts in zip(TERRA_LEVELS, *layers, strict=False)
    }


@pytest.fixture
def site():
    """An open site with these boxes to dig, corners included."""

    def make(*boxes, size=64):
        target = np.ones((size, size), np.int8)
        for top, left, bottom, right in boxes:
            target[top : bottom + 1, left : right + 1] = -1
        return Map(target, target == 0, target != 0, 0 * target, np.zeros((0, 3)))

    return make
