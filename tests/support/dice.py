"""A study whose runs are throws of a die, to which its "model" arm adds a gain. It asks nobody."""

import random
import time
from functools import partial
from pathlib import Path

from guiderail.study import (
    Arm,
    Metric,
    Settings,
    Stage,
    Study,
    StudyConfig,
    against_controls,
    seed_folder,
    train_and_evaluate,
)

METRICS = (Metric(name="score", meaning="the score", primary=True),)


class Config(StudyConfig[Arm]):
    gains: dict[str, float]


class Throws(Settings):
    seeds: tuple[int, ...]
    task: str
    arm: str
    gain: float


def train(job):
    own = job.settings

    def throw(run):
        while run.seed == 12 and Path("pause").exists():
            Path("paused").touch()
            time.sleep(0.05)
        with Path("trained").open("a") as file:
            print(own.task, own.arm, run.seed, file=file)
        # Each ten seeds have the same mean, so that the look that decides is known.
        spread = random.Random(f"{own.arm}{run.seed // 2}").uniform(0.9, 1.1) * (-1) ** run.seed
        (run.out / "score").write_text(f"{own.gain + spread:.6f}")

    job.each_seed(throw)


def evaluate(job):
    own, rows = job.settings, ["task,backend,arm,seed,episode,score"]
    for seed in own.seeds:
        score = (job.inputs["train"] / seed_folder(seed) / "score").read_text()
        rows.append(f"{own.task},dice,{own.arm},{seed},0,{score}")
    (job.out / "episodes.csv").write_text("\n".join(rows))


def stages(config):
    listed = []
    for task, gain in config.gains.items():
        for name, arm in config.arms_to_run.items():
            gains = {"model": gain, "scrambled": -5}  # so that luck is never in doubt
            own = Throws(seeds=config.seeds, task=task, arm=name, gain=gains.get(arm.guide, 0))
            stage = partial(Stage, name=f"{task}.{name}", settings=own, arm=name, tasks=(task,))
            both = (stage(kind=kind, run=f"dice:{kind}") for kind in ("train", "evaluate"))
            listed += train_and_evaluate(config, *both)
    return listed


STUDY = Study(
    title="Dice",
    config=Config,
    metrics=METRICS,
    stages=stages,
    comparisons=partial(against_controls, metrics=METRICS),
)
