"""The figure stages, drawn from the study's tables alone."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from guiderail.envs.say_select.convention import BALLS, CHOICES, NUMBERS, QUIT
from guiderail.io import read_table
from guiderail.report import style
from guiderail.report.curves import draw_curves
from guiderail.study import FigureSettings, Job


def learning_curves(job: Job[FigureSettings]) -> None:
    panels = {"score": "score", "agreement": "share of situations as instructed"}
    curves = read_table(job.inputs["tables"] / "curves.csv")
    draw_curves(
        job, curves, "episodes", panels, dict.fromkeys(panels, (-0.02, 1.04)), shares=["agreement"]
    )


def listener_policy(job: Job[FigureSettings]) -> None:
    arms = job.settings.arms
    policy = read_table(job.inputs["tables"] / "policy.csv")
    policy = policy[policy["arm"].isin([arm.name for arm in arms])]
    policy = policy.assign(follows=policy["choice"] == policy["asked"])
    numbers = policy.groupby(["arm", "picked", "said"], sort=False, as_index=False).agg(
        asked=("asked", "first"),
        first_seed_choice=("choice", "first"),
        seeds=("seed", "size"),
        seeds_as_instructed=("follows", "sum"),
    )
    first = policy["seed"].min()
    note = (
        f"Each cell shows the ball that seed {first} picks (Q: it quits), in bold where that is as "
        f"instructed. Shading is the share of {style.seeds_in_words(policy)} that act as "
        "instructed there, from none (white) to all (full colour)."
    )
    rows, columns = style.grid_of(arms)
    size = (max(4.0, 1.7 * columns + 0.4), 2.3 * rows)
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for arm, ax, first_in_row in style.panels(figure, arms, letters=22):
            _draw_table(ax, numbers[numbers["arm"] == arm.name], style.colour(arm))
            ax.set(xlabel="number said")
            if first_in_row:
                ax.set(ylabel="own previous pick")
            else:
                ax.tick_params(labelleft=False)


def _draw_table(ax: Axes, cells: pd.DataFrame, colour: str) -> None:
    share = (cells["seeds_as_instructed"] / cells["seeds"]).to_numpy()
    shades = LinearSegmentedColormap.from_list("arm", ["white", colour])
    edges = np.arange(BALLS + 1) + 0.5, np.arange(len(CHOICES) + 1) - 0.5
    grid = share.reshape(len(CHOICES), BALLS)
    ax.pcolormesh(*edges, grid, cmap=shades, vmin=0, vmax=1, edgecolors="#dddddd", linewidth=0.4)
    for cell, depth in zip(cells.to_dict("records"), share, strict=True):
        choice = cell["first_seed_choice"]
        ax.text(
            cell["said"],
            cell["picked"],
            "Q" if choice == QUIT else str(choice),
            ha="center",
            va="center",
            color="white" if depth > 0.65 else "black",
            weight="bold" if choice == cell["asked"] else "normal",
        )
    ax.set_xticks(NUMBERS)
    ax.set_yticks(CHOICES, ["none", *map(str, NUMBERS)])
    ax.invert_yaxis()
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
