"""Looks in a list of stages that is fixed before any run.

A look before the last is the study itself with fewer seeds, cut down to the arms in its verdicts,
and a stage that decides. What comes after needs that stage, and leaves out the seeds that a decided
task does not want. Runs pass from one look to the next through the store.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from guiderail.pipeline.plan.analysis import analysis_of
from guiderail.report.specs import GATE, LOOK, LookSpec
from guiderail.study import Stage, Study, StudyConfig

Key = tuple[str, str]  # a stage's kind and name


def _key(stage: Stage) -> Key:
    return stage.kind, stage.name


def _all_of(stages: list[Stage]) -> dict[Key, Stage]:
    """With those that they need, which come first."""
    found: dict[Key, Stage] = {}

    def add(stage: Stage) -> None:
        if _key(stage) not in found:
            for need in stage.needs.values():
                add(need)
            found[_key(stage)] = stage

    for stage in stages:
        add(stage)
    return found


@dataclass
class _Looks:
    """`final` are the study's own stages, and `interim` those that only the looks need."""

    final: dict[Key, Stage]
    interim: list[Stage] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._gates: dict[Key, Stage | None] = {}  # of the final stages that a look shares

    def add_look(
        self, study: str, definition: Study[Any], config: StudyConfig[Any], n: int
    ) -> None:
        gate, own = self._last_look, _all_of(definition.stages(config.with_seeds(n)))
        placed: dict[Key, Stage] = {}
        for key, stage in own.items():
            needs = {name: placed[_key(need)] for name, need in stage.needs.items()}
            final = self.final.get(key)
            # Guidance is drawn once, for all seeds.
            if final and (stage.kind == "guidance" or _same(replace(stage, needs=needs), final)):
                placed[key] = final
                self._gates.setdefault(key, gate)
            else:
                placed[key] = _gated(
                    replace(stage, name=f"{stage.name}.look{n}", needs=needs), gate
                )
        guides = {f"guidance/{s.name}": s for s in placed.values() if s.kind == "guidance"}
        analysis = analysis_of(study, definition, config, guides)
        primary = tuple(one for one in analysis.comparisons if one.primary)
        spec = LookSpec(**dict(analysis) | {"comparisons": primary}, look=n)
        tests = [stage for stage in placed.values() if stage.kind == "evaluate"]
        if spec.arms_in_verdicts <= {stage.arm for stage in tests}:
            tests = [stage for stage in tests if stage.arm in spec.arms_in_verdicts]
        needs = {stage.name: stage for stage in tests}
        needs |= {name: guides[name] for own in spec.guidance.values() for name in own}
        look = Stage(kind="evaluate", name=f"look{n}", run=LOOK, settings=spec, needs=needs)
        known = {*self.final, *map(_key, self.interim)}
        self.interim += [s for key, s in _all_of([_gated(look, gate)]).items() if key not in known]

    @property
    def _last_look(self) -> Stage | None:
        return self.interim[-1] if self.interim else None

    def gated(self) -> Iterator[Stage]:
        """Each final stage waits for the look before the first that has it."""
        for key, stage in self.final.items():
            yield _gated(stage, self._gates.get(key, self._last_look))


def _same(stage: Stage, final: Stage) -> bool:
    def needed(needs: Mapping[str, Stage]) -> dict[str, Key]:
        return {name: _key(need) for name, need in needs.items()}

    return stage.settings == final.settings and needed(stage.needs) == needed(final.needs)


def _gated(stage: Stage, gate: Stage | None) -> Stage:
    runs_seeds = stage.kind in ("dataset", "train", "evaluate")
    return replace(stage, needs={**stage.needs, GATE: gate}) if gate and runs_seeds else stage


def with_looks(
    study: str, definition: Study[Any], config: StudyConfig[Any], stages: list[Stage]
) -> tuple[list[Stage], list[Stage]]:
    """The study's own stages, and the others."""
    planned = _Looks({_key(stage): stage for stage in stages})
    for seeds in config.looks[:-1]:
        planned.add_look(study, definition, config, seeds)
    return list(planned.gated()), planned.interim
