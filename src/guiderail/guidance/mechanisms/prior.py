"""Prior: the learner is kept near the guide's scores for the actions (instructRL, LLM4Teach)."""

from typing import Any

import numpy as np

from guiderail.guidance.action_scores import ActionScores
from guiderail.guidance.advice_table import AdviceTable
from guiderail.guidance.mechanism import Advice, StudentKeys
from guiderail.guidance.player import GuideAlone, Player
from guiderail.guidance.smoothing import PriorSmoothing
from guiderail.guidance.students.student import Student
from guiderail.io.settings import Share
from guiderail.rl.interfaces import Guidance, Step
from guiderail.rl.schedule import ramp


class PriorKeys(StudentKeys):
    """Those of `prior`.

    Attributes:
        prior: How scores become a prior.
        lambda_decay: The last share of training, over which a prior's strength falls to zero.
    """

    OF_TRAINING = ("prior", "lambda_decay")

    prior: PriorSmoothing = PriorSmoothing()
    lambda_decay: Share = 0.5


class KlPenalty(Guidance):
    """It is only in the loss, so a rollout's new situations are asked about after it, at once."""

    def __init__(self, log_prior: AdviceTable | Student, strength: float, decay: float) -> None:
        self._table, self._strength, self._decay = log_prior, strength, decay
        self._traced = Student if isinstance(log_prior, Student) else log_prior

    def __eq__(self, other: object) -> bool:
        """A rollout keeps the same of each step for every student, so they share its program."""
        return isinstance(other, KlPenalty) and self._traced is other._traced

    def __hash__(self) -> int:
        return id(self._traced)

    def situations(self, step: Step) -> Any:
        return self._table.situations(step)

    def log_prior(self, situations: Any, active: np.ndarray) -> Any:
        return self._table.of_rollout(situations, active)

    def kl_weight(self, progress: float) -> float:
        return self._strength * ramp(max(0.0, 1 - progress), self._decay)


class Prior(ActionScores):
    Options = PriorKeys
    reads = ("noise", "calibration", "picture")
    strength = 0.5

    def guidance(self, advice: Advice, strength: float, seed: int) -> KlPenalty:
        table = self.table(advice, seed, lambda scores: np.log(self.keys.prior.probs(scores)))
        return KlPenalty(table, strength, self.keys.lambda_decay)

    def alone(self, advice: Advice, seed: int) -> GuideAlone:
        return GuideAlone(Player(self, advice, seed, greedy=True))
