from functools import partial

import typer

from guiderail.study import Arm, Metric, Settings, Stage, Study, StudyConfig, against_controls

METRICS = (Metric(name="loss", meaning="the squared error", primary=True, lower_is_better=True),)


class Config(StudyConfig[Arm]):
    tasks: tuple[str, ...] = ("sine",)
    chunks: int = 6
    lacks: str = ""


class Training(Settings):
    seeds: tuple[int, ...]
    task: str
    chunks: int
    asks: bool


class Evaluation(Settings):
    seeds: tuple[int, ...]
    task: str
    arm: str


def stages(config):
    listed = []
    for task in config.tasks:
        for name, arm in config.arms_to_run.items():
            asks = arm.guide == "model"
            train = Stage(
                kind="train",
                name=f"{task}.{name}",
                run="toy_study.jobs:train",
                settings=Training(seeds=config.seeds, task=task, chunks=config.chunks, asks=asks),
                arm=name,
                model=arm.answered_by if asks else None,
            )
            evaluate = Stage(
                kind="evaluate",
                name=train.name,
                run="toy_study.jobs:evaluate",
                settings=Evaluation(seeds=config.seeds, task=task, arm=name),
                needs={"train": train},
            )
            listed += [train, evaluate]
    return listed


commands = typer.Typer()


@commands.command()
def greet(name: str):
    print(f"hello, {name}")


STUDY = Study(
    title="Toy",
    config=Config,
    metrics=METRICS,
    stages=stages,
    comparisons=partial(against_controls, metrics=METRICS),
    check=lambda config: [f"{config.lacks} is not installed"] if config.lacks else [],
    commands="toy_study.stages:commands",
)
