"""Maps: terrain, forest, weather, the village and where the fires start."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from guiderail.envs.wildfire.island import (
    BARE,
    BURNING,
    CELLS,
    CENTRES,
    COAST,
    GREEN,
    SIDE,
    VILLAGE,
    VILLAGE_RADIUS,
)

MAX_TREES = 44  # in a cell
SHORE = 100.0  # over which the land rises from the sea
IGNITION_FROM_VILLAGE = 300.0
BETWEEN_FIRES = 500.0
VILLAGE_RANGE = 450.0

X, Y = np.meshgrid(CENTRES, CENTRES)


class Maps(NamedTuple):
    """Without the first axis, it is one map."""

    height: Float[Any, "maps cells cells"]
    trees: Int[Any, "maps cells cells"]
    dryness: Int[Any, "maps cells cells"]  # how many hold of hot, dry and clear
    wind: Float[Any, "maps 2"]  # where it blows to, as a unit vector
    village: Float[Any, "maps 2"]
    cells: Int[Any, "maps cells cells"]  # as an episode starts


def _enlarged(grid: np.ndarray) -> np.ndarray:
    places = np.linspace(0, len(grid) - 1, CELLS)
    weights = np.maximum(0, 1 - abs(places[:, None] - np.arange(len(grid))))
    return np.asarray(weights @ grid @ weights.T)


def _height(level: int, rng: np.random.Generator) -> np.ndarray:
    relief = 5 * round(8 + 22 * (level - 1) / 9)
    noise = np.sum([_enlarged(rng.normal(size=(n, n))) * 4 / n for n in (4, 8, 16)], axis=0)
    inland = np.clip((COAST - np.maximum(abs(X), abs(Y))) / SHORE, 0, 1)
    return np.asarray(relief * (noise - noise.min()) / np.ptp(noise) * inland)


def make_map(level: int, random_village: bool, fires: int, rng: np.random.Generator) -> Maps:
    height = _height(level, rng)
    temperature, humidity, cloud = (_enlarged(rng.uniform(size=(4, 4))) for _ in range(3))
    wind = rng.uniform(0, 2 * np.pi)
    village = rng.uniform(-VILLAGE_RANGE, VILLAGE_RANGE, 2) if random_village else np.array(VILLAGE)
    from_village = np.hypot(X - village[0], Y - village[1])
    grows = (height >= 10) & (height <= 100) & (from_village > VILLAGE_RADIUS)
    trees = np.round(MAX_TREES * np.maximum(0, 1 - abs(height - 55) / 50)) * grows
    may_ignite = (trees > 0) & (from_village > IGNITION_FROM_VILLAGE)
    # One fire starts in nine cells. Several start in one each, or no plane could hold any.
    near, reach = np.zeros_like(may_ignite), SIDE * (1.5 if fires == 1 else 0.5)
    for _ in range(fires):
        origin = np.where(may_ignite, humidity - temperature + cloud, np.inf).argmin()
        gap = np.maximum(abs(X - X.flat[origin]), abs(Y - Y.flat[origin]))
        near |= gap < reach
        may_ignite &= gap > BETWEEN_FIRES
    return Maps(
        height=height.astype(np.float32),
        trees=trees.astype(np.int8),
        dryness=np.sum([temperature > 0.5, humidity < 0.5, cloud < 0.3], axis=0, dtype=np.int8),
        wind=np.array([np.cos(wind), np.sin(wind)], np.float32),
        village=village.astype(np.float32),
        cells=np.where(trees > 0, np.where(near, BURNING, GREEN), BARE).astype(np.int8),
    )


def generate(level: int, random_village: bool, count: int, seed: int, fires: int = 1) -> Maps:
    """A map stays the same, however many are asked for."""
    generators = (np.random.default_rng([seed, level, at]) for at in range(count))
    maps = [make_map(level, random_village, fires, rng) for rng in generators]
    return Maps(*map(np.stack, zip(*maps, strict=True)))
