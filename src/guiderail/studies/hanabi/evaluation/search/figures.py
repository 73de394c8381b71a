"""The figures of belief and search."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from guiderail.io import read_table
from guiderail.report import style
from guiderail.stats.statistics import estimate
from guiderail.study import DrawnArm, FigureSettings, Job

WAYS = {"alone": "no search", "with_prior": "the prior, no search", "search": "search"}
GUESSES = {"belief": ("belief model", "-"), "counts": ("counting", ":")}
MIN_CARDS_SHARE = 0.05  # of the first move's; later moves, which few games reach, are not drawn


def _table(job: Job[FigureSettings], name: str) -> tuple[pd.DataFrame, dict[str, DrawnArm]]:
    table, arms = read_table(job.inputs["tables"] / name), {a.name: a for a in job.settings.arms}
    return table[table["arm"].isin(list(arms)) & table["partner_arm"].isin(list(arms))], arms


def belief(job: Job[FigureSettings]) -> None:
    table, arms = _table(job, "beliefs.csv")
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
    table, arms = _table(job, "search.csv")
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
