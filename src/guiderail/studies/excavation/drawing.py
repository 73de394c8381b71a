"""The settings of the study's film."""

from pydantic import Field

from guiderail.report.terms import FigureSettings
from guiderail.settings import Settings


class Film(Settings):
    fps: float = Field(gt=0, le=50)
    panel_per_region: bool


class DigSettings(FigureSettings):
    film: Film
