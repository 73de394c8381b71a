"""The figure stages, and the GIF that shows each arm's dig side by side."""

import textwrap
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from matplotlib.ticker import EngFormatter
from PIL import Image

from guiderail.envs.excavation import picture
from guiderail.envs.excavation.site import Box, Map, Snapshot
from guiderail.io import read_table
from guiderail.report import style
from guiderail.report.gif import Reel, write_gif
from guiderail.report.terms import readable
from guiderail.studies.excavation.evaluation import film
from guiderail.studies.excavation.guidance.partition import read_partitions, shares
from guiderail.studies.excavation.maps import read_level
from guiderail.studies.excavation.settings import DigSettings, Film
from guiderail.study import FigureSettings, FigureStyle, Job, folder_for

CONDITIONS = {
    "no_intervention": "no intervention",
    "script_intervention": "intervention by the original's script",
    "planner_intervention": "intervention by the scripted planner",
}
COSTS = {
    "rounds": "steps",
    "path_efficiency": "metres driven over root of area",
    "workspace_efficiency": "workspaces used over area",
}
BOX = ["top", "left", "bottom", "right"]
MARKERS = {"none": "s", "scripted": "D", "model": "o", "scrambled": "^"}
FILM_SIDE, MAX_FRAMES = 256, 200
FILM_NOTE = (
    "Purple is to dig, green dug, and blue a pile. A red arm is loaded. Outlines are regions."
)

Dig = tuple[Sequence[Snapshot], Sequence[Box]]


def _summary(job: Job[FigureSettings]) -> tuple[pd.DataFrame, str]:
    summary = read_table(job.inputs["tables"] / "summary.csv")
    seeds = style.seeds_in_words(read_table(job.inputs["tables"] / "episodes.csv"))
    in_figure = summary["arm"].isin([arm.name for arm in job.settings.arms])
    return summary[in_figure], f"Means over {seeds}, with 95% intervals (Student's t)."


def completion(job: Job[FigureSettings]) -> None:
    summary, intervals = _summary(job)
    rows = summary[summary["metric"] == "completed"]
    titles = {name: CONDITIONS[name] for name in rows["condition"].unique()}
    _by_level(job, rows, "condition", titles, intervals, (-0.03, 1.03))


def efficiency(job: Job[FigureSettings]) -> None:
    summary, intervals = _summary(job)
    condition = summary["condition"].iloc[0]
    rows = summary[(summary["condition"] == condition) & summary["metric"].isin(list(COSTS))]
    note = f"Finished sites only, with {CONDITIONS[condition]}. {intervals}"
    _by_level(job, rows, "metric", COSTS, note, None)


def _by_level(
    job: Job[FigureSettings],
    rows: pd.DataFrame,
    panel: str,
    titles: Mapping[str, str],
    note: str,
    limits: tuple[float, float] | None,
) -> None:
    """A panel for each of `titles`, a row for each level, and in it a mark for each arm."""
    levels, arms = list(_summary(job)[0]["task"].unique()), job.settings.arms
    places, labels = (
        0.8 * ((np.arange(len(arms)) + 0.5) / len(arms) - 0.5),
        [*map(style.label, arms)],
    )
    tall = len(levels) * (0.1 * len(arms) + 0.15) if levels[1:] else 0.22 * len(arms)
    size = max(6.5, 2.4 + 2.4 * len(titles)), 1.2 + tall
    with style.drawing(job.settings, job.out, size, rows, note) as figure:
        axes = figure.subplots(1, len(titles), sharey=True, squeeze=False)[0]
        for ax, (key, title) in zip(axes, titles.items(), strict=True):
            shown = rows[rows[panel] == key]
            for shift, arm in zip(places, arms, strict=True):
                of_arm = shown[shown["arm"] == arm.name]
                y = of_arm["task"].map(levels.index).to_numpy(float) + shift
                ax.hlines(y, of_arm["low"], of_arm["high"], style.colour(arm), linewidth=1)
                fill = "white" if arm.nth % 2 else style.colour(arm)
                look = {"color": style.colour(arm), "mfc": fill, "markersize": 4}
                ax.plot(of_arm["mean"], y, MARKERS[arm.guide], **look)
            for edge in np.arange(len(levels) - 1) + 0.5:
                ax.axhline(edge, color="#e5e5e5", linewidth=0.6)
            ax.set(title=title, xlim=limits or (0, 1.25 * max(shown["mean"], default=1)))
            ax.set_xlabel("share of sites finished" if limits else "")
        if levels[1:]:
            axes[0].set_yticks(range(len(levels)), list(map(readable, levels)))
            style.legend_above(figure, axes[0].lines[: len(arms)], labels)
        else:
            axes[0].set_yticks(places, labels)
        axes[0].set_ylim(len(levels) - 0.5, -0.5)


