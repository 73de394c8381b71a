"""The study: its metrics, its stages and its comparisons."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from guiderail.studies.wildfire.config import FIGURES, WildfireArm, WildfireConfig
from guiderail.studies.wildfire.notes import notes, paper
from guiderail.studies.wildfire.settings import (
    HELP_IN_TEST,
    HELP_OFF,
    HELP_ON,
    HERE,
    RANDOM_PILOT,
    Control,
    Entry,
    Evaluation,
    Export,
    Phase,
    Scenario,
    Training,
)
from guiderail.study import Comparison, Metric, Stage, Study, against_controls, figure_stages
from guiderail.study.stages import Kind

METRICS = (
    # A larger fire adds to the trees put out, and ends sooner, once it has nothing left to burn.
    Metric(
        name="village_saved",
        meaning="the share of episodes in which fire is kept from the village to the end",
        label="share of villages saved",
        share=True,
        primary=True,
    ),
    Metric(
        name="fire_out",
        meaning="the share of fires that end",
        label="share of fires that end",
        share=True,
    ),
    Metric(
        name="trees_extinguished",
        meaning="the number of burning trees that a plane puts out",
        label="trees put out by a plane",
        bounds=(0, None),
    ),
    Metric(name="reward", meaning="a plane's return"),
    Metric(
        name="crashes", meaning="the share of planes that crash", share=True, lower_is_better=True
    ),
    Metric(
        name="village_threatened",
        meaning="the share of fires that near the village",
        share=True,
        lower_is_better=True,
    ),
    Metric(
        name="trees_burnt",
        meaning="the trees burnt by the episode's end",
        bounds=(0, None),
        lower_is_better=True,
        optional=True,
    ),
    Metric(
        name="trees_prepared",
        meaning="the number of green trees that a plane wets",
        bounds=(0, None),
    ),
    Metric(
        name="overridden_share",
        meaning="the share of steps that the autopilot flies",
        share=True,
        lower_is_better=True,
    ),
)
COMPARED = METRICS[:5]


def stages(config: WildfireConfig) -> list[Stage]:
    entries, runs, films = [], dict[str, Stage](), dict[str, Stage]()
    for name, arm in config.arms_to_run.items():
        for scenario in config.scenarios(arm):
            for group, seeds in config.seed_groups(_prefix(config, scenario) + name).items():
                entry = Entry(arm=name, stage=group, training=config.training(arm, scenario, seeds))
                train, test = _train_and_test(config, entry, filmed=name not in films)
                if scenario.fires == 1:  # HIVEX has no task with more
                    entries.append(entry)
                runs |= {f"train/{group}": train, f"evaluate/{group}": test}
                films.setdefault(name, test)
    export = Stage(
        kind="leaderboard",
        name="hivex",
        run=f"{HERE}.evaluation.hivex.export:run",
        settings=Export(entries=tuple(entries)),
        needs=runs,
    )
    return [
        *_trials(config),
        *runs.values(),
        *_yardsticks(config),
        *_figures(config, films),
        export,
    ]


def _prefix(config: WildfireConfig, scenario: Scenario) -> str:
    """A stage's name holds only what varies."""
    parts = (
        (config.backends, scenario.backend),
        (config.tasks, f"task{scenario.task}"),
        (config.levels, f"level{scenario.level}"),
        (config.planes, f"planes{scenario.planes}"),
        (config.fires, f"fires{scenario.fires}"),
    )
    return "".join(f"{part}." for values, part in parts if len(values) > 1)


def _maps(config: WildfireConfig, scenario: Scenario, phase: Phase) -> dict[str, Stage]:
    """A stage for each phase, so that more test maps train nothing again."""
    fires = f".fires{scenario.fires}" if scenario.fires > 1 else ""
    name, settings = f"level{scenario.level}{fires}.{phase}", config.dataset(scenario, phase)
    stage = Stage(kind="dataset", name=name, run=f"{HERE}.datasets:run", settings=settings)
    return {} if scenario.unity else {"maps": stage}


def _of_arm(config: WildfireConfig, name: str) -> partial[Stage]:
    arm = config.arms_to_run[name]
    files = (*config.control(arm).prompts.values(), *filter(None, [arm.file]))
    return partial(Stage, files=files, arm=name, model=config.model_of(arm))


