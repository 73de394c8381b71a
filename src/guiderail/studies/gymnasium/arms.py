"""An arm of the study, and the keys that it may set for itself."""

from typing import Any, ClassVar, Self

from pydantic import Field, PrivateAttr

from guiderail.guidance.mechanism import MECHANISMS, Mechanism, mechanism_named
from guiderail.io.settings import ProjectFile, Text
from guiderail.studies.gymnasium.keys import (
    Calibration,
    Learner,
    MechanismKeys,
    MechanismName,
    Prompt,
    SweptOptions,
)
from guiderail.study.arms import PriorArm

_KINDS = [mechanism_named(name) for name in MECHANISMS]


def title_of(mechanism: str) -> str:
    """Its name in arms' names, and under `prompts`."""
    return mechanism.rpartition(":")[2].lower()


class GymnasiumArm(PriorArm, Learner, MechanismKeys):  # type: ignore[misc]
    """An arm of the study `gymnasium`. It may set any key of its mechanism too.

    Attributes:
        mechanism: In place of the study's. An unguided arm only gets that one's observations.
        prompt: In place of the study's.
        prompts: In place of the study's.
        instruction: In place of the study's.
        calibration: In place of the study's.
        mechanism_options: In place of the study's.
        novelty: With `guide: none`, the strength of a novelty bonus. It is usually 1.
    """

    LACKS = ("file", "human")
    SWEPT_INSIDE = ("ppo", "network", "prompts", "mechanism_options")
    NAMED_BY_VALUE = ("mechanism",)
    ONLY_FOR: ClassVar = {
        **dict.fromkeys(MechanismKeys.model_fields, ("scripted", "model")),
        **dict.fromkeys(("instruction", "calibration", "prompts"), ("model",)),
        **{key: ("model",) for kind in _KINDS for key in kind.Options.OF_MODEL},
        "novelty": ("none",),
        **{kind.script: ("scripted",) for kind in _KINDS if kind.script},
    }

    mechanism: MechanismName | None = None
    prompt: Prompt | None = None
    prompts: dict[str, ProjectFile] = Field(default_factory=dict)
    instruction: Text | None = None
    calibration: Calibration | None = None
    mechanism_options: SweptOptions = Field(default_factory=dict)
    novelty: float = Field(0, ge=0, le=1000)

    _plays_for: str = PrivateAttr("")

    @property
    def kind(self) -> type[Mechanism]:
        return mechanism_named(self.mechanism or "prior")

    @property
    def keys_in_config(self) -> set[str]:
        """Its mechanism's keys. Those that a user's class declares lie in `mechanism_options`."""
        declared = self.kind.Options.model_fields
        return {
            key if key in MechanismKeys.model_fields else "mechanism_options" for key in declared
        }

    def key(self, name: str, task: Any) -> Any:
        """Its own value for a key of its mechanism, or else the task's."""
        return getattr(self if name in self.model_fields_set else task, name, None)

    def has_student(self, task: Any) -> bool:
        is_guided = self.guide != "none" and self.kind.takes("questions")
        return is_guided and bool(self.key("questions", task) or task.picture)

    def asks_of_each_description(self, task: Any) -> bool:
        return (
            self.guide == "model" and "describe" in self.kind.needs and not self.has_student(task)
        )

    @property
    def is_plain(self) -> bool:
        return super().is_plain and not self.novelty

    @property
    def sees_goals(self) -> bool:
        return self.kind.takes("goals")

    @property
    def has_blind_twin(self) -> bool:
        """Whether its mechanism's mean answer would still guide."""
        return self.kind.blind is not Mechanism.blind

    @property
    def plays_for(self) -> str:
        """If it learns nothing, the arm whose plan its skills follow."""
        return self._plays_for

    def plan_alone(self, name: str) -> Self:
        alone = self.model_copy()
        alone._plays_for = name
        return alone
