"""The study: its metrics, its stages and its comparisons."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import cycle, repeat

from guiderail.studies.excavation.config import FIGURES, ExcavationArm, ExcavationConfig
from guiderail.studies.excavation.learning.settings import Cloning, Imported, Training
from guiderail.studies.excavation.notes import notes, paper
from guiderail.studies.excavation.settings import (
    Asking,
    Dataset,
    DigSettings,
    Evaluation,
    Guidance,
    condition_of,
)
from guiderail.study import Comparison, Metric, Stage, Study, against_controls, figure_stages

HERE = "guiderail.studies.excavation"


_cost = partial(Metric, lower_is_better=True, bounds=(0, None))
METRICS = (
    Metric(
        name="completed",
        meaning="the share of sites that are finished",
        label="share of sites finished",
        share=True,
        primary=True,
    ),
    Metric(name="coverage", meaning="the share of cells that are dug", share=True),
    _cost(
        name="rounds", meaning="the steps that a finished site took", partial=True, label="steps"
    ),
    _cost(
        name="path_efficiency",
        meaning="the metres driven over the root of the area dug",
        partial=True,
    ),
    _cost(
        name="workspace_efficiency", meaning="the workspaces used over the area dug", partial=True
    ),
    _cost(name="interventions", meaning="the number of interventions"),
    _cost(name="fallbacks", meaning="the number of answers that a rule had to mend or replace"),
)
COMPARED = METRICS[:3]


@dataclass(frozen=True)
class _Levels:
    """The stages for one job's worth of levels."""

    config: ExcavationConfig
    prefix: str
    maps: Stage
    policies: list[Stage]  # one that all share, or one for each job's worth of seeds

    def guidance(self, name: str) -> Stage:
        config, arm = self.config, self.config.arms_to_run[name]
        partitioning, levels = config.partitioning(arm), config.level_groups()[self.prefix]
        needs = {"maps": self.maps} | ({"answers": self.guidance(arm.of)} if arm.of else {})
        noise = 1 if arm.of else arm.noise
        drawn = noise or partitioning.method == "random"
        settings = Guidance(
            draws=config.all_seeds if drawn else config.test_set(levels).draws,
            levels=levels,
            guide=arm.player or "scripted",
            partitioning=partitioning,
            cast=config.cast(arm),
            writes=config.writes(arm),
            noise=noise,
        )
        run = f"{HERE}.guidance.stage:{'permute' if arm.of else 'answer'}"
        stage = self._of_arm(name, partitioning.asking)
        return stage(
            kind="guidance", name=self.prefix + name, run=run, settings=settings, needs=needs
        )

    def tests(self, name: str) -> list[Stage]:
        """One for each job's worth of seeds."""
        config, arm = self.config, self.config.arms_to_run[name]
        needs = {"maps": self.maps, "answers": self.guidance(name)}
        drivers = self.policies if config.working(arm).driver == "policy" else []
        policies = cycle([{"policy": policy} for policy in drivers] or [{}])
        asks = config.writes(arm) and config.cast(arm).has_model
        rates: Iterable[dict[str, Stage]] = repeat({})
        if arm.of and asks:
            rates = ({"rates": test} for test in self.tests(arm.of))
        asking = config.asking(arm) if asks else None
        groups = config.seed_groups(self.prefix + name).items()
        return [
            self._of_arm(name, asking)(
                kind="evaluate",
                name=group,
                run=f"{HERE}.evaluation.stage:run",
                needs=needs | policy | more,
                tasks=config.level_groups()[self.prefix],
                settings=Evaluation(
                    seeds=seeds,
                    arm=name,
                    levels=config.level_groups()[self.prefix],
                    episodes=config.episodes,
                    interventions=config.interventions_of(arm),
                    working=config.working(arm),
                    cast=config.cast(arm),
                    asking=asking,
                    filmed=(config.seeds[0], config.levels[0]),
                ),
            )
            for (group, seeds), policy, more in zip(groups, policies, rates, strict=False)
        ]

    def _of_arm(self, name: str, asking: Asking | None) -> partial[Stage]:
        if asking:
            files, model = tuple(asking.prompts.values()), self.config.arms_to_run[name].answered_by
            return partial(Stage, arm=name, files=files, model=model)
        return partial(Stage, arm=name)


