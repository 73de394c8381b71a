"""An arm's crew and its guide, from its settings."""

from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from guiderail.studies.wildfire.guidance import scrambling
from guiderail.studies.wildfire.guidance.intervention import Crew
from guiderail.studies.wildfire.settings import BASE_SEEDS, Control, Phase
from guiderail.study import Model, Settings

# Each one's module. Only that which is used is loaded, so an edit to another trains nothing again.
CONTROLLERS = {
    "rule": "rule",
    "rule_llm": "controllers",
    "language": "controllers",
    "human": "person",
}


def crew_for(
    control: Control,
    files: Mapping[Path, Path],
    model: Model,
    phase: Phase,
    seed: int,
    heard: list[Settings] | None = None,
) -> Crew:
    """A person's orders are added to `heard`, as they were understood."""
    if control.controller == "none":
        return Crew()
    module = import_module(f"{__package__}.{CONTROLLERS[control.controller]}")
    guide = module.make_guide(control, files, model, phase, heard)
    if control.twin == "scrambled":
        guide = scrambling.scrambled(guide, seed)
    if control.noise:
        guide = scrambling.noisy(guide, (BASE_SEEDS[phase], seed), control.noise)
    if control.twin == "blind":
        guide = scrambling.Blind(guide, (BASE_SEEDS[phase], seed))
    ferries = control.autopilot == "ferry"
    return Crew(guide, ferries=ferries, has_person=control.controller == "human")
