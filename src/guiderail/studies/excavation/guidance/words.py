"""A site and a machine in words, for a model that is shown no picture or is too small for one."""

import numpy as np

from guiderail.envs.excavation.machine import DIRECTIONS
from guiderail.envs.excavation.picture import KINDS, kinds
from guiderail.envs.excavation.site import Box, Map, Snapshot
from guiderail.envs.excavation.starts import body
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.guides import Glance

PICTURE_LEGEND = ", ".join(f"{colour}: {kind}" for kind, (_, colour, _) in KINDS.items()) + (
    ". An excavator is yellow, and its arm is brown when empty and red when loaded"
)
TEXT_LEGEND = ", ".join(f"'{letter}': {kind}" for kind, (*_, letter) in KINDS.items()) + (
    ", 'E': an excavator"
)


def text_map(snapshot: Snapshot, box: Box) -> str:
    """A letter a cell, under the columns' numbers, which read downwards."""
    top, left, bottom, right = box
    letters = np.array([letter for *_, letter in KINDS.values()])[kinds(snapshot.map)]
    for pose in snapshot.poses.tolist():
        letters[body(pose)] = "E"
    digits = zip(*(f"{col:3}" for col in range(left, right + 1)), strict=True)
    heads = ["    " + "".join(line) for line in digits if set(line) != {" "}]
    rows = (f"{row:3} " + "".join(letters[row, left : right + 1]) for row in range(top, bottom + 1))
    return "\n".join([*heads, *rows])


def sketch(map: Map) -> str:
    """A digit for each block, or a dot if it has no work. A line starts with its first row."""
    starts, blocks = cuts.edges(map).tolist(), cuts.sketch(map).tolist()
    rows = (
        f"{start}: " + "".join(str(ninths or ".") for ninths in row)
        for start, row in zip(starts, blocks, strict=True)
    )
    return "\n".join(rows)


def heading(direction: int) -> str:
    """In degrees, and as the hour that it points to on a clock."""
    direction %= DIRECTIONS
    return f"{30 * direction} degrees ({(2 - direction) % 12 + 1} o'clock)"


def around(glance: Glance) -> list[str]:
    """The local maps: a line for each place that the arm can turn to."""
    lines = []
    for turns in range(-5, 7):
        way = f"{abs(turns)} turn(s) {'anticlockwise' if turns > 0 else 'clockwise'}"
        to_dig, piles, room = (counts[turns] for counts in glance[:3])
        cells = f"{to_dig} to dig, {piles} piled, {room} free for soil"
        lines.append(f"{way if turns else 'under the arm'}: {cells}")
    return lines
