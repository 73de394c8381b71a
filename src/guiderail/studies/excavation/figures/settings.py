"""The settings of the study's film."""

from pydantic import Field

from guiderail.study import FigureSettings, Settings


class Film(Settings):
    """The look of the GIF.

    Attributes:
        fps: Frames a second.
        panel_per_region: Whether each region has a panel of its own.
    """

    fps: float = Field(gt=0, le=50)
    panel_per_region: bool


class DigSettings(FigureSettings):
    film: Film
