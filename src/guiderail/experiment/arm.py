"""An arm: who advises, and how the advice reaches the learner."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from pydantic import ValidationError

from guiderail.errors import GuiderailError
from guiderail.guidance.mechanism import Advice, Mechanism, Problem, StudentKeys, mechanism_named
from guiderail.guidance.students.examples import ARRAYS
from guiderail.guidance.students.taught import Taught
from guiderail.io.files import json_text
from guiderail.io.settings import fault_in_words
from guiderail.llm.question import Model
from guiderail.rl.interfaces import Guidance

if TYPE_CHECKING:
    from guiderail.envs import Task

Guide = Literal["none", "scripted", "model", "blind", "scrambled"]


@dataclass(frozen=True)
class Arm:
    """One way of training.

    Attributes:
        guide: Who advises. `blind` and `scrambled` are made from the model's answers.
        mechanism: The name of one, or a subclass of `guiderail.guidance.Mechanism`.
        keys: The mechanism's own, such as `when` or `plan`.
        model: From `guiderail.get_model`, unless the guide is `none` or `scripted`.
        prompt: The template of the question, in place of the mechanism's own.
        strength: The key `lambda`, in place of the mechanism's usual one.
        calibration: How much of a model's liking for some actions is taken off, from 0 to 1.
        noise: The probability that each piece of advice is corrupted on purpose.
        novelty: The strength of a novelty bonus, in an arm with no guide.
        advice: What `advise` gave for this run earlier, so that it is not worked out again.
    """

    guide: Guide = "none"
    mechanism: str | type[Mechanism] = "prior"
    keys: Mapping[str, Any] = field(default_factory=dict)
    model: Model | None = None
    prompt: Path | None = None
    strength: float | None = None
    calibration: float = 0
    noise: float = 0
    advice: Advice | None = None
    novelty: float = 0

    def __post_init__(self) -> None:
        if self.novelty and self.guide != "none":
            raise GuiderailError("`novelty`: is only for `guide: none`")

    @property
    def kind(self) -> type[Mechanism]:
        """The class of its mechanism."""
        return mechanism_named(self.mechanism)

    @property
    def weight(self) -> float:
        """Its `strength`, or else its mechanism's."""
        return self.kind.strength if self.strength is None else self.strength

    def mechanism_on(self, task: "Task", **more: Any) -> Mechanism:
        """Its mechanism, set up for a task. `more` has any other fields of `Problem`."""
        try:
            keys = self.kind.Options(**self.keys)
        except ValidationError as errors:
            raise GuiderailError(f"`mechanism`: {fault_in_words(errors)}") from None
        asks = self.guide != "scripted"
        usual: dict[str, Any] = {
            "model": self.model if asks else None,
            "prompt": (self.prompt or self.kind.usual_prompt()) if asks else None,
            "noise": self.noise,
            "calibration": self.calibration,
        }
        problem = Problem(task=task, keys=keys, **usual | more)
        is_taught = isinstance(keys, StudentKeys) and (keys.questions or task.picture)
        return Taught(problem, self.kind) if is_taught else self.kind(problem)

    def advise(self, mechanism: Mechanism, seed: int, answers: Advice | None = None) -> Advice:
        """The advice of one run. A control is made from the model's `answers`, if given."""
        if self.guide == "scripted":
            return as_stored(mechanism.scripted())
        if answers is None and not self.model:
            raise GuiderailError(f"`model` is missing; an arm with `guide: {self.guide}` needs one")
        answers = as_stored(mechanism.ask()) if answers is None else answers
        if self.guide == "blind":
            return as_stored(mechanism.blind(answers))
        return (
            as_stored(mechanism.scramble(answers, seed)) if self.guide == "scrambled" else answers
        )

    def guidance(self, mechanism: Mechanism, seed: int) -> Guidance:
        """For one run. With no strength, the run is the unguided one."""
        advice = self.advise(mechanism, seed) if self.advice is None else self.advice
        guidance = mechanism.guidance(advice, self.weight, seed)
        if not isinstance(guidance, Guidance):
            raise GuiderailError(
                f"`mechanism`: `guidance` should give a guiderail.rl.Guidance, not {guidance!r:.60}"
            )
        return guidance if self.weight or guidance.overrides("kl_weight") else Guidance()


def without_arrays(advice: Advice) -> tuple[Advice, dict[str, Any]]:
    """The part that is stored as JSON, and a student's examples."""
    plain = dict(advice)
    return plain, plain.pop(ARRAYS, {})


def as_stored(advice: Advice) -> Advice:
    """As it reads back from a file, so that a run is the same whether or not it was stored."""
    try:
        plain, arrays = without_arrays(advice)
        return dict(json.loads(json_text(plain))) | ({ARRAYS: arrays} if arrays else {})
    except (TypeError, ValueError) as error:
        message = f"`mechanism`: its advice should be a dict for JSON: {error}"
        raise GuiderailError(message) from None
