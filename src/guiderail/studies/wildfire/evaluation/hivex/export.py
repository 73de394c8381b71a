"""The leaderboard stage: a tree of HIVEX's folders for each arm, and cards for its best runs."""

import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from guiderail.envs.wildfire.island import point_of
from guiderail.envs.wildfire.tasks import TASKS
from guiderail.io import read_table, write_table
from guiderail.studies.wildfire.evaluation.hivex import cards, runs
from guiderail.studies.wildfire.evaluation.hivex.best import Best, best_models
from guiderail.studies.wildfire.settings import (
    HELP_OFF,
    TAGS,
    WEIGHTS,
    Entry,
    Export,
    Phase,
    Training,
)
from guiderail.study import Job, seed_folder

COLUMNS = ["backend", "arm", "task", "level", "seed", "card", "metric", "mean", "deviation"]
WHERE = {
    "jax": "guiderail's own simulator of Aerial Wildfire Suppression. These are not scores on "
    "HIVEX's Unity environment, and cannot be compared with them",
    "unity": "a Unity build of HIVEX's Aerial Wildfire Suppression",
}


def run(job: Job[Export]) -> None:
    arms: dict[tuple[str, str], Training] = {}
    for entry in job.settings.entries:
        arms[entry.training.scenario.backend, entry.arm] = entry.training
        for seed in entry.training.seeds:
            if (
                job.inputs[f"train/{entry.stage}"] / seed_folder(seed)
            ).exists():  # if no look cut it
                _export(job, entry, seed)
    rows = []
    for (backend, arm), training in arms.items():
        for best in best_models(job.out / backend / arm):
            name = _write_card(job.out, arm, training, best)
            labels = (backend, arm, TASKS[best.task], best.level, best.run, name)
            rows += [(*labels, metric, *best.statistics[tag]) for metric, tag in TAGS.items()]
    write_table(job.out / "table.csv", pd.DataFrame(rows, columns=COLUMNS))


def _export(job: Job[Export], entry: Entry, seed: int) -> None:
    trained, tested = (
        job.inputs[f"{k}/{entry.stage}"] / seed_folder(seed) for k in ("train", "evaluate")
    )
    scenario = entry.training.scenario
    episodes = read_table(tested / "episodes.csv").query(f"condition == '{HELP_OFF}'")
    # Test episodes are laid end to end, as one Unity process would fly them.
    steps = (episodes["length"] * scenario.planes).cumsum().astype(int).map(point_of).rename("step")
    points: dict[Phase, pd.DataFrame] = {
        "train": read_table(trained / "curve.csv"),
        "test": episodes[list(TAGS)].groupby(steps).mean().reset_index(),
    }
    # A card is published, and the paths on this machine are nobody else's business.
    private: dict[str, Any] = {
        "seeds": True,
        "scenario": {"unity": {"build"}},
        "control": {"prompts", "log"},
    }
    settings = entry.training.model_dump(mode="json", exclude=private)
    for phase, table in points.items():
        folder = runs.run_folder(job.out / scenario.backend / entry.arm, scenario, seed, phase)
        about = {"arm": entry.arm, "backend": scenario.backend, "phase": phase, "seed": seed}
        runs.write_run(folder, about | settings, table, trained / WEIGHTS)


def _write_card(out: Path, arm: str, training: Training, best: Best) -> str:
    backend, rewards = training.scenario.backend, training.scenario.rewards
    name = cards.card_name(best, arm, backend)
    (source,) = (out / backend / arm).glob(f"results/*/train/{cards.train_name(best)}")
    card = shutil.copytree(source, out / "cards" / name)
    noise, twin = training.control.noise, training.control.twin
    corruption = f", {twin}" if twin else f", {noise:.0%} scrambled" * bool(noise)
    controller = training.control.controller + corruption
    cards.write_card(
        card,
        cards.front_matter(best, arm, backend, rewards),
        f"# {TASKS[best.task]}, terrain level {best.level}\n\n"
        f"A PPO policy for water bombers, trained by guiderail on {WHERE[backend]}.\n\n"
        f"- Arm `{arm}`: {training.steps:,} plane steps with `{rewards}` rewards. Controller: "
        f"{controller}. Override mode: {training.override_mode}.\n"
        "- Tested with no guidance, on unseen maps. Values are the mean and sample standard "
        "deviation over the test's points.\n"
        f"- Seed {best.run} was chosen as the best on that same test, so they flatter it.\n"
        f"- `{runs.BEHAVIOUR}/{WEIGHTS}` holds the policy, and `configuration.yaml` its settings.",
    )
    return name
