"""Maps on disk, in Terra's layout, and the dataset stage, which writes them."""

import json
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from guiderail.envs.excavation.generators import generate
from guiderail.envs.excavation.site import (
    FOLDERS,
    MAX_AXES,
    MAX_SIZE,
    MIN_SIZE,
    SIZE,
    TERRA_LEVELS,
    Map,
)
from guiderail.errors import GuiderailError
from guiderail.io.settings import fault_in_words
from guiderail.io.text import read_text
from guiderail.studies.excavation.settings import Dataset
from guiderail.study import Job, folders_by_seed

LONE_TARGET = "image.npy"
MAX_METADATA_BYTES = 1_000_000
MAX_COEFFICIENT = 60_000  # axes are rounded to float16
ASTRAY = 3  # cells from the nearest axis, on average; a trench's own lie under 1.5
IDLE = "no cell is -1, so there is nothing to dig and it counts as completed"
OFF_AXES = "the trench lies off its axes, which only the reward uses"

log = logging.getLogger(__name__)


class Files(NamedTuple):
    target: Path
    obstacle: Path
    dumpable: Path
    terrain: Path  # optional
    metadata: Path  # optional


class _Axis(BaseModel):
    A: FiniteFloat = Field(ge=-MAX_COEFFICIENT, le=MAX_COEFFICIENT)
    B: FiniteFloat = Field(ge=-MAX_COEFFICIENT, le=MAX_COEFFICIENT)
    C: FiniteFloat = Field(ge=-MAX_COEFFICIENT, le=MAX_COEFFICIENT)


class _Metadata(BaseModel):
    axes: list[_Axis] = Field([], alias="axes_ABC", max_length=MAX_AXES)


def level_folder(root: Path, level: str) -> Path:
    if not root.is_dir():
        raise GuiderailError(f"{root}: there is no such folder of maps")
    return (root / "terra" if (root / "terra").is_dir() else root) / FOLDERS[level]


def files_of(folder: Path, number: int) -> Files:
    layers = ("images", "occupancy", "dumpability", "actions")
    arrays = (folder / layer / f"img_{number}.npy" for layer in layers)
    return Files._make((*arrays, folder / "metadata" / f"trench_{number}.json"))


def count_maps(root: Path, level: str) -> int:
    folder, count = level_folder(root, level), 0
    while files_of(folder, count + 1).target.is_file():
        count += 1
    return count


def level_files(root: Path, level: str, numbers: range) -> list[Files]:
    """Each has the files that it must have."""
    folder, found = level_folder(root, level), []
    for number in numbers:
        found.append(files := files_of(folder, number))
        if not files.target.is_file():
            wanted = f"{numbers[-1]:,} maps are wanted of {level}"
            there = f"it has {count_maps(root, level):,}"
            raise GuiderailError(f"{files.target}: is missing; {wanted}, and {there}")
        for path in (files.obstacle, files.dumpable):
            if not path.is_file():
                raise GuiderailError(f"{path}: is missing")
    return found


def read_level(root: Path, level: str, numbers: range | None = None) -> list[Map]:
    """All its maps, unless some are named."""
    files = level_files(root, level, numbers or range(1, max(count_maps(root, level), 1) + 1))
    maps = [_read(one) for one in files]
    for one, map in zip(files, maps, strict=True):
        if map.size != maps[0].size:
            sizes = f"{map.size} cells a side, but {files[0].target.name} is {maps[0].size}"
            raise GuiderailError(f"{one.target}: is {sizes}")
    _warn(files, maps)
    return maps


def read_levels(root: Path, levels: Sequence[str]) -> dict[str, list[Map]]:
    return {level: read_level(root, level) for level in levels}


def read_training_levels(root: Path, levels: Sequence[str]) -> dict[str, list[Map]]:
    """Refuses maps of a size that the networks do not take."""
    found = read_levels(root, levels)
    for level, maps in found.items():
        if maps[0].size != SIZE:
            sizes = f"{SIZE} cells a side, and those of {level} have {maps[0].size}"
            raise GuiderailError(f"a policy trains on maps of {sizes}")
    return found


def read_lone(folder: Path) -> Map:
    names = (LONE_TARGET, "occupancy.npy", "dumpability.npy", "actions.npy", "metadata.json")
    map = _read(files := Files._make(folder / name for name in names))
    _warn([files], [map])
    return map


