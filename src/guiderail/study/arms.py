"""An arm as config lists it. A list for one of its settings makes it several: a sweep."""

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, ClassVar, Self, get_args, get_origin

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    ValidationInfo,
    model_validator,
)

from guiderail.io.files import digest
from guiderail.io.settings import KeyFaultError, Settings, Share
from guiderail.llm.config import ModelConfig, Models
from guiderail.report.terms import TWINS, GuideKind, Twin

MAX_SWEPT = 200  # arms from one
NOT_SWEPT = {"guide", "model", "of", "control", "label", "secondary"}
MAX_LABEL = 30  # letters of a value in an arm's name

Point = Mapping[str, float | str]  # the value of each swept setting, as a number or a label
Keys = tuple[str, ...]
GuidesByKey = Mapping[str, tuple[GuideKind, ...]]


class Arm(Settings):
    """One way of training, as config gives it. A study adds its own keys in a subclass.

    A subclass may set `LACKS`, `READS_FILE` and `ONLY_FOR`, to have its keys checked.

    Attributes:
        guide: Who gives the advice.
        model: In place of the study's.
        of: The model arm that a blind or scrambled arm takes its answers and its settings from.
        control: Whether a model must beat it to have helped. Unguided arms are controls anyway.
        label: What figures and the report call it. By default, its name in words.
        secondary: Whether it is a side question, which the usual figures leave out or draw apart.
    """

    LACKS: ClassVar[tuple[GuideKind, ...]] = ()  # guides that the study does not have
    READS_FILE: ClassVar[GuideKind | None] = None  # the one that needs the arm's `file`
    SWEPT_INSIDE: ClassVar[Keys] = ("prompts",)  # keys whose own keys can be swept
    NAMED_BY_VALUE: ClassVar[Keys] = ()  # swept keys that an arm's name leaves out
    # Keys that only some guides take. A class adds to those of its bases.
    ONLY_FOR: ClassVar[GuidesByKey] = {"model": ("model",)}

    guide: GuideKind
    model: Models | None = None
    of: str | None = None
    control: bool = False
    label: str | None = Field(None, min_length=1, max_length=80)
    secondary: bool = False

    _swept: tuple[tuple[Point, Self], ...] = PrivateAttr(())

    @model_validator(mode="wrap")
    @classmethod
    def _sweep(
        cls, data: Any, handler: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        """The arm itself has the first value of each list."""
        lists = dict(cls._lists_in(data)) if isinstance(data, Mapping) else {}
        if not lists:
            return handler(data)
        for keys in (keys for keys, values in lists.items() if not values):
            raise KeyFaultError(*keys, message="a list to sweep needs at least one value")
        if (count := math.prod(map(len, lists.values()))) > MAX_SWEPT:
            raise ValueError(f"its lists give {count:,} arms, past the limit of {MAX_SWEPT}")
        choices = [dict(zip(lists, values, strict=True)) for values in product(*lists.values())]
        arm = handler(_with(data, choices[0]))
        arm._swept = tuple(
            (
                {keys[-1].lower(): _mark(v) for keys, v in choice.items() if len(lists[keys]) > 1},
                cls.model_validate(_with(data, choice), context=info.context),
            )
            for choice in choices
        )
        return arm

    @classmethod
    def _lists_in(cls, data: Mapping[str, Any]) -> Iterator[tuple[Keys, list[Any]]]:
        """A setting that is a list by nature, other than `lambda`, is swept by a list of lists."""
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        for key, value in data.items():
            known = key.lower()
            if known in cls.SWEPT_INSIDE and isinstance(value, Mapping):
                yield from (((key, n), v) for n, v in value.items() if isinstance(v, list))
            elif known in fields.keys() - NOT_SWEPT and isinstance(value, list):
                several = known != "lambda" and _is_list(fields[known].annotation)
                if not several or any(isinstance(item, list) for item in value):
                    yield (key,), value

    @model_validator(mode="after")
    def _keys_suit_the_guide(self) -> Self:
        given = {type(self).model_fields[key].alias or key for key in self.model_fields_set}
        if self.guide in self.LACKS:
            raise KeyFaultError("guide", message=f"this study has no {self.guide} guide")
        if self.twin:
            for key in sorted(given - {"guide", "of", "label", "control"}):
                raise KeyFaultError(key, message=f"a {self.twin} arm takes this from its model arm")
        elif self.of:
            raise KeyFaultError("of", message="is only for `guide: scrambled` or `blind`")
        for key, guides in self._limited_keys().items():
            if key in given and getattr(self, key) and self.guide not in guides:
                others = "".join(f" or `{guide}`" for guide in guides[1:])
                raise KeyFaultError(key, message=f"is only for `guide: {guides[0]}`{others}")
        if self.READS_FILE and (self.guide == self.READS_FILE) != bool(getattr(self, "file", None)):
            raise KeyFaultError(
                "file", message=f"`guide: {self.READS_FILE}` and `file` go together"
            )
        return self

    @classmethod
    def _limited_keys(cls) -> dict[str, tuple[GuideKind, ...]]:
        tables = (vars(base).get("ONLY_FOR", {}) for base in reversed(cls.__mro__))
        return {key: guides for table in tables for key, guides in table.items()}

    @property
    def variants(self) -> tuple[tuple[Point, Self], ...]:
        """One for each way to take a value from each of its lists, its models apart."""
        return self._swept or (({}, self),)

    @property
    def answered_by(self) -> ModelConfig | None:
        """For an arm of `StudyConfig.arms_to_run`, which has at most one model."""
        return self.model[0] if self.model else None

    @property
    def twin(self) -> Twin | None:
        """Which kind of control it is, if it is made from a model arm's answers."""
        return self.guide if self.guide in TWINS else None

    @property
    def corrupted(self) -> bool:
        return False

    @property
    def is_plain(self) -> bool:
        """Whether it can be the plain unguided arm, as it adds nothing to the learner."""
        return self.guide == "none" and not self.control


class NoisyArm(Arm):
    """Of a study that can corrupt guidance on purpose, to find how good it must be.

    Attributes:
        noise: The probability that each piece of guidance is corrupted.
    """

    noise: Share = 0.0

    @model_validator(mode="after")
    def _has_guidance_to_corrupt(self) -> Self:
        if self.noise and self.guide == "none":
            raise KeyFaultError("noise", message="an unguided arm has no guidance to corrupt")
        return self

    @property
    def corrupted(self) -> bool:
        return self.noise > 0


class PriorArm(NoisyArm):
    """Of a study whose learner is kept near a prior, which one prompt asks for.

    Attributes:
        strength: The key `lambda`: the weight of the prior, in place of the study's.
        prompt: In place of the study's.
    """

    ONLY_FOR: ClassVar[GuidesByKey] = {"prompt": ("model",)}

    strength: float | None = Field(None, alias="lambda", ge=0, le=1000)
    prompt: Path | None = None

    @model_validator(mode="after")
    def _has_what_its_guide_needs(self) -> Self:
        if self.strength and self.guide == "none":
            raise KeyFaultError("lambda", message="an unguided arm has no prior to follow")
        return self


class PromptsArm(NoisyArm):
    """Of a study with several prompts.

    Attributes:
        prompts: Files in place of those of the study, by name.
    """

    ONLY_FOR: ClassVar[GuidesByKey] = {"prompts": ("model", "human")}

    prompts: dict[str, Path] = Field(default_factory=dict)


def _is_list(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    inner = () if kind is dict else get_args(annotation)
    return kind in (tuple, list, set, frozenset) or any(map(_is_list, inner))


def _with(data: Mapping[str, Any], choice: Mapping[Keys, Any]) -> dict[str, Any]:
    """A list that was chosen becomes a tuple, so that it is not swept in its turn."""
    changed = dict(data)
    for (key, *below), value in choice.items():
        chosen = tuple(value) if isinstance(value, list) else value
        changed[key] = changed[key] | {below[0]: chosen} if below else chosen
    return changed


def _mark(value: Any) -> float | str:
    if isinstance(value, int | float) and not isinstance(value, bool):
        return float(value)
    if isinstance(value, list | dict):
        parts = value.values() if isinstance(value, dict) else value
        return "-".join(label_of(_mark(part)) for part in parts)
    text = str(value).lower() if not isinstance(value, str) else value
    text = re.sub(r"^[\w.]+:(?=\w+$)", "", text)  # of `module:name`
    label = re.sub(r"[^A-Za-z0-9_.-]+", "-", text if " " in text else Path(text).stem).strip("-.")
    # Long texts may open alike, and another alphabet leaves nothing.
    whole = len(label) <= MAX_LABEL and text.isascii()
    return label if whole else f"{label[: MAX_LABEL - 5]}-{digest(text)[:4]}".lstrip("-")


def label_of(mark: float | str) -> str:
    return mark if isinstance(mark, str) else f"{mark:.12g}".replace("+", "")