def stages(config: ExcavationConfig) -> list[Stage]:
    policies, groups = list(_policies(config)), []
    listed = list(policies)
    for prefix, levels in config.level_groups().items():
        maps = _maps(config, f"{prefix}test", config.test_set(levels))
        groups.append(group := _Levels(config, prefix, maps, policies))
        listed += [maps, *map(group.guidance, config.arms_to_run)]
        listed += [test for arm in config.arms_to_run for test in group.tests(arm)]
    return [*listed, *_figures(config, groups)]


def _maps(config: ExcavationConfig, name: str, settings: Dataset) -> Stage:
    run, files = f"{HERE}.maps:run", config.files_of(settings)
    return Stage(kind="dataset", name=name, run=run, settings=settings, files=files)


def _policies(config: ExcavationConfig) -> Iterator[Stage]:
    policy, module = config.policy, f"{HERE}.learning"
    if policy.file and config.needs_policy:
        run, settings = f"{module}.policy:run_import", Imported(file=policy.file)
        yield Stage(kind="train", name="imported", run=run, settings=settings, files=(policy.file,))
    groups = config.seed_groups("") if policy.seed is None else {"": (policy.seed,)}
    for ending, seeds in groups.items() if config.trains else ():
        needs = {"maps": _maps(config, "train", config.train_set)}
        lessons = {
            "seeds": seeds,
            "levels": policy.trained_on,
            "mirrored": policy.mirrored,
            "network": policy.network,
        }
        if policy.clone:
            imitation = lessons | {"clone": policy.clone, "gamma": policy.ppo.gamma}
            start = partial(Stage, run=f"{module}.cloning:run", needs=dict(needs))
            cloning = Cloning.model_validate(imitation)
            needs["start"] = start(kind="train", name=f"clone{ending}", settings=cloning)
        method = {"rewards": policy.rewards, "curriculum": policy.curriculum, "ppo": policy.ppo}
        run, training = f"{module}.improving:run", Training.model_validate(lessons | method)
        yield Stage(kind="train", name=f"policy{ending}", run=run, settings=training, needs=needs)


def _figures(config: ExcavationConfig, groups: list[_Levels]) -> Iterator[Stage]:
    for stage in figure_stages(config, f"{HERE}.plots", FIGURES, ["completion"]):
        settings = config.figure_settings(stage.name)
        arms = [arm.name for arm in settings.arms]
        if stage.name == "dig":
            needs = {arm: groups[0].tests(arm)[0] for arm in arms}
            filmed = DigSettings(**dict(settings), film=config.film)
            yield replace(stage, kind="animation", settings=filmed, needs=needs)
        elif stage.name == "partitions":
            needs = {f"{group.prefix}/": group.maps for group in groups}
            needs |= {f"{g.prefix}/{arm}": g.guidance(arm) for g in groups for arm in arms}
            yield replace(stage, needs=needs)
        elif stage.name != "learning_curve":
            yield stage
        elif config.trains:
            yield replace(stage, needs={"policy": groups[0].policies[0]})


def comparisons(config: ExcavationConfig) -> list[Comparison]:
    """Only the first kind of intervention is primary. One machine is a yardstick for several."""

    def crew(arm: ExcavationArm) -> tuple[int, str]:
        return config.working(arm).machines, config.working(arm).driver

    controlled = []
    for comparison in against_controls(config, COMPARED, like=crew, paired=True):
        for at, kind in enumerate(config.interventions_of(config.arms_to_run[comparison.arm])):
            changes = {"condition": condition_of(kind), "primary": comparison.primary and at == 0}
            controlled.append(comparison.model_copy(update=changes))
    crews = {name: crew(arm) for name, arm in config.arms_to_run.items()}
    return controlled + [
        Comparison(arm=name, baseline=alone, metric=metric.name, primary=False)
        for metric in COMPARED
        for name, (machines, driver) in crews.items()
        for alone in crews
        if machines > 1 and crews[alone] == (1, driver)
    ]


STUDY = Study(
    title="Excavation",
    about="Excavators share a site",
    config=ExcavationConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("choices",),
    notes=notes,
    paper=paper,
    bounds=lambda config: {"rounds": (0, config.max_steps)},
    budgets=lambda config: {"": f"{config.max_steps:,} steps a site"},
    main_figure="completion",
    commands=f"{HERE}.commands.app:app",
)
