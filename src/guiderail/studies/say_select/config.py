"""The keys of config/studies/say_select.yaml."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from guiderail.guidance import PriorSmoothing
from guiderail.io.settings import KeyFaultError, ProjectFile, checked_by
from guiderail.studies.say_select.guidance.prior_file import read_prior
from guiderail.studies.say_select.guidance.questions import questions
from guiderail.studies.say_select.settings import Learner
from guiderail.study import Count, StudyConfig
from guiderail.study.arms import PriorArm

FIGURES = {
    "learning_curves": "Greedy play with the current tables, as training goes on.",
    "listener_policy": "What the trained listener does in each of its 30 situations.",
}
MAX_TESTS = 100_000  # of one run; each is a row of its learning curve

Prompt = Annotated[ProjectFile, checked_by(questions)]


class SaySelectArm(PriorArm):
    """An arm of the study `say_select`.

    Attributes:
        prompt: In place of the study's.
        file: For `guide: file`: a CSV of weights, with the columns `said`, `quit` and `pick_1` to
            `pick_5`.
    """

    LACKS = ("human",)
    READS_FILE = "file"

    prompt: Prompt | None = None
    file: Annotated[ProjectFile, checked_by(read_prior)] | None = None


class SaySelectConfig(StudyConfig[SaySelectArm]):
    """The keys of the study `say_select`.

    Attributes:
        episodes: Of each training run.
        test_every: Episodes between two greedy tests. A run keeps its best tables, and the latest
            on a tie.
        learner: The settings of Q-learning.
        strength: The prior's strength.
        prior: How scores become a prior.
        scripted_weight: The scripted guide's weight on the number said. Every other choice has 1.
        prompt: The template. It must use `number`.
    """

    episodes: Count
    test_every: int = Field(ge=1, le=10_000)
    learner: Learner
    strength: float = Field(alias="lambda", ge=0, le=1000)
    prior: PriorSmoothing
    scripted_weight: float = Field(gt=0, le=1e6)
    prompt: Prompt

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        if self.episodes > MAX_TESTS * self.test_every:
            raise KeyFaultError(
                "episodes", message=f"needs over {MAX_TESTS:,} tests; raise `test_every`"
            )
        self.require_figures_among([*FIGURES, "results"])
        return self
