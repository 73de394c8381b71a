"""What each mechanism needs of a task, and what it has no use for."""

from collections import defaultdict
from typing import Any

from guiderail.errors import suggest
from guiderail.guidance.mechanism import MECHANISMS, Mechanism, UndeclaredKeys
from guiderail.io.settings import KeyFaultError, blaming
from guiderail.studies.gymnasium.arms import GymnasiumArm, title_of
from guiderail.studies.gymnasium.keys import MechanismKeys, TaskKeys

MISSING = "is missing, or lacks a value"
# One set of these may serve several calls, each with another mechanism, so none is refused.
OF_SOME_MECHANISMS = (
    *("picture", "stuck", "progress", "features", "meanings", "formula", "goals", "plan", "skills"),
    *("calibration", "lambda_decay", "prior"),
)


def has_guide(task: TaskKeys, arm: GymnasiumArm) -> bool:
    """A scripted arm needs its script, unless its mechanism takes no advice."""
    if arm.guide != "scripted":
        return True
    if script := arm.kind.script:
        return bool(arm.key(script, task))
    return arm.kind.scripted is not Mechanism.scripted or arm.kind.ask is Mechanism.ask


def has_residual(task: TaskKeys, arm: GymnasiumArm) -> bool:
    """Whether skills follow the plan, and the policy only corrects them."""
    skilled = arm.sees_goals and arm.kind.takes("skills")
    return skilled and bool(task.goals) and task.goals.keys() <= task.skills.keys()


def check_task(task: Any, *keys: str) -> None:
    arms = task.arms_to_run.values()
    guided = [arm for arm in arms if arm.guide != "none" or arm.sees_goals]
    needed = {"environment": "", "instruction": ""} | {
        key: f"; `mechanism: {title_of(arm.mechanism)}` needs it" * (arm.mechanism != "prior")
        for arm in guided
        for key in arm.kind.needs
    }
    for key, why in needed.items():
        if not (getattr(task, key, None) or (key == "describe" and task.picture)):
            raise KeyFaultError(*keys, key, message=MISSING + why)
    if task.rule and not task.actions:
        raise KeyFaultError(*keys, "actions", message=f"{MISSING}; `rule` needs it")
    for name in sorted(task.skills.keys() & task.actions.keys()):
        raise KeyFaultError(*keys, "skills", name, message="is also the name of an action")
    if any(arm.sees_goals for arm in arms):
        _check_goals(task, *keys)


def _check_goals(task: Any, *keys: str) -> None:
    if len(task.goals) < 2:
        raise KeyFaultError(*keys, "goals", message="needs at least two, or there is no order")
    for name in (name for name in task.goals if name.lower() == "done"):
        raise KeyFaultError(*keys, "goals", name, message="is how a model ends its plan; rename it")
    plans = {keys: task.plan} | {("arms", v.listed): v.arm.plan for v in task.variants.values()}
    for where, plan in plans.items():
        for goal in plan:
            if goal not in task.goals:
                message = f"there is no goal '{goal}'; {suggest(goal, task.goals)}"
                raise KeyFaultError(*where, "plan", message=message)


def check_arms(config: Any) -> None:
    """A key that changes nothing would let a user believe that it had been tried."""
    if not config.variants:
        raise KeyFaultError("arms", message="none can run; a scripted arm needs the study's `rule`")
    for name, listed in config.arms.items():
        for _, arm in listed.variants:
            if arm.guide == "none" and arm.mechanism not in (None, "prior") and not arm.sees_goals:
                message = (
                    "would not act in an arm with `guide: none`. For a control that needs no "
                    "model, write `guide: scripted, control: true`"
                )
                raise KeyFaultError("arms", name, "mechanism", message=message)
    by_name = defaultdict[str, list[Any]](list)
    for listed, _, arm in config.variants.values():
        by_name[listed] += [arm] * (arm.guide in ("scripted", "model"))
    titles = {*MECHANISMS, *(title_of(a.mechanism) for arms in by_name.values() for a in arms)}
    for *where, own in [(config,), *(("arms", name, arm) for name, arm in config.arms.items())]:
        for name in sorted(own.prompts.keys() - titles - {"prior", "takeover"}):
            message = f"is no mechanism; {suggest(name, titles)}"
            raise KeyFaultError(*where, "prompts", name, message=message)
        for name in sorted(own.prompts.keys() & {"prior", "takeover"}):
            raise KeyFaultError(*where, "prompts", name, message="takes the key `prompt`")
    usual = MechanismKeys()
    for listed, arms in by_name.items():
        for key in (*MechanismKeys.model_fields, "noise", "calibration", "prompt"):
            if any(key in arm.model_fields_set and getattr(arm, key) for arm in arms):
                _require_use(arms, "arms", listed, key)
        for arm in arms:
            if arm.noise:
                _require_use([arm], "arms", listed, "noise")
            if "mechanism_options" in arm.keys_in_config and arm.kind.Options is not UndeclaredKeys:
                with blaming(*(("arms", listed) if arm.mechanism_options else ())):
                    arm.kind.Options(**arm.key("mechanism_options", config))
    guided = [arm for arms in by_name.values() for arm in arms]
    for key in MechanismKeys.model_fields:
        if guided and key not in OF_SOME_MECHANISMS and getattr(config, key) != getattr(usual, key):
            _require_use(guided, key)


def is_used(config: Any, key: str) -> bool:
    """Whether a key of the study has any effect, given its trainer and its arms' mechanisms."""
    if key in ("network", "greedy"):
        return not config.trainer
    if key == "tune":
        return not config.trainer or any(arm.novelty for arm in config.arms_to_run.values())
    arms = [arm for arm in config.arms_to_run.values() if arm.guide != "none" or arm.sees_goals]
    if key == "ppo":  # shaping takes its discount, if the trainer is told none
        return not config.trainer or any(arm.kind.takes("bonus") for arm in arms)
    if key == "stuck":
        arms = [arm for arm in arms if arm.key("when", config) == "stuck"]
    return key not in OF_SOME_MECHANISMS or any(arm.kind.takes(key) for arm in arms)


def _require_use(arms: list[GymnasiumArm], *keys: str) -> None:
    key = keys[-1]
    wanted = "actions" if key == "prompt" else key
    if not any(arm.kind.takes(wanted) or key in arm.keys_in_config for arm in arms):
        names = " or ".join(dict.fromkeys(title_of(arm.mechanism or "") for arm in arms))
        cure = "; its question goes under `prompts`" * (key == "prompt")
        raise KeyFaultError(*keys, message=f"has no effect with `mechanism: {names}`{cure}")
