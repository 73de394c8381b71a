"""What the report says of the study's method and budget."""

from collections.abc import Iterator

from guiderail.envs.adapters.spec import EnvSpec
from guiderail.studies.gymnasium.arm_settings import advice_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.requirements import has_residual

TESTED = {
    True: "takes its likeliest action",
    False: "draws its actions",
    "auto": "takes its likeliest action or draws one, whichever did better on other episodes",
}
TWINS = (
    "A scrambled arm permutes the model's answers among the descriptions, afresh for each seed. A "
    "blind arm gives their mean everywhere, weighted by how often random play meets each."
)
STUDENTS = (
    "With `questions` or `picture`, a guide is asked only about a sample of situations, from "
    "random play and from brief guided training on another seed. Fidelity is on that sample. A "
    "student learns the answers from the observation, and advises in training. The controls get "
    "students of their own."
)


def notes(config: GymnasiumConfig) -> list[str]:
    acts = "acts as the trainer made it" if config.trainer else TESTED[config.greedy]
    return [
        *(" ".join(_of_task(task)) for task in config.tasks_to_run.values()),
        f"Every arm has {config.seeds_in_words}, and is tested on the same {config.episodes:,} "
        f"new episodes a seed. A policy then has no guide, and {acts}.",
        *[f"The learner is the user's own, {_short(config.trainer)}."] * bool(config.trainer),
        *_of_mechanisms(config),
        *_of_baselines(config),
        *(
            f"The scores of {name} are calibrated on random play's descriptions, with a strength "
            f"of {strength:g}."
            for name, arm in config.arms_to_run.items()
            if arm.guide == "model" and (strength := config.calibration_of(arm))
        ),
        "All seeds of a model arm share the model's answers, so intervals cover the chance in "
        "training, and not the choice of words or model.",
        *_of_arms(config),
    ]


def _short(name: str | None) -> str:
    return (name or "").removeprefix("__main__:")


def _of_mechanisms(config: GymnasiumConfig) -> Iterator[str]:
    guided = {name: arm for name, arm in config.arms_to_run.items() if arm.guide != "none"}
    for mechanism, kind in {arm.mechanism: arm.kind for arm in guided.values()}.items():
        strength = kind.strength if config.strength is None else config.strength
        usual = f"Lambda is {strength:g} unless an arm sets its own"
        if mechanism == "prior":
            yield from _of_prior(config, usual)
        else:
            yield f"{kind.method or f'{_short(mechanism)} is a mechanism of the user.'} {usual}."
    tasks = config.tasks_to_run.values()
    keys = {name: advice_of(config, arm).keys for name, arm in guided.items()}
    if shaped := [name for name, arm in guided.items() if arm.kind.takes("bonus")]:
        if own := [name for name in shaped if keys[name].reward == "replace"]:
            yield f"The formula replaces the environment's reward in training {', '.join(own)}."
        paid = [name for name in shaped if keys[name].bonus or keys[name].reward != "shape"]
        if paid:
            yield (
                f"A direct bonus, which can be farmed, joins the reward of {', '.join(paid)}. "
                "Curves and tests use the environment's own reward."
            )
        if paid != shaped:
            yield (
                "Shaping adds lambda times the discounted change in a potential from 0 to 1, in "
                "units of a typical return. Curves and tests leave it out."
            )
    if any(arm.has_student(task) for task in tasks for arm in guided.values()):
        yield STUDENTS
    if tuned := [name for name in guided if keys[name].candidates > 1]:
        yield f"The best of some candidates, tried on another seed, guides {', '.join(tuned)}."
    if stuck := [name for name in guided if keys[name].when == "stuck"]:
        yield f"The guide takes over when the learner is stuck in {', '.join(stuck)}."
    if any(has_residual(task, arm) for task in tasks for arm in guided.values()):
        yield (
            "Where each goal has a skill, the policy only corrects the user's skills, so they "
            "follow the plan in the test too. An arm that ends in _alone is the skills alone."
        )


def _of_baselines(config: GymnasiumConfig) -> Iterator[str]:
    if exploring := config.arms_where(lambda arm: arm.novelty):
        yield (
            f"A novelty bonus joins the reward of {exploring}, and fades over the last half of "
            "training. It pays for an observation's first visit in an episode, less and less as "
            "more episodes meet it. Curves and tests leave it out."
        )
    if config.network.memory and not config.trainer:
        yield "The policy is recurrent."
    if config.tune and not config.trainer:
        yield "PPO's settings were tuned on the unguided arm, and every arm got the winner."


def _of_prior(config: GymnasiumConfig, usual: str) -> Iterator[str]:
    if not config.trainer:
        how = "A guided arm is PPO with a penalty of lambda times its divergence from its prior."
    elif config.guidance_in == "info":
        how = "The trainer is given the guide's log prior and lambda, to use as it will."
    else:
        how = (
            "A guided arm's reward gains lambda times the log prior of its action, less its "
            "recent mean. That is reward shaping, and not the KL penalty of guiderail's PPO."
        )
    yield (
        f"Prior: {how} {usual}, and falls to zero over the last {config.lambda_decay:.0%} of "
        f"training. Every prior has a temperature of {config.prior.temperature:g} and a floor of "
        f"{config.prior.floor:g} times its top weight. {TWINS}"
    )


def _of_task(task: GymnasiumConfig) -> Iterator[str]:
    yield f"{task.name} is the user's own task, with {task.steps:,} steps for each run."
    for script in dict.fromkeys(
        a.kind.script for a in task.arms_to_run.values() if a.guide != "none"
    ):
        if script == "rule" and task.rule:
            rule = _short(task.rule)
            yield f"Fidelity is agreement with the function `{rule}`, on the steps of random play."
        elif script and not getattr(task, script, None):
            yield f"There is no {script}, so there is no scripted arm, and fidelity is unknown."
    if limit := task.max_episode_steps:
        yield f"Episodes are cut off after {limit:,} steps."
    else:
        yield f"Where no time limit is known, episodes are cut off at {EnvSpec.LONGEST:,} steps."
    if isinstance(task.success, str):
        yield f"Success is read from the info, as `{task.success}`."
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