def _trials(config: WildfireConfig) -> Iterator[Stage]:
    for name, arm in config.arms_to_run.items():
        if arm.guide == "model":
            control = config.control(arm)
            few = (control.controller, control.form) == ("language", "choices")
            run = f"{HERE}.guidance.stage:{'ahead' if few and config.ask_ahead else 'trial'}"
            yield _of_arm(config, name)(kind="guidance", name=name, run=run, settings=control)


def _train_and_test(config: WildfireConfig, entry: Entry, *, filmed: bool) -> tuple[Stage, Stage]:
    training, guide = entry.training, config.arms_to_run[entry.arm].guide

    def stage(
        kind: Kind, run: str, settings: Training | Evaluation, needs: dict[str, Stage]
    ) -> Stage:
        return _of_arm(config, entry.arm)(
            kind=kind,
            name=entry.stage,
            run=run,
            settings=settings,
            needs=needs,
            tasks=(training.scenario.name,),
        )

    needs = _maps(config, training.scenario, "train")
    train = stage("train", f"{HERE}.learning.training:run", training, needs)
    # A policy that never had help is tested with the rule's.
    rule = Control(controller="rule", rule=config.rule, autopilot=config.autopilot)
    evaluation = Evaluation(
        seeds=training.seeds,
        arm=entry.arm,
        scenario=training.scenario,
        episodes=config.test_maps,
        control=rule if guide == "none" else training.control,
        helped=HELP_IN_TEST if guide == "none" else HELP_ON,
        judged=guide not in ("none", "human"),
        filmed_seed=training.seeds[0] if filmed else None,
    )
    needs = _maps(config, training.scenario, "test") | {"runs": train}
    return train, stage("evaluate", f"{HERE}.evaluation.stage:arm", evaluation, needs)


def _yardsticks(config: WildfireConfig) -> Iterator[Stage]:
    scenarios = (s for arm in config.arms_to_run.values() for s in config.scenarios(arm))
    for name, scenario in {f"{_prefix(config, s)}pilots.{s.rewards}": s for s in scenarios}.items():
        settings = Evaluation(
            seeds=config.seeds, arm="", scenario=scenario, episodes=config.test_maps
        )
        run, needs = f"{HERE}.evaluation.stage:yardsticks", _maps(config, scenario, "test")
        yield Stage(
            kind="evaluate",
            name=name,
            run=run,
            settings=settings,
            needs=needs,
            tasks=(scenario.name,),
        )


def _figures(config: WildfireConfig, films: dict[str, Stage]) -> Iterator[Stage]:
    apart = "learning_curves", "help_on_off"
    for stage in figure_stages(config, f"{HERE}.plots", FIGURES, apart):
        if stage.name == "episode":
            needs = {arm.name: films[arm.name] for arm in config.figure_settings(stage.name).arms}
            stage = replace(stage, kind="animation", needs=needs)
        yield stage


def comparisons(config: WildfireConfig) -> list[Comparison]:
    """The paper's claim is of the team with help on. Ours is of what the policy has learned."""

    def learner(arm: WildfireArm) -> object:
        return config.learner(arm), arm.rewards or config.rewards

    paired = "unity" not in config.backends and not config.seeds_share_maps
    controlled = [
        comparison.model_copy(update={"condition": condition})
        for condition in (HELP_OFF, HELP_ON)
        for comparison in against_controls(config, COMPARED, like=learner, paired=paired)
    ]
    return controlled + [
        Comparison(arm=name, baseline=RANDOM_PILOT, metric=metric, primary=False)
        for name, arm in config.arms_to_run.items()
        if arm.guide == "none"
        for metric in ("trees_extinguished", "reward")
    ]


def check(config: WildfireConfig) -> list[str]:
    if "unity" in config.backends and not find_spec("mlagents_envs"):
        return ["the unity backend needs mlagents-envs; install guiderail[unity]"]
    return []


STUDY = Study(
    title="Wildfire",
    about="Water bombers are sent to fires",
    config=WildfireConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("curves",),
    notes=notes,
    paper=paper,
    budgets=lambda config: {"": f"{config.steps:,} plane steps"},
    main_figure="help_on_off",
    check=check,
    warnings=WildfireConfig.unity_doubts,
    commands=f"{HERE}.commands.app:app",
)
