"""One moment of one env, drawn from above, for the console and the GIF."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from guiderail.envs.wildfire.island import (
    BOUNDARY,
    BURNING,
    COAST,
    COLOURS,
    CUT,
    SEA_COLOUR,
    VILLAGE_COLOUR,
    VILLAGE_RADIUS,
    WAYPOINTS,
)
from guiderail.envs.wildfire.measures import FIRE, HEADING, NO_TARGET, POSITION, SEEN, TANK, Frame

WHITE, BLACK, YELLOW, GRID = (255, 255, 255), (0, 0, 0), (240, 228, 66), (150, 160, 150)
INKS = [*map(tuple, COLOURS.tolist()), WHITE, BLACK, YELLOW, GRID]
HULL = np.array([1.1, -0.8 + 0.8j, -0.35, -0.8 - 0.8j])


@cache
def font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)


def draw(frame: Frame, side: int) -> Image.Image:
    """A white plane has water, and a black one has none. A line shows where it was sent."""

    def pixel(point: complex) -> tuple[float, float]:
        return side / 2 * (1 + point.real / BOUNDARY), side / 2 * (1 - point.imag / BOUNDARY)

    def disc(centre: complex, radius: float, colour: tuple[int, ...]) -> None:
        pen.circle(pixel(centre), radius * side / 2 / BOUNDARY, colour)

    image = Image.new("RGB", (side, side), INKS[SEA_COLOUR])
    margin = round(pixel(-COAST)[0])
    land = Image.fromarray(COLOURS[np.minimum(frame.ground[::-1], BURNING)])
    image.paste(land.resize((side - 2 * margin,) * 2, Image.Resampling.NEAREST), (margin, margin))
    pen, size = ImageDraw.Draw(image), max(6.0, side / 55)
    disc(complex(*frame.village), 0.6 * VILLAGE_RADIUS, INKS[VILLAGE_COLOUR])
    for cut in (-CUT, CUT):
        for turn in (1, 1j):
            pen.line([pixel(turn * complex(cut, end)) for end in (-COAST, COAST)], GRID)
    for plane, obs in enumerate(frame.vector):
        position = BOUNDARY * complex(*obs[POSITION])
        if obs[SEEN]:
            disc(BOUNDARY * complex(*obs[FIRE]), 12, INKS[BURNING])
        if frame.target[plane] != NO_TARGET:
            pen.line([pixel(position), pixel(complex(*WAYPOINTS[frame.target[plane]]))], YELLOW, 2)
        x, y = pixel(position)
        hull = HULL * size * (complex(*obs[HEADING]) or 1)
        fill, edge = (WHITE, BLACK) if obs[TANK] else (BLACK, WHITE)
        pen.polygon(
            [(x + p.real, y - p.imag) for p in hull], GRID if frame.finished[plane] else fill, edge
        )
    planes = [pixel(BOUNDARY * complex(*obs[POSITION])) for obs in frame.vector]
    for plane, place in enumerate(label_places(planes, 2 * size, side)):
        pen.text(
            place, str(plane), WHITE, font(int(1.9 * size)), "mm", stroke_width=1, stroke_fill=BLACK
        )
    return image


def label_places(
    planes: Sequence[tuple[float, float]], height: float, side: int
) -> list[tuple[float, float]]:
    """Beside each plane, and so far from the other labels that two never read as one number."""
    around = np.exp(1j * np.pi / 4 * np.arange(-1, 7)) * height
    taken: list[complex] = []
    for x, y in planes:
        tried = complex(x, y) + np.concatenate([around * reach for reach in range(1, 8)])
        inside = (tried.real.clip(height / 2, side - height / 2) == tried.real) & (
            tried.imag.clip(height / 2, side - height / 2) == tried.imag
        )
        clear = (abs(tried[:, None] - np.array(taken)) >= 1.3 * height).all(axis=1)
        taken.append(tried[np.argmax(inside & clear)])
    return [(place.real, place.imag) for place in taken]
