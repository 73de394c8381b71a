"""An arm's partitions on disk, with regions under the keys that Terra's hybrid gives them."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.studies.excavation.guidance.partition import Partition, Region

FILE, FORMAT = "partitions.json", 1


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
