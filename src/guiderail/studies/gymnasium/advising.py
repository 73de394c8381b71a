"""An arm's mechanism, made from its settings, and the advice that its guidance stage stored."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

from guiderail.envs import CheckedEnv, Reader
from guiderail.errors import GuiderailError
from guiderail.guidance import Mechanism, Problem, mechanism_named
from guiderail.io.files import json_text, read_json, write_atomic
from guiderail.report.terms import Twin
from guiderail.rl import Coaching, Prior
from guiderail.studies.gymnasium.settings import Advice, Guiding
from guiderail.study import Job, Model, Run, seed_folder

FILE = "answers.json"


def save_advice(folder: Path, advice: dict[str, Any]) -> None:
    try:
        text = json_text({"format": 1} | advice)
    except (TypeError, ValueError) as error:
        raise GuiderailError(
            f"`mechanism`: its advice should be a dict for JSON: {error}"
        ) from None
    write_atomic(folder / FILE, text)


def read_advice(folder: Path, seed: int | None = None) -> dict[str, Any]:
    """The seed's own, if it has any."""
    own = folder / seed_folder(seed) / FILE if seed is not None else folder / FILE
    advice = dict(read_json(own if own.exists() else folder / FILE))
    del advice["format"]
    return advice


def _not_kept() -> NoReturn:
    raise GuiderailError("`mechanism`: use `problem.situations` in `ask`, `scripted` or `scramble`")


def mechanism_of(
    source: Advice | Guiding,
    model: Model | None,
    actions: tuple[str, ...],
    calibration: float = 0,
    **problem: Any,
) -> Mechanism:
    """`problem` has any other fields of `Problem`."""
    advice = source if isinstance(source, Advice) else source.advice
    keys: dict[str, Any] = {"noise": advice.noise, "calibration": calibration}
    if isinstance(source, Guiding):
        keys |= {"prior": source.shaping, "lambda_decay": source.decay}
        problem["gamma"] = source.gamma
    usual: dict[str, Any] = {
        "instruction": advice.instruction,
        "actions": actions,
        "skills": tuple(advice.words.skills),
        "keys": advice.keys.model_copy(update=keys),
        "prompt": advice.prompt,
        "model": model if advice.instruction else None,
        "get_reader": lambda: Reader(advice.words, actions),
        "get_situations": _not_kept,
    }
    return mechanism_named(advice.mechanism)(Problem(**usual | problem))


def as_control(mechanism: Mechanism, advice: dict[str, Any], twin: Twin, seed: int) -> Any:
    """A model's advice, as its blind or its scrambled arm gets it."""
    return mechanism.blind(advice) if twin == "blind" else mechanism.scramble(advice, seed)


def prompt_in(job: Job[Any], advice: Advice) -> Path | None:
    """A stage that asks nothing has no copy of it."""
    return job.files.get(advice.prompt or Path())


@dataclass
class Guides:
    """Each run's guidance, in a stage that needs the `guidance` of its arm."""

    job: Job[Any]
    source: Advice | Guiding
    env: CheckedEnv

    def __post_init__(self) -> None:
        self._advice = self.source if isinstance(self.source, Advice) else self.source.advice
        # One for all seeds, so that they share a compiled rollout.
        self._reader = Reader(self._advice.words, self.env.spec.actions)

    def _of(self, run: Run) -> tuple[Mechanism, dict[str, Any]]:
        mechanism = mechanism_of(
            self.source,
            run.model,
            self.env.spec.actions,
            goals=tuple(self.env.spec.goals),
            prompt=prompt_in(self.job, self._advice),
            get_env=lambda: self.env,
            get_reader=lambda: self._reader,
        )
        return mechanism, read_advice(self.job.inputs["guidance"], run.seed)

    def alone(self, run: Run) -> Coaching | None:
        mechanism, advice = self._of(run)
        return mechanism.alone(advice, run.seed)

    def for_learner(self, run: Run) -> tuple[Prior | None, Coaching | None]:
        assert isinstance(self.source, Guiding)
        return guidance_by(*self._of(run), self.source.strength, run.seed)


def guidance_by(
    mechanism: Mechanism, advice: dict[str, Any], strength: float, seed: int
) -> tuple[Prior | None, Coaching | None]:
    """With no strength there are no coaches, and the run is the unguided one."""
    coaching = mechanism.coaching(advice, strength, seed) if strength else None
    return mechanism.prior(advice, strength, seed), coaching
