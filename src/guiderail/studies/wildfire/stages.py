"""The study: its stages and its comparisons."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib.util import find_spec

from guiderail.studies.wildfire.config import FIGURES, WildfireArm, WildfireConfig
from guiderail.studies.wildfire.metrics import COMPARED, HELP_OFF, HELP_ON, METRICS, RANDOM_PILOT
from guiderail.studies.wildfire.notes import notes
from guiderail.studies.wildfire.settings import Control, Entry, Evaluation, Export, Scenario
from guiderail.study import Comparison, Stage, Study, against_controls, figure_stages

HERE = "guiderail.studies.wildfire"


def stages(config: WildfireConfig) -> list[Stage]:
    listed = [_dataset(config, level) for level in config.levels if "jax" in config.backends]
    entries, runs, films = [], dict[str, Stage](), dict[str, Stage]()
    for name, arm in config.arms_to_run.items():
        if arm.guide == "model":
            listed.append(
                _asking(config, name, arm)(
                    kind="guidance",
                    name=name,
                    run=f"{HERE}.guides:trial",
                    settings=config.control(arm),
                )
            )
        for scenario in config.scenarios(arm):
            for group, seeds in config.seed_groups(_prefix(config, scenario) + name).items():
                pair = _train_and_test(
                    config, name, scenario, group, seeds, filmed=name not in films
                )
                films.setdefault(name, pair[1])
                runs |= {f"{stage.kind}/{group}": stage for stage in pair}
                entries.append(
                    Entry(arm=name, stage=group, training=config.training(arm, scenario, seeds))
                )
    export = Export(entries=tuple(entries))
    leaderboard = Stage(
        kind="leaderboard",
        name="hivex",
        run=f"{HERE}.hivex.export:run",
        settings=export,
        needs=runs,
    )
    return [*listed, *runs.values(), *_yardsticks(config), *_figures(config, films), leaderboard]


def _prefix(config: WildfireConfig, scenario: Scenario) -> str:
    """A stage's name holds only what varies."""
    parts = (
        (config.backends, scenario.backend),
        (config.tasks, f"task{scenario.task}"),
        (config.levels, f"level{scenario.level}"),
        (config.planes, f"planes{scenario.planes}"),
    )
    return "".join(f"{part}." for values, part in parts if len(values) > 1)


def _dataset(config: WildfireConfig, level: int) -> Stage:
    run = f"{HERE}.simulator.maps:run"
    return Stage(kind="dataset", name=f"level{level}", run=run, settings=config.dataset(level))


def _maps(config: WildfireConfig, scenario: Scenario) -> dict[str, Stage]:
    return {} if scenario.unity else {"maps": _dataset(config, scenario.level)}


def _asking(config: WildfireConfig, name: str, arm: WildfireArm) -> partial[Stage]:
    control = config.control(arm)
    files = (*control.prompts.values(), *filter(None, [control.log]))
    return partial(Stage, files=files, arm=name, model=config.model_of(arm))


def _train_and_test(
    config: WildfireConfig,
    name: str,
    scenario: Scenario,
    group: str,
    seeds: tuple[int, ...],
    *,
    filmed: bool,
) -> tuple[Stage, Stage]:
    arm, maps = config.arms_to_run[name], _maps(config, scenario)
    stage = partial(_asking(config, name, arm), name=group)
    training = config.training(arm, scenario, seeds)
    train = stage(kind="train", run=f"{HERE}.training:run", settings=training, needs=maps)
    evaluation = Evaluation(
        seeds=seeds,
        arm=name,
        scenario=scenario,
        episodes=config.test_maps,
        # A policy that never had help is tested with the rule's.
        control=Control(controller="rule") if arm.guide == "none" else training.control,
        judged=arm.guide not in ("none", "human"),
        filmed_seed=seeds[0] if filmed else None,
    )
    needs = maps | {"runs": train}
    return train, stage(
        kind="evaluate", run=f"{HERE}.evaluation:arm", settings=evaluation, needs=needs
    )


def _yardsticks(config: WildfireConfig) -> Iterator[Stage]:
    scenarios = (s for arm in config.arms_to_run.values() for s in config.scenarios(arm))
    for name, scenario in {f"{_prefix(config, s)}pilots.{s.rewards}": s for s in scenarios}.items():
        settings = Evaluation(
            seeds=config.seeds, arm="", scenario=scenario, episodes=config.test_maps
        )
        run = f"{HERE}.evaluation:yardsticks"
        yield Stage(
            kind="evaluate", name=name, run=run, settings=settings, needs=_maps(config, scenario)
        )


def _figures(config: WildfireConfig, films: dict[str, Stage]) -> Iterator[Stage]:
    for stage in figure_stages(config, f"{HERE}.figures", FIGURES):
        if stage.name == "episode":
            needs = {arm.name: films[arm.name] for arm in config.figure_settings(stage.name).arms}
            stage = replace(stage, kind="animation", run=f"{HERE}.animation:episode", needs=needs)
        yield stage


def comparisons(config: WildfireConfig) -> list[Comparison]:
    """Only the policy on its own can show that guidance taught it anything."""

    def learner(arm: WildfireArm) -> object:
        return config.learner(arm), arm.rewards or config.rewards

    controlled = [
        c.model_copy(
            update={"condition": condition, "primary": c.primary and condition == HELP_OFF}
        )
        for condition in (HELP_OFF, HELP_ON)
        for c in against_controls(config, COMPARED, like=learner)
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
    config=WildfireConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("curves",),
    notes=notes,
    check=check,
    commands=f"{HERE}.commands:app",
)
