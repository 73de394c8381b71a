"""From config to the settings of an arm's guidance."""

from pathlib import Path

from guiderail.guidance import MechanismKeys
from guiderail.studies.gymnasium.arms import GymnasiumArm, title_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.settings import Advice, Guiding, Trial

CHOICES = (
    "when",
    "bonus",
    "form",
    "candidates",
    "plan",
    "formula",
    "meanings",
    "mechanism_options",
)
TRIAL = 4  # a candidate trains for one step in so many of a run's
USUAL = MechanismKeys()


def _prompt(task: GymnasiumConfig, arm: GymnasiumArm) -> Path | None:
    title = title_of(arm.mechanism or "")
    if own := (task.prompts | arm.prompts).get(title):
        return own
    if arm.kind.takes("actions"):
        return arm.prompt or task.prompt
    return arm.kind.usual_prompt()


def advice_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Advice:
    """It holds only what the mechanism takes, so that editing anything else reruns nothing."""
    kind, scripted = arm.kind, arm.guide == "scripted"
    given = {key: getattr(arm, key, None) for key in CHOICES if kind.takes(key)}
    keys = {key: getattr(task, key) if own is None else own for key, own in given.items()}
    if kind.takes("form") and keys["form"] == "auto":
        keys["form"] = "simple" if arm.answered_by and arm.answered_by.embedded else "open"
    if scripted:
        keys |= {"form": None, "candidates": None}

    def wanted(key: str) -> bool:
        return kind.takes("describe" if key == "situation" else key) and (scripted or key != "rule")

    words = task.words(wanted)
    code = words.fingerprint + task.fingerprint(f"mechanism {arm.mechanism}")
    return Advice(
        words=words.model_copy(update={"fingerprint": code}),
        prompt=None if scripted else _prompt(task, arm),
        instruction="" if scripted else arm.instruction or task.instruction,
        noise=arm.noise,
        twin=arm.twin,
        mechanism=arm.mechanism,
        keys=MechanismKeys(**{key: value for key, value in keys.items() if value is not None}),
    )


def guiding_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Guiding | None:
    if arm.guide == "none":
        return None
    return Guiding(
        advice=advice_of(task, arm),
        shaping=task.prior if arm.kind.takes("prior") else USUAL.prior,
        strength=task.strength_of(arm),
        decay=task.lambda_decay * arm.kind.takes("lambda_decay"),
        gamma=task.with_learner(arm).gamma * (arm.mechanism != "prior"),
    )


def trial_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Trial | None:
    guiding, own = guiding_of(task, arm), task.with_learner(arm)
    if not guiding or guiding.advice.keys.candidates == 1:
        return None
    steps = -(-task.steps // TRIAL)
    return Trial(
        guiding=guiding, steps=steps, network=own.network, ppo=own.ppo, trainer=own.own_trainer
    )
