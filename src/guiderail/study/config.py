"""The config that every study shares: seeds, arms, models and figures."""

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, Self, TypeVar

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from guiderail.errors import suggest
from guiderail.llm.config import ModelConfig, Models
from guiderail.report.terms import DrawnArm, FigureSettings, Guide, Look
from guiderail.settings import Count, KeyFaultError, Name, Settings, without_removed

MAX_SEEDS = 10_000


class Arm(Settings):
    LACKS: ClassVar[tuple[Guide, ...]] = ()  # guides that the study does not have
    READS_FILE: ClassVar[Guide | None] = None  # the one that needs the arm's `file`

    guide: Guide
    model: Models | None = None  # in place of the study's
    of: str | None = None  # the model arm that a scrambled arm takes its answers and settings from

    @model_validator(mode="after")
    def _keys_suit_the_guide(self) -> Self:
        given = {type(self).model_fields[key].alias or key for key in self.model_fields_set}
        if self.guide in self.LACKS:
            raise KeyFaultError("guide", message=f"this study has no {self.guide} guide")
        if self.guide == "scrambled":
            for key in sorted(given - {"guide", "of"}):
                raise KeyFaultError(key, message="a scrambled arm takes this from its model arm")
        elif self.of:
            raise KeyFaultError("of", message="is only for `guide: scrambled`")
        elif self.model and self.guide != "model":
            raise KeyFaultError("model", message="is only for `guide: model`")
        if self.READS_FILE and (self.guide == self.READS_FILE) != bool(getattr(self, "file", None)):
            raise KeyFaultError(
                "file", message=f"`guide: {self.READS_FILE}` and `file` go together"
            )
        return self

    @property
    def answered_by(self) -> ModelConfig | None:
        """For an arm of `StudyConfig.arms_to_run`, which has at most one model."""
        return self.model[0] if self.model else None


class FigureConfig(Look):
    arms: tuple[str, ...] | None = Field(None, min_length=1)  # all, if not given
    labels: dict[str, str] = Field(default_factory=dict)


def _count_or_list(seeds: Any) -> Any:
    if isinstance(seeds, int):
        if not 1 <= seeds <= MAX_SEEDS:
            raise ValueError(f"should be a count from 1 to {MAX_SEEDS:,}, or a list of seeds")
        return range(seeds)
    if not isinstance(seeds, list | tuple):
        raise ValueError("should be a count, or a list such as [0, 1, 2]")
    return seeds


def _unrepeated(seeds: tuple[int, ...]) -> tuple[int, ...]:
    for seed, times in Counter(seeds).items():
        if times > 1:
            raise ValueError(f"seed {seed} is repeated, and would count twice as evidence")
    return tuple(sorted(seeds))


Seeds = Annotated[
    tuple[Annotated[int, Field(ge=0, lt=2**31, strict=True)], ...],
    Field(min_length=1, max_length=MAX_SEEDS),
    BeforeValidator(_count_or_list),
    AfterValidator(_unrepeated),
]
A = TypeVar("A", bound=Arm)


class StudyConfig(Settings, Generic[A]):
    seeds: Seeds
    seeds_per_job: Count | None = None  # all, if not given
    model: Models | None = None  # the experiment's, if not given
    arms: Annotated[dict[Name, A], Field(min_length=1), BeforeValidator(without_removed)]
    figures: Annotated[dict[Name, FigureConfig], BeforeValidator(without_removed)] = Field(
        default_factory=dict
    )

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        known = {*self.arms, *self.arms_to_run}
        for name, figure in self.figures.items():
            for key, arms in (("arms", figure.arms or ()), ("labels", figure.labels)):
                for arm in arms:
                    if arm not in known:
                        message = f"there is no arm '{arm}'; {suggest(arm, known)}"
                        raise KeyFaultError("figures", name, key, message=message)
        return self

    @cached_property
    def arms_to_run(self) -> dict[str, A]:
        """Each arm with one model at most. With several, it becomes `<arm>_<model>` for each."""
        arms: dict[str, A] = {}
        taken: set[str] = set()
        for listed in self.arms:
            for name, arm in self._expand(listed):
                if name.lower() in taken:
                    raise KeyFaultError(
                        "arms", listed, message=f"two arms would be called '{name}'"
                    )
                taken.add(name.lower())
                arms[name] = arm
        return arms

    def _expand(self, name: str) -> Iterator[tuple[str, A]]:
        arm = self.arms[name]
        if arm.guide == "model":
            models = arm.model or self.model
            if not models:
                raise KeyFaultError("arms", name, message="needs a `model`, here or at the top")
            for model in models:
                suffix = f"_{model.short_name}" if len(models) > 1 else ""
                yield name + suffix, arm.model_copy(update={"model": (model,)})
        elif arm.guide == "scrambled":
            source = self._scrambles(name)
            for of, twin in self._expand(source):
                suffix = of.removeprefix(source)
                yield name + suffix, twin.model_copy(update={"guide": "scrambled", "of": of})
        else:
            yield name, arm

    def _scrambles(self, name: str) -> str:
        sources = [other for other, arm in self.arms.items() if arm.guide == "model"]
        source = self.arms[name].of or ("model" if len(sources) != 1 else sources[0])
        if source not in sources:
            fix = suggest(source, sources) if sources else f"add one, or write `{name}: null`"
            raise KeyFaultError("arms", name, "of", message=f"needs a model arm to scramble; {fix}")
        return source

    def require_figures_among(self, known: Collection[str]) -> None:
        for name in self.figures:
            if name not in known:
                raise KeyFaultError(
                    "figures", name, message=f"unknown figure; {suggest(name, known)}"
                )

    def seed_groups(self, name: str) -> dict[str, tuple[int, ...]]:
        """The seeds of each job, by the name of its stage."""
        if self.seeds_per_job is None:
            return {name: self.seeds}
        starts = range(0, len(self.seeds), self.seeds_per_job)
        return {
            f"{name}.seed{self.seeds[i]}": self.seeds[i : i + self.seeds_per_job] for i in starts
        }

    def figure_settings(self, name: str) -> FigureSettings:
        figure = self.figures[name]
        guides: Counter[str] = Counter()
        drawn = {}
        for arm, settings in self.arms_to_run.items():
            label = figure.labels.get(arm)
            drawn[arm] = DrawnArm(
                name=arm, guide=settings.guide, nth=guides[settings.guide], label=label
            )
            guides[settings.guide] += 1
        chosen = [
            arm
            for listed in figure.arms or self.arms
            for arm in ([listed] if listed in drawn else dict(self._expand(listed)))
        ]
        look = figure.model_dump(include=set(Look.model_fields))
        return FigureSettings(arms=tuple(drawn[arm] for arm in dict.fromkeys(chosen)), **look)
