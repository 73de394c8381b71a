"""What the report says of the study's method and budget."""

from collections.abc import Iterator

from guiderail.envs import EnvSpec
from guiderail.studies.gymnasium.config import GymnasiumConfig

TESTED = {
    True: "takes its likeliest action",
    False: "draws its actions",
    "auto": "takes its likeliest action or draws one, whichever did better on other episodes",
}
SCRAMBLED = {
    "situations": "A scrambled arm gives each description the model's answer to another, drawn by "
    "how often random play meets it, afresh for each seed.",
    "actions": "A scrambled arm permutes each description's scores, afresh for each seed. A model "
    "that favours one good action everywhere can beat that control, which `scramble: situations` "
    "would show.",
}


def notes(config: GymnasiumConfig) -> list[str]:
    acts = "acts as the trainer made it" if config.trainer else TESTED[config.greedy]
    return [
        *(" ".join(_of_task(task)) for task in config.tasks_to_run.values()),
        f"Every arm has {len(config.seeds)} seeds, and is tested on the same {config.episodes:,} "
        f"new episodes a seed. A policy then has no guide, and {acts}.",
        f"{_learner(config)} Lambda is {config.strength:g} unless an arm sets its own, and falls "
        f"to zero over the last {config.lambda_decay:.0%} of training.",
        f"Every prior has a temperature of {config.prior.temperature:g} and a floor of "
        f"{config.prior.floor:g} times its top weight.",
        *(
            f"The scores of {name} are calibrated on random play's descriptions, with a strength "
            f"of {strength:g}."
            for name, arm in config.arms_to_run.items()
            if arm.guide == "model" and (strength := config.calibration_of(arm))
        ),
        "All seeds of a model arm share one answer for each description, so intervals cover the "
        "chance in training, and not the choice of words or model.",
        SCRAMBLED[config.scramble],
        *_of_arms(config),
    ]


def _learner(config: GymnasiumConfig) -> str:
    if not config.trainer:
        return "A guided arm is PPO with a penalty of lambda times its divergence from its prior."
    own = f"The learner is the user's own, {config.trainer.removeprefix('__main__:')}."
    if config.guidance_in == "info":
        return f"{own} It is given the guide's log prior and lambda, to use as it will."
    return (
        f"{own} A guided arm's reward gains lambda times the log prior of its action, less its "
        "recent mean. That is reward shaping, and not the KL penalty of guiderail's PPO."
    )


def _of_task(task: GymnasiumConfig) -> Iterator[str]:
    yield f"{task.name} is the user's own task, with {task.steps:,} steps for each run."
    if task.rule:
        rule = task.rule.removeprefix("__main__:")
        yield f"Fidelity is agreement with the function `{rule}`, on the steps of random play."
    else:
        yield "There is no rule, so there is no scripted arm, and fidelity is unknown."
    if limit := task.max_episode_steps:
        yield f"Episodes are cut off after {limit:,} steps."
    else:
        yield f"Where there is no time limit, episodes are cut off at {EnvSpec.LONGEST:,} steps."
    if isinstance(task.success, str):
        yield f"Success is `{task.success}` in the last step's info."
    elif task.success is not None:
        yield f"Success is a return of at least {task.success:g}."
    if task.threshold is not None:
        yield f"The threshold is a return of {task.threshold:g}."
    yield f"Instruction: {task.instruction}"


def _of_arms(config: GymnasiumConfig) -> Iterator[str]:
    for name, arm in config.arms_to_run.items():
        if own := arm.network | arm.ppo | arm.trainer_options:
            keys = ", ".join(f"{key} {value}" for key, value in own.items())
            yield f"The arm {name} has learner settings of its own: {keys}."
