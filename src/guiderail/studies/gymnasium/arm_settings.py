"""From config to the settings of an arm's guidance."""

from pathlib import Path
from typing import Any

from guiderail.studies.gymnasium.arms import GymnasiumArm, title_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.keys import MechanismKeys
from guiderail.studies.gymnasium.settings import Advice, Guiding, Marking, Trial

TRIAL_SHARE = 4  # a candidate trains for one step in so many of a run's


def _prompt(task: GymnasiumConfig, arm: GymnasiumArm) -> Path | None:
    title = title_of(arm.mechanism or "")
    if own := (task.prompts | arm.prompts).get(title):
        return own
    return (arm.prompt or task.prompt) if arm.kind.takes("actions") else arm.kind.usual_prompt()


def _keys(task: GymnasiumConfig, arm: GymnasiumArm, *, training: bool) -> MechanismKeys:
    declared = arm.kind.Options
    keys: dict[str, Any] = {key: arm.key(key, task) for key in arm.keys_in_config}
    if keys.get("form") == "auto":
        is_small = arm.answered_by and arm.answered_by.embedded
        keys["form"] = "simple" if is_small or arm.has_student(task) else "open"
    unused = () if training else declared.OF_TRAINING
    unused += declared.OF_MODEL if arm.guide == "scripted" else ()
    return MechanismKeys(**{key: value for key, value in keys.items() if key not in unused})


def advice_of(task: GymnasiumConfig, arm: GymnasiumArm, *, training: bool = False) -> Advice:
    """It holds only what the mechanism takes, so that editing anything else reruns nothing."""
    kind, scripted = arm.kind, arm.guide == "scripted"

    def wanted(key: str) -> bool:
        is_taken = kind.takes("describe" if key == "situation" else key)
        return is_taken and (key != "rule" or scripted or (arm.has_student(task) and not training))

    return Advice(
        words=task.words(wanted),
        prompt=None if scripted else _prompt(task, arm),
        instruction="" if scripted else arm.instruction or task.instruction,
        noise=arm.noise,
        twin=arm.twin,
        mechanism=arm.mechanism,
        keys=_keys(task, arm, training=training),
    )


def guiding_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Guiding | None:
    if arm.guide == "none":
        return None
    gamma = 0 if arm.mechanism == "prior" else task.with_learner(arm).gamma
    advice = advice_of(task, arm, training=True)
    return Guiding(advice=advice, strength=task.strength_of(arm), gamma=gamma)


def marking_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Marking | None:
    """Where the model may be asked in a run, and a script knows the right answer."""
    is_known = hasattr(arm.kind, "cases") and getattr(task, arm.kind.script, None)
    if arm.corrupted or not (is_known and arm.asks_of_each_description(task)):
        return None
    return Marking(rule=task.rule if arm.kind.takes("rule") else None)


def own_changes(task: GymnasiumConfig, arm: GymnasiumArm) -> dict[str, float]:
    """An arm's own settings of PPO hold over those that `tune` chooses."""
    ppo = task.with_learner(arm).ppo
    return {key.lower(): getattr(ppo, key.lower()) for key in arm.ppo} if task.tune else {}


def trial_of(task: GymnasiumConfig, arm: GymnasiumArm) -> Trial | None:
    guiding, own = guiding_of(task, arm), task.with_learner(arm)
    if not guiding or not (guiding.advice.keys.candidates > 1 or arm.has_student(task)):
        return None
    steps = -(-task.steps // TRIAL_SHARE)
    learner = {"network": own.network, "ppo": own.ppo, "trainer": own.own_trainer}
    return Trial(guiding=guiding, steps=steps, changes=own_changes(task, arm), **learner)
