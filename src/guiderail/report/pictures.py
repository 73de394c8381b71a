"""A figure or an animation, as the report holds it."""

import base64
import io
from pathlib import Path
from typing import Any

from PIL import Image

from guiderail.report.specs import PictureSpec
from guiderail.report.terms import NOTHING_DRAWN, caption_in

CSS_PIXELS_PER_INCH = 100  # at which a figure's letters are as large as the page's small ones


def _data_url(content: bytes, ending: str) -> str:
    return f"data:image/{ending};base64,{base64.b64encode(content).decode()}"


def shown(picture: PictureSpec, home: Path, folder: Path) -> dict[str, Any]:
    """`home` has its public files, and `folder` is its stage's. A film opens as its last frame."""
    if (folder / NOTHING_DRAWN).exists():
        return {"name": picture.name, "still": None, "caption": caption_in(folder)}
    ending = picture.endings[0]
    content = (home / f"{picture.name}.{ending}").read_bytes()
    still, film = _data_url(content, ending), None
    with Image.open(io.BytesIO(content)) as image:
        dots = image.info.get("dpi", [CSS_PIXELS_PER_INCH])[0]
        width = round(image.width * CSS_PIXELS_PER_INCH / dots)
        if (frames := getattr(image, "n_frames", 1)) > 1:
            image.seek(frames - 1)
            image.save(last := io.BytesIO(), "png")
            still, film = _data_url(last.getvalue(), "png"), still
    return {
        "name": picture.name,
        "still": still,
        "film": film,
        "width": width,
        "caption": caption_in(folder, picture.caption),
        "endings": picture.endings,
    }
