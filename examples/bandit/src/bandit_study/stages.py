"""The study. Planning imports this module, so it names its jobs and does not import them."""

from functools import partial

from bandit_study.settings import Guidance, Trial
from guiderail.study import (
    Metric,
    NoisyArm,
    Stage,
    Study,
    StudyConfig,
    against_controls,
    results_figure,
)

SALES = Metric(name="sales", meaning="the share of customers who buy", primary=True)


class BanditArm(NoisyArm):
    LACKS = ("file", "human")


class Config(StudyConfig[BanditArm]):
    customers: int = 100


def guidance(config: Config, name: str) -> Stage:
    arm = config.arms_to_run[name]
    return Stage(
        kind="guidance",
        name=name,
        run=f"bandit_study.jobs:{arm.guide}",
        settings=Guidance(seeds=config.seeds, noise=1 if arm.of else arm.noise),
        needs={"model": guidance(config, arm.of)} if arm.of else {},
        arm=name,
        model=None if arm.of else arm.answered_by,
    )


def stages(config: Config) -> list[Stage]:
    listed = [results_figure(config, SALES)]
    for name, arm in config.arms_to_run.items():
        needs = {} if arm.guide == "none" else {"advice": guidance(config, name)}
        trial = Trial(seeds=config.seeds, arm=name, customers=config.customers)
        run = "bandit_study.jobs:sell"
        listed += needs.values()
        listed.append(Stage(kind="evaluate", name=name, run=run, settings=trial, needs=needs))
    return listed


STUDY = Study(
    title="Tool shop",
    config=Config,
    metrics=(SALES,),
    stages=stages,
    comparisons=partial(against_controls, metrics=(SALES,)),
    notes=lambda config: [f"Thompson sampling over {config.customers} customers a seed."],
)
