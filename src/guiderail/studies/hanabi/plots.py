"""The figure stages, drawn from the study's tables alone."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.image import AxesImage

from guiderail.io import read_table
from guiderail.report import style
from guiderail.report.curves import draw_curves
from guiderail.stats.statistics import estimate
from guiderail.study import DrawnArm, FigureSettings, Job

TOP_SCORE = 25
GROUPS = {"D": "discard", "P": "play", "C": "colour", "R": "rank"}
OF_ROW, OF_ALL = "of the replies to that move", "of all pairs of a move and its reply"
KEY = (
    "D: discard and P: play, from the oldest card; C: colour hint; R: rank hint. A colour "
    "convention lights the block from C to P, and a rank convention the block from R to P."
)
WAYS = {"alone": "no search", "with_prior": "the prior, no search", "search": "search"}
GUESSES = {"belief": ("belief model", "-"), "counts": ("counting", ":")}
MIN_CARDS_SHARE = 0.05  # of the first move's; later moves, which few games reach, are not drawn


def learning_curves(job: Job[FigureSettings]) -> None:
    panels = {"self_play": "self-play score", "colour_hints": "colour share of hints"}
    played = read_table(job.inputs["tables"] / "summary.csv").groupby("task", sort=False)["arm"]
    draw_curves(
        job,
        read_table(job.inputs["tables"] / "curves.csv"),
        "updates",
        panels,
        shares=["colour_hints"],
        bounds={"self_play": (0, TOP_SCORE)},
        groups={str(task): list(arms) for task, arms in played} if len(played) > 1 else None,
    )


def action_matrix(job: Job[FigureSettings]) -> None:
    _action_matrices(job, ["arm", "move"], OF_ROW)


def action_matrix_overall(job: Job[FigureSettings]) -> None:
    _action_matrices(job, ["arm"], OF_ALL)


def _action_matrices(job: Job[FigureSettings], within: list[str], meaning: str) -> None:
    arms = job.settings.arms
    counts = read_table(job.inputs["tables"] / "action_counts.csv")
    counts = counts[counts["arm"].isin([arm.name for arm in arms])]
    numbers = counts.groupby(["arm", "move", "reply"], sort=False, as_index=False)[["count"]].sum()
    numbers["share"] = numbers["count"] / numbers.groupby(within)["count"].transform("sum").clip(1)
    seeds = style.seeds_in_words(counts)
    note = f"Self-play, pooled over {seeds}. Each cell is a share {meaning}. {KEY}"
    rows, columns = style.grid_of(arms)
    size = (max(4.2, 2.3 * columns + 0.8), 2.5 * rows)
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for arm, ax, first_in_row in style.panels(figure, arms, letters=26):
            image = draw_matrix(ax, numbers[numbers["arm"] == arm.name], numbers["share"].max())
            ax.set(xlabel="partner's reply")
            ax.set(ylabel="move" if first_in_row else None)
        figure.colorbar(image, ax=figure.axes, shrink=0.6, label="share")


def draw_matrix(ax: Axes, cells: pd.DataFrame, top: float) -> AxesImage:
    names = list(cells["move"].unique())
    grid = cells.pivot(index="move", columns="reply", values="share").loc[names, names]
    image = ax.imshow(grid, cmap="Blues", vmin=0, vmax=top, interpolation="nearest")
    blocks = [[at for at, name in enumerate(names) if name[0] == group] for group in GROUPS]
    labels = [f"{names[block[0]]}\u2013{names[block[-1]][1:]}" for block in blocks]
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks([float(np.mean(block)) for block in blocks], labels, fontsize="small")
    for block in blocks[1:]:
        ax.axhline(block[0] - 0.5, color="#999999", linewidth=0.5)
        ax.axvline(block[0] - 0.5, color="#999999", linewidth=0.5)
    ax.tick_params(length=0)
    ax.spines[:].set(visible=True, color="#999999")
    return image


def cross_play(job: Job[FigureSettings]) -> None:
    names = [arm.name for arm in job.settings.arms]
    pairs = read_table(job.inputs["tables"] / "cross_play.csv")
    pairs = pairs[pairs["arm"].isin(names) & pairs["partner_arm"].isin(names)]
    alone = (pairs["arm"] == pairs["partner_arm"]) & (pairs["seed"] == pairs["partner_seed"])
    apart = pairs[pairs["arm"] != pairs["partner_arm"]]
    mirrored = apart.rename(columns={"arm": "partner_arm", "partner_arm": "arm"})
    both = pd.concat([pairs.assign(partner_arm=pairs["partner_arm"].mask(alone, "")), mirrored])
    numbers = both.groupby(["arm", "partner_arm"], as_index=False).agg(
        pairs=("score", "size"), score=("score", "mean")
    )
    grid = numbers.pivot(index="arm", columns="partner_arm", values="score")
    scores = grid.reindex(index=names, columns=["", *names]).to_numpy(float)
    note = (
        f"Mean score over all pairs of {style.seeds_in_words(pairs)} an arm. On the diagonal, "
        "different seeds of one arm play together; the first column is each run with itself."
    )
    size = (0.55 * len(names) + 3.4, 0.45 * len(names) + 2.2)
    labels = [style.label(arm) for arm in job.settings.arms]
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        ax = figure.subplots()
        image = ax.imshow(scores, cmap="Blues", vmin=0, aspect="auto", interpolation="nearest")
        for row, column in np.argwhere(np.isfinite(scores)):
            score = scores[row, column]
            ink = "white" if score > 0.6 * np.nanmax(scores) else "black"
            ax.text(column, row, f"{score:.1f}", ha="center", va="center", color=ink)
        ax.axvline(0.5, color="white", linewidth=4)
        ax.set_xticks(range(len(names) + 1), ["itself", *labels], rotation=35, ha="right")
        ax.set_yticks(range(len(names)), labels)
        ax.tick_params(length=0)
        ax.spines[:].set_visible(False)
        figure.colorbar(image, label="score")


def draw_pair(path: Path, of_row: pd.DataFrame, of_all: pd.DataFrame, about: str) -> None:
    with style.drawing_to(path, (8, 3.6), f"{about} {KEY}") as figure:
        for at, (shares, meaning) in enumerate([(of_row, OF_ROW), (of_all, OF_ALL)], 1):
            ax = figure.add_subplot(1, 2, at, title=f"Share {meaning}")
            cells = shares.melt(value_name="share", ignore_index=False).reset_index()
            figure.colorbar(draw_matrix(ax, cells, cells["share"].max()), shrink=0.7)
            ax.set(xlabel="partner's reply", ylabel="move")


def _search_table(job: Job[FigureSettings], name: str) -> tuple[pd.DataFrame, dict[str, DrawnArm]]:
    table, arms = read_table(job.inputs["tables"] / name), {a.name: a for a in job.settings.arms}
    return table[table["arm"].isin(list(arms)) & table["partner_arm"].isin(list(arms))], arms


def belief(job: Job[FigureSettings]) -> None:
    table, arms = _search_table(job, "beliefs.csv")
    table, nats = table.drop_duplicates(["arm", "seed", "move"]), list(GUESSES)
    sums = table.assign(**{name: table[name] * table["cards"] for name in nats})
    numbers = sums.groupby(["arm", "move"], as_index=False)[["cards", *nats]].sum()
    numbers[nats] = numbers[nats].div(numbers["cards"], axis=0)
    note = (
        f"Greedy self-play on deals that training never saw, over {style.seeds_in_words(table)}. "
        "Counting takes each unseen copy that hints allow as equally likely. Lower is better."
    )
    with style.drawing(job.settings, job.out, (6.4, 3.4), numbers, note) as figure:
        ax = figure.add_subplot(xlabel="move", ylabel="cross-entropy of an own card, in nats")
        for name, rows in numbers.groupby("arm"):
            arm, cards = arms[str(name)], rows["cards"]
            shown, colour = rows[cards >= MIN_CARDS_SHARE * cards.max()], style.colour(arm)
            for column, (words, dashes) in GUESSES.items():
                label = f"{style.label(arm)}: {words}, {rows[column] @ cards / cards.sum():.2f}"
                ax.plot(shown["move"], shown[column], ls=dashes, color=colour, label=label)
        ax.set(xlim=(1, None), ylim=(0, None))
        if len(numbers):
            ax.legend(fontsize="small")


def search(job: Job[FigureSettings]) -> None:
    table, arms = _search_table(job, "search.csv")
    columns = ["arm", "partner_arm", "seed", "way", "deals", "score", "gain", "low", "high"]
    numbers = pd.DataFrame(_gains(table), columns=columns)
    note = (
        "One player searches. Each gain is over the same deals with neither search nor prior. Its "
        "95% interval (Student's t) covers the luck of the deals for one pair of agents, and not "
        "that of training them."
    )
    size = 8, 1.4 + 0.42 * len(numbers)
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        ax, labels = figure.add_subplot(xlabel="points gained"), []
        ax.axvline(0, color="#999999", linewidth=0.8)
        for y, row in enumerate(numbers.to_dict("records")):
            arm, partner = arms[row["arm"]], arms[row["partner_arm"]]
            ax.plot([row["low"], row["high"]], [y, y], color=style.colour(arm), linewidth=1)
            ax.plot(row["gain"], y, "o", color=style.colour(arm))
            who = f"{style.label(arm)} with {'itself' if arm == partner else style.label(partner)}"
            how = f"{WAYS[row['way']]}: {row['score']:.1f} over {row['deals']:,} deals"
            labels.append(f"{who}, seed {row['seed']}\n{how}")
        ax.set_yticks(range(len(labels)), labels, fontsize="small")
        ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)


def _gains(table: pd.DataFrame) -> Iterator[tuple[Any, ...]]:
    for pair, deals in table.groupby(["arm", "partner_arm", "seed"], sort=False):
        for way in WAYS:
            if deals[way].notna().all():
                gain = estimate((deals[way] - deals["alone"]).to_numpy(float))
                yield *pair, way, len(deals), deals[way].mean(), *gain
