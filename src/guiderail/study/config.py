"""The config that every study shares: seeds, arms, models and figures."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Generic, NamedTuple, Self, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)

from guiderail.errors import suggest
from guiderail.io.settings import Count, KeyFaultError, Name, Settings, blaming, without_removed
from guiderail.llm.config import Models
from guiderail.report.terms import (
    DrawnArm,
    FigureSettings,
    FigureStyle,
    LatexRows,
    arm_label,
    named_as,
    readable,
    span,
)
from guiderail.stats.design import MAX_SEEDS, Design, Looks, Margin
from guiderail.study.arms import Arm, GuidesByKey, Point, label_of

MAX_ARMS = 2000
SWEEP, FIDELITY = "sweep_", "fidelity"
SECONDARY = "_secondary"  # ends the name of a figure of the arms that its twin leaves out


class FigureConfig(FigureStyle):
    """One entry under a study's key `figures`.

    Attributes:
        arms: Those to draw. By default, all that are not `secondary`.
        labels: What to call each, by its name.
    """

    arms: tuple[str, ...] | None = Field(None, min_length=1)
    labels: dict[str, str] = Field(default_factory=dict)


def _count_or_list(seeds: Any) -> Any:
    if isinstance(seeds, int):
        if not 1 <= seeds <= MAX_SEEDS:
            raise ValueError(f"should be a count from 1 to {MAX_SEEDS:,}, or a list of seeds")
        return range(seeds)
    if not isinstance(seeds, list | tuple):
        raise ValueError("should be a count, a list such as [0, 1, 2], or {looks: [10, 15, 20]}")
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


class _SeedsByLook(Settings):
    looks: Looks


def _one_or_by_task(margin: Any, validate: Callable[[Any], Any]) -> Any:
    try:
        return validate(margin)
    except ValidationError:
        raise ValueError("should be a number above 0, or such a number for each task") from None


A = TypeVar("A", bound=Arm)


class Variant(NamedTuple, Generic[A]):
    """An arm that runs, and where in a sweep it lies."""

    listed: str  # the name in config of the arm that it came from
    point: Point
    arm: A


def _lowered(data: Any) -> dict[str, Any]:
    return {key.lower(): value for key, value in data.items()} if isinstance(data, Mapping) else {}


def _without_removed_arms(arms: Any) -> Any:
    """Removing a model arm removes the controls that are made from it."""
    if not isinstance(kept := without_removed(arms), Mapping):
        return arms
    removed = [name for name in arms if name not in kept]
    return {name: arm for name, arm in kept.items() if _lowered(arm).get("of") not in removed}


def _lists_and_firsts(value: Any) -> tuple[Any, Any]:
    """What in a value, or directly under it, is a list; and the value with their first items."""
    if isinstance(value, Mapping):
        lists = {name: v for name, v in _lowered(value).items() if isinstance(v, list) and v}
        return lists, _lowered(value) | {name: values[0] for name, values in lists.items()}
    return (value, value[0]) if isinstance(value, list) and value else (None, value)


class StudyConfig(Settings, Generic[A]):
    """The keys that every study has. A study adds its own in a subclass.

    Attributes:
        seeds: A count, a list, or `{looks: [10, 15, 20]}` to add seeds until a task is decided.
        looks: The number of seeds at each look. Give it under `seeds`.
        margin: The least gain that would matter, in the primary metric's units, or one by task.
        seeds_per_job: How many one job trains. By default, all.
        model: One or several. By default, the experiment's.
        arms: The ways of training, by name. The first with `guide: none` is the plain unguided one.
        figures: Those to draw, by name.
        latex: The metrics and arms that its LaTeX tables show.
    """

    # A list for one of these keys of a study sweeps it in every arm with such a guide.
    HANDED_DOWN: ClassVar[GuidesByKey] = {
        "lambda": ("scripted", "model", "file"),
        "prompt": ("model",),
        "prompts": ("model",),
    }

    seeds: Seeds
    looks: tuple[int, ...] = ()
    margin: Annotated[Margin | dict[str, Margin] | None, WrapValidator(_one_or_by_task)] = None
    seeds_per_job: Count | None = None
    model: Models | None = None
    arms: Annotated[dict[Name, A], Field(min_length=1), BeforeValidator(_without_removed_arms)]
    figures: Annotated[dict[Name, FigureConfig], BeforeValidator(without_removed)] = Field(
        default_factory=dict
    )
    latex: LatexRows = LatexRows()

    _own_keys: tuple[str, ...] = PrivateAttr(())  # that an experiment lays over the study's own

    @model_validator(mode="before")
    @classmethod
    def _hand_lists_down(cls, data: Any) -> Any:
        """An arm's own value wins."""
        study = _lowered(data)
        for key, guides in cls.HANDED_DOWN.items():
            lists, firsts = _lists_and_firsts(study.get(key))
            if lists and isinstance(study.get("arms"), Mapping):
                arms = dict(study["arms"])
                for name, arm in ((name, _lowered(arm)) for name, arm in arms.items()):
                    if str(arm.get("guide")).lower() in guides:
                        nested = isinstance(lists, dict)
                        value = lists | _lowered(arm.get(key)) if nested else arm.get(key, lists)
                        arms[name] = arm | {key: value}
                data = study = study | {key: firsts, "arms": arms}
        return data

    @model_validator(mode="before")
    @classmethod
    def _seeds_from_looks(cls, data: Any) -> Any:
        study = _lowered(data)
        if not isinstance(study.get("seeds"), Mapping):
            return data
        with blaming("seeds"):
            looks = _SeedsByLook.model_validate(study["seeds"]).looks
        return {"looks": looks} | study | {"seeds": looks[-1]}

    @model_validator(mode="after")
    def _note_own_keys(self, info: ValidationInfo) -> Self:
        self._own_keys = tuple(key.lower() for key in (info.context or {}).get("own_keys", ()))
        return self

    @model_validator(mode="after")
    def _looks_are_of_seeds(self) -> Self:
        if self.looks and self.seeds != tuple(range(self.looks[-1])):
            raise KeyFaultError("looks", message="belongs in `seeds: {looks: [10, 15, 20]}`")
        with blaming("looks"):
            _SeedsByLook(looks=self.looks or (MAX_SEEDS,))
        return self

    @model_validator(mode="after")
    def _names_exist(self) -> Self:
        known = {*self.arms, *self.arms_to_run}
        named: dict[tuple[str, ...], Collection[str]] = {("latex", "arms"): self.latex.arms}
        for name, figure in self.figures.items():
            named["figures", name, "arms"] = figure.arms or ()
            named["figures", name, "labels"] = figure.labels
        for keys, arms in named.items():
            for arm in (arm for arm in arms if arm not in known):
                raise KeyFaultError(
                    *keys, message=f"there is no arm '{arm}'; {suggest(arm, known)}"
                )
        return self

    @property
    def design(self) -> Design:
        """Its looks and margins."""
        by_task = self.margin if isinstance(self.margin, dict) else {}
        margin = None if isinstance(self.margin, dict) else self.margin
        return Design(looks=self.looks or (len(self.seeds),), margin=margin, margins=by_task)

    @property
    def all_seeds(self) -> tuple[int, ...]:
        """Those of the last look, even in a copy that `with_seeds` has made."""
        return tuple(range(self.looks[-1])) if self.looks else self.seeds

    @property
    def seeds_in_words(self) -> str:
        """Such as `3 seeds`, or `10 to 20 seeds`."""
        return f"{span(self.design.looks)} seeds"

    def with_seeds(self, count: int) -> Self:
        """A copy with the first `count` seeds, and nothing that was worked out from them all."""
        copy = self.model_copy(update={"seeds": self.seeds[:count]})
        for cached in vars(copy).keys() - type(self).model_fields.keys():
            del vars(copy)[cached]
        return copy

    @cached_property
    def arms_to_run(self) -> dict[str, A]:
        """Each arm with one value for each setting, and one model at most."""
        return {name: variant.arm for name, variant in self.variants.items()}

    @cached_property
    def variants(self) -> dict[str, Variant[A]]:
        """A sweep names its arms `<arm>_<key>_<value>`, or `<arm>_<model>`."""
        variants: dict[str, Variant[A]] = {}
        taken: set[str] = set()
        for listed in self.arms:
            for name, point, arm in self._expand(listed):
                if name.lower() in taken:
                    message = f"two arms would be called '{name}'"
                    raise KeyFaultError("arms", listed, message=message)
                if len(taken) == MAX_ARMS:
                    raise KeyFaultError("arms", message=f"are past the limit of {MAX_ARMS:,}")
                taken.add(name.lower())
                variants[name] = Variant(listed, point, arm)
        return variants

    @cached_property
    def sweep_figures(self) -> dict[str, str]:
        """The key that is swept, by the name of its figure."""
        keys = (key for variant in self.variants.values() for key in variant.point)
        figures = {SWEEP + key: key for key in keys}
        return figures | ({SWEEP + FIDELITY: "noise"} if "noise" in figures.values() else {})

    def _expand(self, name: str) -> Iterator[tuple[str, Point, A]]:
        if guide := self.arms[name].twin:
            sources = self._sources(name)
            for source in sources:
                prefix = name if len(sources) == 1 else f"{name}_{source.removeprefix('model_')}"
                for of, point, arm in self._expand(source):
                    changes = {"guide": guide, "of": of, "label": None, "control": False}
                    yield prefix + of.removeprefix(source), point, arm.model_copy(update=changes)
            return
        for point, arm in self.arms[name].variants:
            swept = name + "".join(
                f"_{label_of(mark)}" if key in arm.NAMED_BY_VALUE else f"_{key}_{label_of(mark)}"
                for key, mark in point.items()
            )
            if arm.guide != "model":
                yield swept, point, arm
                continue
            if not (models := arm.model or self.model):
                raise KeyFaultError("arms", name, message="needs a `model`, here or at the top")
            for model in models:
                one = arm.model_copy(update={"model": (model,)})
                if len(models) > 1:
                    yield f"{swept}_{model.short_name}", {**point, "model": model.short_name}, one
                else:
                    yield swept, point, one

    def _sources(self, name: str) -> list[str]:
        """The model arms that a twin is made from: its `of`, or `model`, or all that lack one."""
        twin = self.arms[name]
        models = [other for other, arm in self.arms.items() if arm.guide == "model"]
        if twin.of and twin.of not in models:
            fix = suggest(twin.of, models) if models else f"add one, or write `{name}: null`"
            raise KeyFaultError("arms", name, "of", message=f"should be a model arm; {fix}")
        if twin.of or "model" in models:
            return [twin.of or "model"]
        served = {arm.of for arm in self.arms.values() if arm.guide == twin.guide}
        return [model for model in models if model not in served]

    def references(self, name: str) -> list[str]:
        """The scripted arms that give right advice in the way that this model arm gives its own."""
        _, point, model = self.variants[name]
        return [
            other
            for other, (_, its_point, arm) in self.variants.items()
            if arm.guide == "scripted"
            and not (arm.corrupted or arm.control)
            and arm.secondary <= model.secondary
            and all(point.get(key, value) == value for key, value in its_point.items())
        ]

    @property
    def unused_keys(self) -> list[str]:
        """Those that the experiment sets and no arm uses. The result names them."""
        return []

    def require_figures_among(self, known: Collection[str]) -> None:
        """In a validator: refuse a figure that is not among the `known` ones, which it can draw."""
        known = {*known, *self.sweep_figures}
        for name in self.figures:
            if name not in known:
                raise KeyFaultError(
                    "figures", name, message=f"unknown figure; {suggest(name, known)}"
                )

    def seed_groups(self, name: str) -> dict[str, tuple[int, ...]]:
        """The seeds of each job, by the name of its stage.

        Args:
            name: The stage's name, if one job has all the seeds.
        """
        if self.seeds_per_job is None:
            return {name: self.seeds}
        starts = range(0, len(self.seeds), self.seeds_per_job)
        return {
            f"{name}.seed{self.seeds[i]}": self.seeds[i : i + self.seeds_per_job] for i in starts
        }

    def guidance_seeds(self, arm: A) -> tuple[int, ...]:
        """The seeds that each get their own draw of an arm's guidance. With none, all share it."""
        return self.seeds if arm.of or arm.corrupted else ()

    def arms_where(self, test: Callable[[A], object]) -> str:
        """The names of the arms that pass `test`, as a list in a sentence. It may be empty."""
        return ", ".join(name for name, arm in self.arms_to_run.items() if test(arm))

    def label_of(self, arm: str) -> str:
        """What a reader sees in place of an arm's name, a key of `arms_to_run`."""
        listed = self.variants[arm].listed
        label, swept = self.arms[listed].label, readable(arm.removeprefix(listed).lstrip("_"))
        return ", ".join(filter(None, [label, swept])) if label else arm_label(arm)

    def figure_settings(self, name: str) -> FigureSettings:
        """The arms and the style of the figure of that name."""
        figure = self.figures.get(name.removesuffix(SECONDARY), FigureConfig())
        guides: Counter[str] = Counter()
        shown = {}
        for arm, settings in self.arms_to_run.items():
            label = figure.labels.get(arm) or named_as(settings.guide, self.label_of(arm))
            shown[arm] = DrawnArm(
                name=arm, guide=settings.guide, nth=guides[settings.guide], label=label
            )
            guides[settings.guide] += 1
        chosen = self.arms_named(figure.arms or self._usual_arms(name))
        style = figure.model_dump(include=set(FigureStyle.model_fields))
        return FigureSettings(arms=tuple(shown[arm] for arm in chosen), **style)

    def arms_named(self, names: Collection[str]) -> tuple[str, ...]:
        """Keys of `arms_to_run`, in this order. The name of a sweep stands for all its arms."""
        found = (
            arm
            for name in names
            for arm, variant in self.variants.items()
            if name in (arm, variant.listed)
        )
        return tuple(dict.fromkeys(found))

    def _usual_arms(self, figure: str) -> list[str]:
        """Secondary arms are drawn beside the first unguided one."""
        arms = self.arms_to_run
        usual = [name for name, arm in arms.items() if not arm.secondary] or list(arms)
        if not figure.endswith(SECONDARY):
            return list(arms) if figure.startswith(SWEEP) else usual
        unguided = [name for name in usual if arms[name].guide == "none"]
        return [*unguided[:1], *(name for name in arms if name not in usual)]
