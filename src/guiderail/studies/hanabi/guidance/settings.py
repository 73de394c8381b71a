"""What can change the result of a Hanabi guidance stage."""

from pathlib import Path

from guiderail.envs.hanabi.variants import Hint, VariantName
from guiderail.report.terms import Twin
from guiderail.studies.hanabi.guidance.questions import Form
from guiderail.study import Settings


class Guidance(Settings):
    variant: VariantName
    rule: Hint | None  # the exact rule that the instruction states, if it states one
    noise: float
    seeds: tuple[int, ...]  # none, where all seeds get the same prior


class Asked(Guidance):
    form: Form
    prompt: Path
    instruction: Path


class Control(Guidance):
    twin: Twin


class Imported(Guidance):
    path: Path
