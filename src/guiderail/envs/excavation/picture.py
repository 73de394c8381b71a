"""A site drawn from above, for a vision model and for figures."""

import io
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from guiderail.envs.excavation.machine import CORNERS, DIRECTIONS, MOVES
from guiderail.envs.excavation.site import Box, Map, Snapshot

# A later kind of cell covers an earlier one. Each has a colour, its name, and a letter.
KINDS = {
    "ground": ("#cfcfcf", "grey", ","),
    "dump zone": ("#e4dccf", "beige", "."),
    "to dig": ("#8800ff", "purple", "#"),
    "obstacle": ("#000000", "black", "X"),
    "no dumping": ("#ab9f95", "taupe", "-"),
    "pile": ("#002b5b", "dark blue", "^"),
    "dug": ("#26bd6c", "green", "o"),
}
BODY, EMPTY_ARM, LOADED_ARM, WHITE, BLACK = "#ffd000", "#8b4513", "#ff2a00", "#ffffff", "#000000"
OUTLINES = ("#0072b2", "#d55e00", "#cc79a7", "#009e73")
INKS = [*(kind[0] for kind in KINDS.values()), BODY, EMPTY_ARM, LOADED_ARM, WHITE, *OUTLINES]
PALETTE = np.array([ImageColor.getrgb(ink) for ink in INKS], np.uint8)
PIXELS, MARGIN, TICK_EVERY = 512, 26, 8  # of a model's picture


def kinds(map: Map) -> np.ndarray:
    """Each cell's place in `KINDS`. Work that is near a ditch still shows as work."""
    no_dump = ~map.dumpable & (map.target >= 0) & ~map.obstacle
    layers = (
        map.target > 0,
        map.target < 0,
        map.obstacle,
        no_dump,
        map.terrain > 0,
        map.terrain < 0,
    )
    return np.asarray((np.array(layers) * np.arange(1, len(KINDS))[:, None, None]).max(axis=0))


def draw(snapshot: Snapshot, scale: int, boxes: Sequence[Box] = ()) -> Image.Image:
    """`scale` is pixels a cell. The boxes are outlined."""
    image = Image.fromarray(PALETTE[kinds(snapshot.map)].repeat(scale, 0).repeat(scale, 1))
    pen, width = ImageDraw.Draw(image), max(1, scale // 2)
    for at, (top, left, bottom, right) in enumerate(boxes):
        corners = (left * scale, top * scale, (right + 1) * scale - 1, (bottom + 1) * scale - 1)
        pen.rectangle(corners, outline=OUTLINES[at % len(OUTLINES)], width=width)
    for row, col, base, cabin, load in snapshot.poses.tolist():
        body, arm = (
            ((offsets + np.array([row, col]) + 0.5) * scale)[:, ::-1].ravel().tolist()
            for offsets in (CORNERS[base], np.outer([0, 1.3], MOVES[(base + cabin) % DIRECTIONS]))
        )
        pen.polygon(body, BODY, BLACK)
        pen.line(arm, LOADED_ARM if load else EMPTY_ARM, 2 * width)
    return image


def for_a_model(snapshot: Snapshot, box: Box) -> bytes:
    """A PNG of that part of the site, with its rows and columns numbered."""
    top, left, bottom, right = box
    scale = PIXELS // max(snapshot.map.size, 64)
    part = draw(snapshot, scale).crop(
        (left * scale, top * scale, (right + 1) * scale, (bottom + 1) * scale)
    )
    sheet = Image.new("RGB", (part.width + 2 * MARGIN, part.height + 2 * MARGIN), WHITE)
    sheet.paste(part, (MARGIN, MARGIN))
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(11)
    for number in range(0, snapshot.map.size, TICK_EVERY):
        x, y = (MARGIN + (number - first + 0.5) * scale for first in (left, top))
        if left <= number <= right:
            pen.line((x, MARGIN - 4, x, MARGIN), BLACK)
            pen.text((x, MARGIN - 6), str(number), BLACK, font, "mb")
        if top <= number <= bottom:
            pen.line((MARGIN - 4, y, MARGIN, y), BLACK)
            pen.text((MARGIN - 6, y), str(number), BLACK, font, "rm")
    file = io.BytesIO()
    sheet.save(file, "PNG")
    return file.getvalue()
