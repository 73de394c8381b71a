"""An arm's crew and its guide, from its settings."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from guiderail.studies.wildfire.guidance.intervention import Crew, Guide
from guiderail.studies.wildfire.settings import BASE_SEEDS, SCRAMBLING, Control, Phase
from guiderail.study import Model, Settings


def crew_for(
    control: Control,
    files: Mapping[Path, Path],
    model: Model,
    phase: Phase,
    seed: int,
    heard: list[Settings] | None = None,
) -> Crew:
    """A person's orders are added to `heard`, as they were understood."""
    if not control.modules:
        return Crew()
    guide: Guide = import_module(control.modules[0]).make_guide(control, files, model, phase, heard)
    if control.twin == "scrambled":
        guide = import_module(SCRAMBLING).scrambled(guide, seed)
    if control.noise:
        guide = import_module(SCRAMBLING).noisy(guide, (BASE_SEEDS[phase], seed), control.noise)
    if control.twin == "blind":
        guide = import_module(SCRAMBLING).Blind(guide, (BASE_SEEDS[phase], seed))
    return Crew(guide, has_person=control.controller == "human")