def partitions(job: Job[FigureSettings]) -> None:
    """Its inputs are `<levels>/` for the maps, and `<levels>/<arm>` for their partitions."""
    seed = int(read_table(job.inputs["tables"] / "episodes.csv")["seed"][0])
    arms, sites, rows = job.settings.arms, {}, []
    for maps in (name for name in job.inputs if name.endswith("/")):
        for arm in arms:
            folder = folder_for(job.inputs[maps + arm.name], seed)
            for level, (first, *_) in read_partitions(folder).items():
                (sites[level],) = read_level(folder_for(job.inputs[maps], seed), level, range(1, 2))
                pairs = zip(first.regions, shares(first.regions, sites[level]), strict=True)
                rows += [(level, arm.name, first.outcome, *r.box, share) for r, share in pairs]
    numbers = pd.DataFrame(rows, columns=["task", "arm", "outcome", *BOX, "share"])
    note = (
        "The first test map of each level. Purple is to dig, black an obstacle, and on taupe no "
        "soil may lie. Beneath a site are its regions' shares of the work."
    )
    size = 0.5 + 1.5 * max(len(arms), 3), 0.4 + 1.65 * len(sites)
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        axes = figure.subplots(len(sites), len(arms), squeeze=False)
        for (row, column), ax in np.ndenumerate(axes):
            arm, level = arms[column], list(sites)[row]
            regions = numbers[(numbers["arm"] == arm.name) & (numbers["task"] == level)]
            _draw_partition(ax, sites[level], regions)
            ax.set_title("" if row else textwrap.fill(style.label(arm), 20))
            ax.set_ylabel("" if column else readable(level))


def _draw_partition(ax: Axes, site: Map, regions: pd.DataFrame) -> None:
    ax.imshow(picture.PALETTE[picture.kinds(site)], interpolation="none")
    for (top, left, bottom, right), edge in zip(regions[BOX].to_numpy(), cycle(picture.OUTLINES)):
        ax.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, color=edge))
    words = ", ".join(f"{share:.0%}" for share in regions["share"])
    if (outcome := regions["outcome"].iloc[0]) != "given":
        words += f" ({outcome.replace('_', ' ')})"
    ax.set(xticks=[], yticks=[], frame_on=False, xlabel=textwrap.fill(words, 22))


def learning_curve(job: Job[FigureSettings]) -> None:
    curve = read_table(min(job.inputs["policy"].rglob("curve.csv")))
    note = (
        "The first policy, alone on its training maps. Shaped rewards end an episode that stalls. "
        "At the very start, only short episodes have had time to end."
    )
    with style.drawing(job.settings, job.out, (5, 3), curve, note) as figure:
        ax, ended = figure.subplots(), curve[curve["episodes"] > 0]
        ax.plot(ended["step"], ended["completed"], color=style.COLOURS["none"][0], linewidth=1.2)
        ax.set(
            xlabel="steps of PPO", ylabel="share of episodes completed", xlim=(0, None), ylim=(0, 1)
        )
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))


def _reels(digs: Mapping[str, Dig], panel_per_region: bool) -> Iterator[Reel]:
    """A long episode skips steps."""
    every = -(-max(len(snapshots) for snapshots, _ in digs.values()) // MAX_FRAMES)

    def draw(title: str, dig: Dig, at: int, side: int) -> tuple[str, Image.Image]:
        step = min(at * every, len(dig[0]) - 1)
        scale = max(1, side // dig[0][0].map.size)
        return f"{title}: step {step}", picture.draw(dig[0][step], scale, dig[1])

    for title, (snapshots, boxes) in digs.items():
        apart = {f"{title}, region {at}": [box] for at, box in enumerate(boxes)}
        for name, framed in (apart if panel_per_region else {title: boxes}).items():
            frames = -(-(len(snapshots) - 1) // every) + 1
            yield Reel(frames, partial(draw, name, (snapshots, framed)))


def write_film(
    path: Path, digs: Mapping[str, Dig], settings: Film, look: FigureStyle, note: str = FILM_NOTE
) -> None:
    reels, pause = list(_reels(digs, settings.panel_per_region)), round(1000 / settings.fps)
    write_gif(path, reels, look, note, picture.PALETTE.tolist(), pause, FILM_SIDE)


def dig(job: Job[DigSettings]) -> None:
    digs = {
        style.label(arm): film.load(next(job.inputs[arm.name].glob(f"*/{film.FILE}")))
        for arm in job.settings.arms
    }
    style.save_note(job.out, FILM_NOTE)
    write_film(job.out / "figure.gif", digs, job.settings.film, job.settings, note="")
