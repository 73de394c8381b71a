"""Animations: panels side by side under their titles, in a few flat colours."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFont

from guiderail.report import style
from guiderail.report.terms import FigureStyle

DOTS_PER_INCH, GAP = 100, 4
AT_THE_END = 2000  # milliseconds
WHITE, BLACK = (255, 255, 255), (0, 0, 0)


class Reel(NamedTuple):
    """One panel of a GIF.

    Attributes:
        frames: How many.
        draw: Takes a frame's number and its greatest width. Gives its title and its picture.
    """

    frames: int
    draw: Callable[[int, int], tuple[str, Image.Image]]


def write_no_gif(out: Path, why: str) -> None:
    """For an animation stage that has nothing to show. The report says why instead."""
    style.save_note(out, why, drawn=False)
    blank = Reel(1, lambda *_: ("", Image.new("RGB", (1, 1), WHITE)))
    write_gif(out / "figure.gif", [blank], FigureStyle(), why, [], AT_THE_END, 1)


def write_gif(
    path: Path,
    reels: Sequence[Reel],
    figure_style: FigureStyle,
    note: str,
    inks: Sequence[Sequence[int]],
    milliseconds: int,
    side: int,
) -> None:
    """Save panels side by side. A short reel holds its last frame.

    Args:
        reels: One for each panel.
        figure_style: The size and the font.
        note: A line of text beneath them, or none.
        inks: The colours, as RGB.
        milliseconds: For each frame.
        side: Of a panel, in pixels, unless `figure_style` has a size.
    """
    rows, columns = style.grid_of(reels)
    side = int(figure_style.size[0] * DOTS_PER_INCH / columns) if figure_style.size else side
    points = int(1.4 * (figure_style.font_size or style.FONT_SIZE))
    line, font = 2 * points, ImageFont.load_default(points)
    width = max(columns * (side + GAP), int(font.getlength(note)) + GAP)
    palette = Image.new("P", (1, 1))
    palette.putpalette([part for ink in (*inks, WHITE, BLACK) for part in ink])

    def moment(index: int) -> Image.Image:
        sheet = Image.new("RGB", (width, rows * (side + line) + line * bool(note)), WHITE)
        pen = ImageDraw.Draw(sheet)
        pen.fontmode = "1"  # the palette has no shades to smooth letters with
        for at, reel in enumerate(reels):
            title, image = reel.draw(min(index, reel.frames - 1), side)
            x, y = at % columns * (side + GAP), at // columns * (side + line)
            pen.text((x + 2, y + line / 2), title, BLACK, font, "lm")
            sheet.paste(image, (x, y + line))
        pen.text((2, sheet.height - line / 2), note, BLACK, font, "lm")
        return sheet.quantize(palette=palette, dither=Image.Dither.NONE)

    first, *rest = map(moment, range(max(reel.frames for reel in reels)))
    times = [milliseconds] * len(rest) + [AT_THE_END]
    first.save(path, "GIF", save_all=True, append_images=rest, duration=times, loop=0)