def read_any(path: Path, level: str | None, count: int | None) -> dict[str, list[Map]]:
    """A lone map, one level, or those of Terra's six that are there. Failing these, any other."""
    if (path / LONE_TARGET).exists():
        return {path.resolve().name: [read_lone(path)]}
    there = [name for name in FOLDERS if level_folder(path, name).is_dir()]
    levels = [level] if level else [name for name in TERRA_LEVELS if name in there] or there
    numbers = range(1, count + 1) if count else None
    return {name: read_level(path, name, numbers) for name in levels or TERRA_LEVELS}


def _warn(files: Sequence[Files], maps: Sequence[Map]) -> None:
    """Once for each kind of oddity, at the first file that has it."""
    oddities: dict[str, list[Path]] = {IDLE: [], OFF_AXES: []}
    for one, map in zip(files, maps, strict=True):
        if not (map.target < 0).any():
            if not map.terrain.any():
                oddities[IDLE].append(one.target)
        elif len(map.axes) and map.axis_distance > ASTRAY:
            oddities[OFF_AXES].append(one.metadata)
    for oddity, paths in oddities.items():
        if paths:
            log.warning("%s: %s (%d of %d maps)", paths[0], oddity, len(paths), len(maps))


def _read(files: Files) -> Map:
    target = _layer(files.target, (-1, 0, 1), None)
    obstacle, dumpable = (_layer(path, (0, 1), len(target)) > 0 for path in files[1:3])
    terrain = (
        _layer(files.terrain, (-1, 0, 1), len(target)) if files.terrain.exists() else 0 * target
    )
    axes = _axes(files.metadata) if files.metadata.exists() else []
    return Map(target, obstacle, dumpable, terrain, np.reshape(axes, (-1, 3)))


def _layer(path: Path, values: tuple[int, ...], size: int | None) -> np.ndarray:
    try:
        layer = np.lib.format.open_memmap(path, "r")  # its shape is known before its cells are read
    except FileNotFoundError:
        raise GuiderailError(f"{path}: is missing") from None
    except (OSError, ValueError) as error:
        raise GuiderailError(f"{path}: is no NumPy array of numbers ({error})") from None
    if size and layer.shape != (size, size):
        raise GuiderailError(f"{path}: has the shape {layer.shape}, but its target {(size, size)}")
    if layer.ndim != 2 or len(set(layer.shape)) > 1 or not MIN_SIZE <= len(layer) <= MAX_SIZE:
        wanted = f"should be square, with {MIN_SIZE} to {MAX_SIZE} cells a side"
        raise GuiderailError(f"{path}: has the shape {layer.shape}, and {wanted}")
    if layer.dtype.kind not in "biuf":
        raise GuiderailError(f"{path}: holds {layer.dtype}, and should hold whole numbers")
    if len(odd := layer[~np.isin(layer, values)]):
        raise GuiderailError(f"{path}: holds {odd[0]}, and should hold only {values}")
    return np.array(layer, np.int8)


def _axes(path: Path) -> list[tuple[float, float, float]]:
    try:
        axes = _Metadata.model_validate_json(read_text(path, MAX_METADATA_BYTES)).axes
    except ValidationError as errors:
        raise GuiderailError(f"{path}: is no metadata ({fault_in_words(errors)})") from None
    if not all(axis.A or axis.B for axis in axes):
        raise GuiderailError(f"{path}: an axis with A and B both 0 is no line")
    return [(axis.A, axis.B, axis.C) for axis in axes]


def write_level(root: Path, level: str, maps: Sequence[Map]) -> None:
    """Terra wants an optional file for all of a level's maps, or for none."""
    layers = 3 + any(map.terrain.any() for map in maps)
    with_axes = any(len(map.axes) for map in maps)
    for number, map in enumerate(maps, 1):
        files = files_of(root / FOLDERS[level], number)
        for path, layer in zip(files[:layers], map, strict=False):
            path.parent.mkdir(parents=True, exist_ok=True)
            np.save(path, layer)
        if with_axes:
            files.metadata.parent.mkdir(exist_ok=True)
            axes = [dict(zip("ABC", axis, strict=True)) for axis in map.axes.tolist()]
            files.metadata.write_text(json.dumps({"axes_ABC": axes}) + "\n", "utf-8")


def maps_of(dataset: Dataset, seed: int = 0) -> dict[str, list[Map]]:
    if dataset.source:
        return {
            level: read_level(dataset.source, level, dataset.numbers) for level in dataset.levels
        }
    stream = int(dataset.phase == "test")
    return {
        level: [generate(level, stream, n, seed) for n in dataset.numbers]
        for level in dataset.levels
    }


def run(job: Job[Dataset]) -> None:
    for seed, folder in folders_by_seed(job.out, job.settings.draws).items():
        for level, maps in maps_of(job.settings, seed).items():
            write_level(folder, level, maps)
