"""An arm of the study, and the keys that it may set for itself."""

from typing import ClassVar, Self

from pydantic import Field, PrivateAttr

from guiderail.guidance import Mechanism, QuestionForm, When, mechanism_named
from guiderail.io.settings import ProjectFile
from guiderail.studies.gymnasium.keys import (
    Calibration,
    Candidates,
    Formula,
    Learner,
    MechanismName,
    Plan,
    Prompt,
    SweptOptions,
    Text,
)
from guiderail.study.arms import PriorArm

# Only some mechanisms have a use for these.
OF_MECHANISMS = (
    *("when", "bonus", "form", "candidates", "plan", "formula", "mechanism_options"),
    *("noise", "calibration"),
)


def title_of(mechanism: str) -> str:
    """Its name in arms' names, and under `prompts`."""
    return mechanism.rpartition(":")[2].lower()


class GymnasiumArm(PriorArm, Learner):
    """An arm of the study `gymnasium`.

    Attributes:
        mechanism: In place of the study's. An unguided arm only gets that one's observations.
        prompt: In place of the study's.
        prompts: In place of the study's.
        instruction: In place of the study's.
        calibration: In place of the study's.
        when: In place of the study's.
        bonus: In place of the study's.
        form: In place of the study's.
        candidates: In place of the study's.
        plan: In place of the study's.
        formula: In place of the study's.
        mechanism_options: In place of the study's.
    """

    LACKS = ("file", "human")
    SWEPT_INSIDE = ("ppo", "network", "prompts", "mechanism_options")
    NAMED_BY_VALUE = ("mechanism",)
    ONLY_FOR: ClassVar = {
        **dict.fromkeys(
            ("instruction", "calibration", "prompts", "form", "candidates"), ("model",)
        ),
        **dict.fromkeys(("when", "bonus", "mechanism_options"), ("scripted", "model")),
        **dict.fromkeys(("plan", "formula"), ("scripted",)),
    }

    mechanism: MechanismName | None = None
    prompt: Prompt | None = None
    prompts: dict[str, ProjectFile] = Field(default_factory=dict)
    instruction: Text | None = None
    calibration: Calibration | None = None
    when: When | None = None
    bonus: bool | None = None
    form: QuestionForm | None = None
    candidates: Candidates | None = None
    plan: Plan | None = None
    formula: Formula | None = None
    mechanism_options: SweptOptions | None = None

    _plays_for: str = PrivateAttr("")

    @property
    def kind(self) -> type[Mechanism]:
        return mechanism_named(self.mechanism or "prior")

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
