"""A site split into regions, one a machine: what makes that sound, how it is mended, its file."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from guiderail.envs.excavation.site import Box, Map
from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.studies.excavation.settings import Limits

Outcome = Literal["given", "asked_again", "repaired", "replaced"]
FILE, FORMAT = "partitions.json", 1


class Region(NamedTuple):
    box: Box
    start: tuple[int, int] | None  # anywhere, if not given or if the machine does not fit there
    base: int = 0

    def cells(self, size: int) -> np.ndarray:
        top, left, bottom, right = self.box
        rows, cols = np.ogrid[:size, :size]
        return np.asarray((top <= rows) & (rows <= bottom) & (left <= cols) & (cols <= right))


class Partition(NamedTuple):
    regions: tuple[Region, ...]
    outcome: Outcome = "given"

    @property
    def boxes(self) -> list[Box]:
        return [region.box for region in self.regions]


def centred(box: Box) -> Region:
    top, left, bottom, right = box
    return Region(box, ((top + bottom + 1) // 2, (left + right + 1) // 2))


def shares(regions: Sequence[Region], map: Map) -> list[float]:
    work = map.work
    return [float((work & region.cells(map.size)).sum() / max(work.sum(), 1)) for region in regions]


def _uncovered(regions: Sequence[Region], map: Map) -> np.ndarray:
    left = map.work
    for region in regions:
        left &= ~region.cells(map.size)
    return np.argwhere(left)


def _side(box: Box) -> int:
    return max(box[2] - box[0], box[3] - box[1]) + 1


def faults(regions: Sequence[Region], map: Map, limits: Limits) -> Iterator[str]:
    """In words that the model is shown."""
    if len(regions) > limits.machines or (limits.exact and len(regions) < limits.machines):
        wanted = f"{'exactly' if limits.exact else 'at most'} {limits.machines}"
        yield f"it has {len(regions)} regions, and there should be {wanted}"
    boxes = [region.box for region in regions[: limits.machines]]
    for at, (box, share) in enumerate(zip(boxes, shares(regions, map), strict=False)):
        if min(box) < 0 or max(box) >= map.size:
            yield f"region {at} reaches outside rows and columns 0 to {map.size - 1}"
        elif box[0] > box[2] or box[1] > box[3]:
            yield f"region {at} should give its top left corner first"
        elif limits.max_side and _side(box) > limits.max_side:
            yield f"region {at} is over {limits.max_side} cells a side"
        elif box in boxes[:at]:
            yield f"region {at} repeats region {boxes.index(box)}"
        elif not share:
            yield f"region {at} holds nothing to dig"
    if len(left := _uncovered(regions, map)):
        (top, first), (bottom, last) = left.min(axis=0), left.max(axis=0)
        where = f"rows {top} to {bottom} and columns {first} to {last}"
        yield f"{len(left)} cells to dig, within {where}, lie in no region"


def is_sound(regions: Sequence[Region], map: Map, limits: Limits) -> bool:
    return bool(regions) and not any(faults(regions, map, limits))


def told_shares(regions: Sequence[Region], map: Map) -> list[str]:
    return [f"{share:.0%}" for share in shares(regions, map)]


def trimmed(region: Region, map: Map, max_side: int | None) -> Region:
    """No longer than `max_side`, with its work in the middle."""
    cells = np.argwhere(map.work & region.cells(map.size))
    if not max_side or _side(region.box) <= max_side or not len(cells):
        return region
    low, high = np.array(region.box[:2]), np.array(region.box[2:])
    first = (cells.min(axis=0) + cells.max(axis=0) + 1 - max_side) // 2
    first = np.maximum(np.minimum(first, high + 1 - max_side), low)
    top, left, bottom, right = np.append(first, np.minimum(first + max_side - 1, high)).tolist()
    return centred((top, left, bottom, right))


def repaired(regions: Sequence[Region], map: Map, limits: Limits) -> tuple[Region, ...] | None:
    """Cut to the site, rid of idle regions, grown over the work left out, and split if too few."""
    inside: dict[Box, Region] = {}
    for region in regions:
        rows, cols = (
            sorted(min(max(n, 0), map.size - 1) for n in region.box[at::2]) for at in (0, 1)
        )
        box = (rows[0], cols[0], rows[1], cols[1])
        inside.setdefault(box, region._replace(box=box))
    share = dict(zip(inside, shares(list(inside.values()), map), strict=True))
    busiest = sorted(share, key=lambda box: -share[box])[: limits.machines]
    kept = [region for box, region in inside.items() if box in busiest and share[box]]
    while kept and len(left := _uncovered(kept, map)):
        grown = [_grown(region, *left[0].tolist()) for region in kept]
        added = [_area(new.box) - _area(old.box) for old, new in zip(kept, grown, strict=True)]
        at = added.index(min(added))
        kept[at] = grown[at]
    while limits.exact and 0 < len(kept) < limits.machines:
        at = int(np.argmax(shares(kept, map)))
        kept[at : at + 1] = _halved(kept[at], map)
    mended = tuple(trimmed(region, map, limits.max_side) for region in kept)
    return mended if is_sound(mended, map, limits) else None


def _grown(region: Region, row: int, col: int) -> Region:
    top, left, bottom, right = region.box
    return region._replace(box=(min(top, row), min(left, col), max(bottom, row), max(right, col)))


def _halved(region: Region, map: Map) -> tuple[Region, Region]:
    """Across the longer side of its work."""
    cells = np.argwhere(map.work & region.cells(map.size))
    axis = int(np.ptp(cells, axis=0).argmax())
    line = int(cells[:, axis].min() + cells[:, axis].max()) // 2
    top, left, bottom, right = region.box
    if axis:
        return centred((top, left, bottom, line)), centred((top, line + 1, bottom, right))
    return centred((top, left, line, right)), centred((line + 1, left, bottom, right))


def _area(box: Box) -> int:
    return (box[2] - box[0] + 1) * (box[3] - box[1] + 1)


def write_partitions(folder: Path, levels: Mapping[str, Sequence[Partition]]) -> None:
    sites = [
        {
            "level": level,
            "map": number,
            "outcome": outcome,
            "regions": [
                {"id": at, "region_coords": box, "start_pos": start, "start_angle": base}
                for at, (box, start, base) in enumerate(regions)
            ],
        }
        for level, partitions in levels.items()
        for number, (regions, outcome) in enumerate(partitions, 1)
    ]
    write_atomic(folder / FILE, json_text({"format": FORMAT, "sites": sites}))


def read_partitions(folder: Path) -> dict[str, list[Partition]]:
    stored = read_json(folder / FILE)
    if stored["format"] > FORMAT:
        raise GuiderailError(f"{folder / FILE} was written by a newer guiderail; upgrade to use it")
    levels: dict[str, list[Partition]] = {}
    for site in stored["sites"]:
        regions = tuple(
            Region(
                tuple(r["region_coords"]),
                r["start_pos"] and tuple(r["start_pos"]),
                r["start_angle"],
            )
            for r in site["regions"]
        )
        levels.setdefault(site["level"], []).append(Partition(regions, site["outcome"]))
    return levels
