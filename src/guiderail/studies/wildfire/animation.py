"""The animation stage: each arm's first test episode, side by side."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from guiderail.report import style
from guiderail.studies.wildfire import picture
from guiderail.studies.wildfire.metrics import HELP_OFF, HELP_ON
from guiderail.studies.wildfire.picture import BLACK, INKS, WHITE, Frame
from guiderail.study import FigureSettings, Job
from guiderail.tables import read_table

SIDE, DOTS_PER_INCH, GAP = 300, 100, 4
MILLISECONDS, AT_THE_END = 70, 2000
NOTE = "Backend {}. White planes hold water. A line shows where the autopilot takes a plane."


def _frames(path: Path) -> list[Frame]:
    with np.load(path, allow_pickle=False) as film:
        return list(map(Frame._make, zip(*(film[name] for name in Frame._fields), strict=True)))


def episode(job: Job[FigureSettings]) -> None:
    settings = job.settings
    rows, columns = style.grid_of(settings.arms)
    side = int(settings.size[0] * DOTS_PER_INCH / columns) if settings.size else SIDE
    points = int(1.4 * (settings.font_size or style.FONT_SIZE))
    line, font = 2 * points, picture.font(points)
    films = []
    for arm in settings.arms:
        condition = HELP_OFF if arm.guide == "none" else HELP_ON
        (path,) = job.inputs[arm.name].glob(f"*/{condition}.npz")
        films.append((f"{style.label(arm)}, {condition.replace('_', ' ')}", _frames(path)))
    note = NOTE.format(read_table(path.with_name("episodes.csv"))["backend"][0])
    width = max(columns * (side + GAP), int(font.getlength(note)) + GAP)
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.ravel(INKS).tolist())

    def moment(index: int) -> Image.Image:
        sheet = Image.new("RGB", (width, rows * (side + line) + line), WHITE)
        pen = ImageDraw.Draw(sheet)
        pen.fontmode = "1"  # the palette has no shades to smooth letters with
        for at, (title, frames) in enumerate(films):
            frame = frames[min(index, len(frames) - 1)]
            x, y = at % columns * (side + GAP), at // columns * (side + line)
            pen.text((x + 2, y + line / 2), f"{title}: step {frame.clock}", BLACK, font, "lm")
            sheet.paste(picture.draw(frame, side), (x, y + line))
        pen.text((2, sheet.height - line / 2), note, BLACK, font, "lm")
        return sheet.quantize(palette=palette, dither=Image.Dither.NONE)

    first, *rest = map(moment, range(max(len(frames) for _, frames in films)))
    times = [MILLISECONDS] * len(rest) + [AT_THE_END]
    first.save(job.out / "figure.gif", save_all=True, append_images=rest, duration=times, loop=0)
