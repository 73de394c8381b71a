"""The keys of config/studies/hanabi.yaml."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from guiderail.envs.hanabi.variants import VARIANTS, Hint, VariantName
from guiderail.errors import GuiderailError, suggest
from guiderail.io.settings import (
    AnyCase,
    KeyFaultError,
    Name,
    OneOrMore,
    ProjectFile,
    Rate,
    Share,
    blaming,
    checked_by,
    checked_by_key,
    some_keys_of,
    without_removed,
)
from guiderail.studies.hanabi.evaluation.search.settings import Believing, Experiment, Searching
from guiderail.studies.hanabi.guidance import questions
from guiderail.studies.hanabi.guidance.descriptions import describe
from guiderail.studies.hanabi.guidance.prior_file import read_prior
from guiderail.studies.hanabi.guidance.questions import read_instruction
from guiderail.studies.hanabi.learning.header import read_header
from guiderail.studies.hanabi.settings import Form, Network, Pattern, Ppo, Pretrained, Q, Schedule
from guiderail.study import Count, Settings, StudyConfig
from guiderail.study.arms import PromptsArm
from guiderail.study.controls import unguided_arms

FIGURES = {
    "learning_curves": "Greedy self-play as training goes on, from the start that all arms share.",
    "action_matrix": "What each move is answered with.",
    "action_matrix_overall": "How often each move and reply occur.",
    "cross_play": "How well agents play with others that they never trained with.",
}
SEARCH_FIGURES = {
    "belief": "How well a belief model guesses a player's own cards, beside counting them.",
    "search": "What search adds: with a copy of itself, and adapting to an instructed partner.",
}
MAX_GAMES = 1_000_000

LearnerName = Annotated[Literal["ppo", "q"], AnyCase]
Games = Annotated[int, Field(ge=1, le=MAX_GAMES)]


def _trial(form: Form) -> Callable[[Path], object]:
    words = describe(VARIANTS["small"])
    return lambda path: questions.questions(form, path, "(the instruction)", words)


Prompt = Annotated[ProjectFile, checked_by_key(_trial)]


class Prompts(Settings):
    """A file for each form of question.

    Attributes:
        yes_no: Asks about one action after one move.
        compact: Offers five kinds of reply to one kind of move.
    """

    yes_no: Prompt
    compact: Prompt


class Instruction(Settings):
    """What an agent is told.

    Attributes:
        text: A file with the words.
        rule: The exact rule that they state. Without one there is no fidelity, no scripted partner
            and no verdict.
    """

    text: Annotated[ProjectFile, checked_by(read_instruction)]
    rule: Annotated[Hint, AnyCase] | None = None


class WarmStart(Settings):
    """An unguided run for each seed, with these keys in place of the learner's.

    Attributes:
        seed: Added to each run's, to give that of its warm start.
        iterations: In place of the learner's.
        lr: In place of the learner's.
        lr_decay: In place of the learner's.
        bomb_ramp: In place of the learner's.
        entropy: In place of the learner's.
    """

    seed: int = Field(ge=0, lt=2**31)
    iterations: Count
    lr: Rate | None = None
    lr_decay: Share | None = None
    bomb_ramp: Share | None = None
    entropy: Schedule | None = None


class HanabiArm(PromptsArm):
    """An arm of the study `hanabi`.

    Attributes:
        instruction: One of `instructions`. Every guided arm needs one.
        learner: In place of the study's.
        strength: In place of the learner's. A list is a sweep, and `[[0.2, 0.1]]` is one schedule.
        questions: `yes_no` is the paper's 3,852 questions. `compact` is five, and is the default
            for an embedded model.
        file: For `guide: file`: a prior as CSV, or the authors' pickle.
        pretrained: A pattern for the authors' checkpoints, which take the place of training.
        pretrained_belief: Likewise for the first seed's belief model.
        searches: Whether it searches with a copy of itself, and whether an unguided agent adapts to
            it.
        prompts: In place of the study's.
    """

    LACKS = ("human",)
    ONLY_FOR: ClassVar = {"questions": ("model",)}

    instruction: str | None = None
    learner: LearnerName | None = None
    strength: Schedule | None = Field(None, alias="lambda")
    questions: Annotated[Form, AnyCase] | None = None
    file: ProjectFile | None = None
    pretrained: Pattern | None = None
    pretrained_belief: Pattern | None = None
    searches: Annotated[tuple[Experiment, ...], OneOrMore] = ()
    prompts: Annotated[dict[str, Path], some_keys_of(Prompts)] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _has_what_its_guide_needs(self) -> Self:
        if (self.guide == "file" and not self.pretrained) != bool(self.file):
            raise KeyFaultError("file", message="`guide: file` goes with `file` or `pretrained`")
        if self.pretrained and (self.guide not in ("none", "file") or self.strength or self.noise):
            message = "needs `guide: none` or `guide: file`, and no `lambda` or `noise`"
            raise KeyFaultError("pretrained", message=message)
        if self.pretrained_belief and not self.pretrained:
            raise KeyFaultError("pretrained_belief", message="is only for a `pretrained` arm")
        if self.guide == "none" and "adaptation" in self.searches:
            raise KeyFaultError("searches", message="an unguided arm has no prior to adapt to")
        if self.guide == "none" and (self.instruction or self.strength):
            raise ValueError("an unguided arm has no `instruction` or `lambda`")
        return self


class HanabiConfig(StudyConfig[HanabiArm]):
    """The keys of the study `hanabi`.

    Attributes:
        variant: The full game, or a small one with two colours.
        instructions: By name. Each is a task.
        prompts: The prompt files.
        learner: instructPPO or instructQ.
        network: The agent's network.
        ppo: The settings of instructPPO.
        q: The settings of instructQ.
        warm_start: An unguided run for each seed, which every arm starts from. With `null`, they
            start from random weights.
        start: A checkpoint, in place of the warm start.
        tests: Points on a learning curve.
        test_games: Games for each of those.
        games: Games in an evaluation.
        cross_games: Games for a pair of agents from two arms.
        pretrained: Where the authors' checkpoints come from.
        belief: The belief model that search uses.
        search: The settings of search.
    """

    variant: Annotated[VariantName, AnyCase]
    instructions: Annotated[dict[Name, Instruction], BeforeValidator(without_removed)]
    prompts: Prompts
    learner: LearnerName
    network: Network
    ppo: Ppo
    q: Q
    warm_start: WarmStart | None = None
    start: ProjectFile | None = None
    tests: int = Field(ge=1, le=10_000)
    test_games: Games
    games: Games
    cross_games: Games
    pretrained: Pretrained
    belief: Believing
    search: Searching

    @model_validator(mode="after")
    def _can_be_run(self) -> Self:
        self.require_figures_among([*FIGURES, *SEARCH_FIGURES, "results"])
        for name, _, arm in self.variants.values():
            self._check_arm(name, arm)
        if "ppo" in self.learners and self.ppo.moves and self.network.memory_layers:
            raise KeyFaultError("ppo", "moves", message="should be null for a network with memory")
        if self.start:
            with blaming("start"):
                self._check_start(self.start)
        return self

    def learner_of(self, arm: HanabiArm) -> str:
        return arm.learner or self.learner

    def family(self, arm: HanabiArm) -> tuple[str, bool]:
        """An unguided arm is the control of those that were trained as it was."""
        return self.learner_of(arm), bool(arm.pretrained)

    @property
    def learners(self) -> list[str]:
        """Those that train here."""
        arms = self.arms_to_run.values()
        return list(dict.fromkeys(self.learner_of(arm) for arm in arms if not arm.pretrained))

    @property
    def searches(self) -> list[tuple[str, str]]:
        """Each searcher, with its partner. The one who adapts is the partner's control, if any."""
        arms = self.arms_to_run
        controls = unguided_arms(self, self.family)
        pairs = (
            (name if experiment == "self" else controls.get(self.family(arm)), name)
            for name, arm in arms.items()
            for experiment in dict.fromkeys(arm.searches)
        )
        return [(searcher, partner) for searcher, partner in pairs if searcher]

    def _check_arm(self, name: str, arm: HanabiArm) -> None:
        if arm.guide == "none" or arm.twin:
            return
        keys = ("arms", name, "instruction")
        if arm.instruction not in self.instructions:
            hint = suggest(arm.instruction or "", self.instructions)
            raise KeyFaultError(*keys, message=f"should be one of `instructions`; {hint}")
        if arm.guide == "scripted" and not self.instructions[arm.instruction].rule:
            raise KeyFaultError(*keys, message="has no `rule` for a scripted guide to follow")
        if arm.file:
            with blaming("arms", name, "file"):
                read_prior(arm.file, VARIANTS[self.variant])

    def _check_start(self, path: Path) -> None:
        if (network := read_header(path, self.variant).network) != self.network:
            raise GuiderailError(f"{path}: has another `network`: {network.model_dump_json()}")
