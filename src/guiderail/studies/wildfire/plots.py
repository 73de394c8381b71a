"""The figure stages and the GIF of a test episode. They show each arm's first task."""

from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from PIL import Image

from guiderail.envs.wildfire import picture
from guiderail.envs.wildfire.measures import Frame
from guiderail.envs.wildfire.picture import INKS
from guiderail.io import read_arrays, read_table
from guiderail.report import style
from guiderail.report.curves import draw_curves
from guiderail.report.gif import Reel, write_gif
from guiderail.report.terms import readable
from guiderail.stats.statistics import estimate
from guiderail.studies.wildfire.settings import (
    HELP_IN_TEST,
    HELP_OFF,
    HELP_ON,
    RANDOM_PILOT,
    SCRIPTED_PILOT,
)
from guiderail.study import FigureSettings, Job

PANELS = {
    "trees_extinguished": "trees put out by a plane",
    "crashes": "share of planes that crash",
}
WINDOWS = 15
DIFFERENCE = "on_less_off"
PILOTS = {RANDOM_PILOT: "random pilot", SCRIPTED_PILOT: "scripted pilot"}
FILM_SIDE, MILLISECONDS = 300, 70
FILM_NOTE = "Backend: {}. White planes hold water. A line shows where the autopilot takes a plane."


def _first_tasks(job: Job[FigureSettings], name: str) -> tuple[pd.DataFrame, str]:
    table = read_table(job.inputs["tables"] / f"{name}.csv")
    table = table[table["arm"].isin([*PILOTS, *(arm.name for arm in job.settings.arms)])]
    setting = table[["task", "backend"]]
    table = table[(setting == setting.groupby(table["arm"]).transform("first")).all(axis=1)]
    tasks, backends = (" and ".join(map(readable, table[column].unique())) for column in setting)
    return table, f"Task: {tasks}. Backend: {backends}. " if len(table) else "No episode ended. "


def learning_curves(job: Job[FigureSettings]) -> None:
    curves, setting = _first_tasks(job, "curves")
    width = max(curves["step"], default=1) / WINDOWS
    keys = [curves["arm"], curves["seed"], (-(-curves["step"] // width) * width).round()]
    weighted = curves[list(PANELS)].mul(curves["episodes"], axis=0).groupby(keys).sum()
    means = weighted.div(curves["episodes"].groupby(keys).sum(), axis=0).reset_index()
    draw_curves(
        job,
        means,
        "plane steps",
        PANELS,
        {"trees_extinguished": (0, None), "crashes": (0, 1.05)},
        setting,
        shares=["crashes"],
    )


def help_on_off(job: Job[FigureSettings]) -> None:
    episodes, setting = _first_tasks(job, "episodes")
    seeds = episodes.pivot_table("village_saved", ["arm", "seed"], "condition")
    if HELP_IN_TEST in seeds:
        seeds[HELP_ON] = seeds.pop(HELP_IN_TEST).fillna(seeds[HELP_ON])
    seeds[DIFFERENCE] = seeds[HELP_ON] - seeds[HELP_OFF]
    rows = [
        (
            arm,
            condition,
            len(values),
            *estimate(values.to_numpy(float), bounds=(-1 if condition == DIFFERENCE else 0, 1)),
        )
        for arm, runs in seeds.groupby("arm")
        for condition, values in runs.dropna(axis=1).items()
    ]
    columns = ["arm", "condition", "seeds", "mean", "low", "high"]
    numbers = pd.DataFrame(rows, columns=columns).astype({"low": float, "high": float})
    found, arms = numbers.set_index(["arm", "condition"]), job.settings.arms
    note = (
        f"{setting}Means over {style.seeds_in_words(episodes)}, with 95% intervals "
        "(Student's t); ticks are single seeds. An unguided policy's help is the scripted rule."
    )
    with style.drawing(
        job.settings, job.out, (7.6, 0.45 * len(arms) + 1.2), numbers, note
    ) as figure:
        levels, gains = figure.subplots(1, 2, sharey=True, width_ratios=(3, 2))
        for at, arm in enumerate(arms):
            marks = ((levels, HELP_OFF, -0.16), (levels, HELP_ON, 0.16), (gains, DIFFERENCE, 0))
            for ax, condition, shift in marks:
                by_seed = seeds.loc[arm.name, condition]
                _mark(
                    ax,
                    at + shift,
                    found.loc[arm.name, condition],
                    by_seed,
                    style.colour(arm),
                    condition,
                )
        for pilot, name in PILOTS.items():
            level = found.loc[(pilot, HELP_OFF), "mean"]
            levels.axvline(level, color="#999999", linewidth=0.8, linestyle=":")
            levels.text(
                level, -0.55, name, ha="center", va="bottom", fontsize="small", color="#555555"
            )
        gains.axvline(0, color="#999999", linewidth=0.8)
        levels.set_yticks(range(len(arms)), [style.label(arm) for arm in arms])
        levels.set(xlabel="share of villages saved", ylim=(len(arms) - 0.5, -0.5))
        gains.set(xlabel="help on minus help off")
        keys = [levels.plot([], [], "o", color="black", mfc=fill)[0] for fill in ("black", "white")]
        style.legend_above(figure, keys, ["help off", "help on"])


def _mark(ax: Axes, y: float, found: Any, seeds: Any, colour: str, condition: str) -> None:
    ax.hlines(y, found["low"], found["high"], colour, linewidth=1.2)
    ax.plot(seeds, [y] * len(seeds), "|", color=colour, markersize=6)
    shape = "D" if condition == DIFFERENCE else "o"
    fill = "white" if condition == HELP_ON else colour
    ax.plot(found["mean"], y, shape, color=colour, mfc=fill, markersize=5)


def _reel(title: str, path: Path) -> Reel:
    film = read_arrays(path)
    frames = list(map(Frame._make, zip(*(film[name] for name in Frame._fields), strict=True)))

    def draw(at: int, side: int) -> tuple[str, Image.Image]:
        return f"{title}: step {frames[at].clock}", picture.draw(frames[at], side)

    return Reel(len(frames), draw)


def episode(job: Job[FigureSettings]) -> None:
    reels = []
    for arm in job.settings.arms:
        condition = HELP_OFF if arm.guide == "none" else HELP_ON
        (path,) = job.inputs[arm.name].glob(f"*/{condition}.npz")
        reels.append(_reel(f"{style.label(arm)}, {condition.replace('_', ' ')}", path))
    note = FILM_NOTE.format(read_table(path.with_name("episodes.csv"))["backend"][0])
    style.save_note(job.out, note)
    write_gif(job.out / "figure.gif", reels, job.settings, "", INKS, MILLISECONDS, FILM_SIDE)
