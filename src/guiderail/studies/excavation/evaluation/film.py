"""One episode, kept step by step for a GIF."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from guiderail.envs.excavation.site import Box, Map, Snapshot
from guiderail.io import read_arrays, write_arrays

FILE = "film.npz"


def save(path: Path, snapshots: Sequence[Snapshot], boxes: Sequence[Box]) -> None:
    first = snapshots[0].map
    write_arrays(
        path,
        target=first.target,
        obstacle=first.obstacle,
        dumpable=[snapshot.map.dumpable for snapshot in snapshots],
        terrain=np.array([snapshot.map.terrain for snapshot in snapshots], np.int16),
        poses=np.concatenate([snapshot.poses for snapshot in snapshots]),
        machines=[len(snapshot.poses) for snapshot in snapshots],
        boxes=boxes,
    )


def load(path: Path) -> tuple[list[Snapshot], list[Box]]:
    film = read_arrays(path)
    poses = np.split(film["poses"], film["machines"].cumsum()[:-1])
    snapshots = [
        Snapshot(Map(film["target"], film["obstacle"], dumpable, terrain, np.zeros((0, 3))), at)
        for dumpable, terrain, at in zip(film["dumpable"], film["terrain"], poses, strict=True)
    ]
    return snapshots, [tuple(box) for box in film["boxes"].tolist()]
