"""A site and a machine in words, for a model that is shown no picture or is too small for one."""

from typing import Literal

import numpy as np

from guiderail.envs.excavation.machine import DIRECTIONS
from guiderail.envs.excavation.picture import KINDS, kinds
from guiderail.envs.excavation.site import Box, Map, Snapshot
from guiderail.envs.excavation.starts import body
from guiderail.studies.excavation.guidance.guides import Glance

BLOCKS = 8  # a side, in a sketch
FEW_CELLS = 10
PICTURE_LEGEND = ", ".join(f"{colour}: {kind}" for kind, (_, colour, _) in KINDS.items()) + (
    ". An excavator is yellow, and its arm is brown when empty and red when loaded"
)
TEXT_LEGEND = ", ".join(f"'{letter}': {kind}" for kind, (*_, letter) in KINDS.items()) + (
    ", 'E': an excavator"
)
# All that a small model is told as the operator: whether the bucket is loaded, and one of these.
Whereabouts = Literal["under", "left", "right", "ahead", "behind", "aside"]
WHEREABOUTS: dict[Whereabouts, str] = {
    "under": "is right under the arm",
    "left": "is in reach, to the arm's left",
    "right": "is in reach, to the arm's right",
    "ahead": "is far ahead",
    "behind": "is far behind",
    "aside": "is far off to one side",
}
IN_REACH = 3  # of those, the first so many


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
    """Eight lines of eight letters, with '#' where a block holds work."""
    edges = np.arange(BLOCKS) * map.size // BLOCKS
    held = np.logical_or.reduceat(np.logical_or.reduceat(map.work, edges), edges, axis=1)
    return "\n".join("".join(row) for row in np.where(held, "#", "."))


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


def whereabouts(glance: Glance) -> Whereabouts:
    """Of the nearest work or, for a loaded machine, of room that holds no work."""
    wanted = glance.to_dig > 0
    if glance.pose[-1]:
        clear = (glance.room > 0) & ~wanted
        wanted = clear if clear.any() else glance.room > 0
    turns = min((turn for turn in range(-5, 7) if wanted[turn]), key=abs, default=None)
    if turns is not None or glance.pose[-1]:
        return "under" if turns == 0 else "left" if (turns or 1) > 0 else "right"
    way = int(glance.far_work.argmax())
    return "ahead" if way in (11, 0, 1) else "behind" if way in (5, 6, 7) else "aside"
