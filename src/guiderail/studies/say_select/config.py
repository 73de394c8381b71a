"""The keys of config/studies/say_select.yaml."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from guiderail.settings import Count, KeyFaultError, ProjectFile, checked_by
from guiderail.studies.say_select.prior_file import read_prior
from guiderail.studies.say_select.questions import questions
from guiderail.studies.say_select.settings import Learner, Shaping
from guiderail.study import Arm, StudyConfig

FIGURES = {
    "learning_curves": "Greedy play with the current tables, as training goes on.",
    "listener_policy": "What the trained listener does in each of its 30 situations.",
}
MAX_TESTS = 100_000  # of one run; each is a row of its learning curve

Prompt = Annotated[ProjectFile, checked_by(questions)]
Strength = Annotated[float, Field(ge=0, le=1000)]


class SaySelectArm(Arm):
    LACKS = ("human",)
    READS_FILE = "file"

    strength: Strength | None = Field(None, alias="lambda")
    prompt: Prompt | None = None
    file: Annotated[ProjectFile, checked_by(read_prior)] | None = None

    @model_validator(mode="after")
    def _has_what_its_guide_needs(self) -> Self:
        if self.prompt and self.guide != "model":
            raise KeyFaultError("prompt", message="is only for `guide: model`")
        if self.strength and self.guide == "none":
            raise KeyFaultError("lambda", message="an unguided arm has no prior to be pulled to")
        return self


class SaySelectConfig(StudyConfig[SaySelectArm]):
    episodes: Count
    test_every: int = Field(ge=1, le=10_000)
    learner: Learner
    strength: Strength = Field(alias="lambda")
    prior: Shaping
    scripted_weight: float = Field(gt=0, le=1e6)
    prompt: Prompt

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.episodes > MAX_TESTS * self.test_every:
            raise KeyFaultError(
                "episodes", message=f"needs over {MAX_TESTS:,} tests; raise `test_every`"
            )
        self.require_figures_among(FIGURES)
        return self
