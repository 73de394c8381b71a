"""The figure stages."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from guiderail.envs.manipulation.tasks import Problem
from guiderail.io import read_table
from guiderail.report import style
from guiderail.stats.statistics import estimate
from guiderail.studies.manipulation.settings import Drawing
from guiderail.study import DrawnArm, Job

PROBLEM = list(Problem._fields)
SHARE = (-0.04, 1.04)
OUTCOMES = {"success": "share of episodes that succeed", "steps": "steps (a failure counts as all)"}
CURVES = {
    "success": "success, with no noise",
    "steps": "steps, with no noise",
    "training_success": "success in noisy training",
}
ROW_INCHES = 0.17


def _table(job: Job[Drawing], name: str) -> pd.DataFrame:
    table = read_table(job.inputs["tables"] / f"{name}.csv")
    return table[table["arm"].isin([arm.name for arm in job.settings.arms])]


def _intervals(job: Job[Drawing]) -> str:
    seeds = style.seeds_in_words(_table(job, "episodes"))
    return (
        "One seed, so no interval."
        if seeds == "1 seed"
        else f"Means over {seeds}, with 95% intervals (Student's t)."
    )


def _over_seeds(table: pd.DataFrame, keys: list[str], metrics: Sequence[str]) -> pd.DataFrame:
    """A row for each value of `keys` and each metric. Episodes are averaged within a seed first."""
    long = table.melt([*keys, "seed"], metrics, "metric").dropna(subset="value")
    means = long.groupby([*keys, "metric", "seed"], sort=False)["value"].mean()
    rows = []
    for key, seeds in means.groupby([*keys, "metric"], sort=False):
        most = Problem._make(key[: len(PROBLEM)]).horizon if "steps" in str(key[-1]) else 1
        rows.append((*key, len(seeds), *estimate(seeds.to_numpy(float), bounds=(0, most))))
    return pd.DataFrame(rows, columns=[*keys, "metric", "seeds", "mean", "low", "high"])


def _by_problem(table: pd.DataFrame) -> Iterator[tuple[Problem, pd.DataFrame]]:
    for key, rows in table.groupby(PROBLEM, sort=False):
        yield Problem._make(key), rows


def _by_arm(job: Job[Drawing], table: pd.DataFrame) -> Iterator[tuple[DrawnArm, pd.DataFrame]]:
    for arm in job.settings.arms:
        if len(rows := table[table["arm"] == arm.name]):
            yield arm, rows


def success(job: Job[Drawing]) -> None:
    episodes, alone = _table(job, "episodes"), set(job.settings.plan_rows.values())
    numbers = _over_seeds(episodes, [*PROBLEM, "arm"], [*OUTCOMES, "planned"])

    def name(arm: DrawnArm, rows: pd.DataFrame) -> str:
        label = style.label(arm)
        if (rows.loc[rows["metric"] == "planned", "mean"] == 0).any():
            return f"{label}: no usable plan"
        return f"{label}: plan only" if arm.name in alone and "plan" not in label else label

    note = f"Hollow marks are plans alone, with nothing learned. {_intervals(job)}"
    _marks(job, numbers, ["arm"], name, OUTCOMES, note)


def plan_only(job: Job[Drawing]) -> None:
    episodes = _table(job, "episodes")
    episodes = episodes[episodes["arm"].isin(list(job.settings.plan_rows.values()))]
    scrambled = {arm.name for arm in job.settings.arms if arm.guide == "scrambled"}
    routes = [_route(episode, scrambled) for episode in episodes.to_dict("records")]
    keys = [*PROBLEM, "arm", "route"]
    numbers = _over_seeds(episodes.assign(route=routes), keys, ["picked", "success"])
    titles = {"picked": "share of picks finished", "success": OUTCOMES["success"]}

    def name(arm: DrawnArm, rows: pd.DataFrame) -> str:
        return f"{style.label(arm)}: {textwrap.shorten(rows['route'].iloc[0], 50)}"

    note = f"Nothing is learned. A row is a way through a plan's modes. {_intervals(job)}"
    _marks(job, numbers, ["arm", "route"], name, titles, note)


def _route(episode: Mapping[Any, Any], scrambled: set[str]) -> str:
    if episode["ending"] == "no_plan":
        return "no usable plan"
    if episode["arm"] in scrambled:
        return "redrawn for each seed"
    return " + ".join(map(str, filter(pd.notna, (episode["pick"], episode["transport"]))))


def _marks(
    job: Job[Drawing],
    numbers: pd.DataFrame,
    keys: list[str],
    name: Callable[[DrawnArm, pd.DataFrame], str],
    titles: dict[str, str],
    note: str,
) -> None:
    """A block for each task, a line for each value of `keys`, and a panel for each metric."""
    lines: list[tuple[str, DrawnArm | None, pd.DataFrame]] = []
    for problem, of_problem in _by_problem(numbers):
        lines.append((problem.title, None, of_problem))
        for arm, of_arm in _by_arm(job, of_problem):
            lines += [(name(arm, rows), arm, rows) for _, rows in of_arm.groupby(keys)]
    size = 8.5, 0.8 + ROW_INCHES * len(lines)
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        axes = figure.subplots(1, len(titles), sharey=True)
        for ax, (metric, title) in zip(axes, titles.items(), strict=True):
            for y, (_, line_arm, rows) in enumerate(lines):
                if line_arm is None:
                    ax.axhline(y, color="#dddddd", linewidth=0.6)
                    continue
                of_metric, colour = rows[rows["metric"] == metric], style.colour(line_arm)
                fill = "white" if line_arm.name in job.settings.plan_rows.values() else colour
                ax.hlines(
                    y, of_metric["low"].astype(float), of_metric["high"].astype(float), colour, lw=1
                )
                ax.plot(of_metric["mean"], [y], "o", color=colour, mfc=fill, markersize=4.5)
            longest = max(numbers.loc[numbers["metric"] == metric, "mean"], default=1)
            ax.set(title=title, xlim=(0, 1.1 * longest) if metric == "steps" else SHARE)
            ax.tick_params(axis="y", length=0)
        axes[0].set_yticks(range(len(lines)), [text for text, *_ in lines])
        axes[0].set_ylim(max(len(lines), 1) - 0.5, -0.5)
        for label, (_, line_arm, _) in zip(axes[0].get_yticklabels(), lines, strict=True):
            label.set(**{"fontsize": "small"} if line_arm else {"fontweight": "bold"})


def learning_curve(job: Job[Drawing]) -> None:
    numbers = _over_seeds(_table(job, "curves"), [*PROBLEM, "arm", "step"], list(CURVES))
    followed = numbers[PROBLEM].assign(
        arm=[job.settings.plan_rows.get(a, "") for a in numbers["arm"]]
    )
    episodes = _table(job, "episodes").merge(followed.drop_duplicates())
    alone = _over_seeds(episodes, [*PROBLEM, "arm"], list(OUTCOMES))
    problems = list(_by_problem(numbers))
    note = (
        "Thin level lines are the plans alone, on the final test's episodes. A failure counts as "
        f"the whole horizon. {_intervals(job)}"
        if problems
        else "No arm was trained."
    )
    size = 9, 0.6 + 2.3 * len(problems)
    with style.drawing(job.settings, job.out, size, pd.concat([numbers, alone]), note) as figure:
        legend: dict[str, Any] = {}
        for row, (problem, curves) in enumerate(problems):
            levels = alone[(alone[PROBLEM] == list(problem)).all(axis=1)]
            for column, (metric, title) in enumerate(CURVES.items(), 1):
                ax = figure.add_subplot(len(problems), len(CURVES), len(CURVES) * row + column)
                for arm, level in _by_arm(job, levels[levels["metric"] == metric]):
                    line = ax.axhline(level["mean"].iloc[0], color=style.colour(arm), linewidth=0.7)
                    legend[style.label(arm)] = line
                for arm, curve in _by_arm(job, curves[curves["metric"] == metric]):
                    legend[style.label(arm)] = _curve(ax, curve, style.line(arm))
                limits = (0, 1.05 * problem.horizon) if metric == "steps" else SHARE
                ax.set(title=problem.title, ylabel=title, ylim=limits)
        if legend:
            style.legend_above(figure, list(legend.values()), list(legend))


def _curve(ax: Axes, curve: pd.DataFrame, line_style: dict[str, Any]) -> Any:
    step, mean, low, high = curve[["step", "mean", "low", "high"]].to_numpy(float).T
    ax.fill_between(step, low, high, color=line_style["color"], alpha=0.15, linewidth=0)
    ax.set(xlabel="steps of training", xlim=(0, max(ax.get_xlim()[1], step.max(), 1)))
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    return ax.plot(step, mean, linewidth=1.5, **line_style)[0]


def modes(job: Job[Drawing]) -> None:
    chances, episodes = _table(job, "modes"), _table(job, "episodes")
    panels = [
        (problem, arm, str(primitive), rows)
        for problem, of_problem in _by_problem(chances)
        for arm, of_arm in _by_arm(job, of_problem)
        for primitive, rows in of_arm.groupby("primitive")
    ]
    note = (
        "A line is one seed's chance of taking a mode in training, which starts at the untrained "
        "choice. The legend gives each seed's share of the final test, which takes the mode "
        "of highest value."
        if panels
        else "No trained arm had a choice of modes."
    )
    rows, columns = style.grid_of(panels) if panels else (0, 1)
    shares = [share for panel in panels for share in _taken(episodes, *panel)]
    numbers = pd.concat([chances.assign(kind="training"), pd.DataFrame(shares)])
    size = 1 + 3.3 * columns, 0.8 + 2.8 * rows
    with style.drawing(job.settings, job.out, size, numbers, note) as figure:
        for at, panel in enumerate(panels, 1):
            problem, arm, primitive, in_training = panel
            ax = figure.add_subplot(rows, columns, at, ylabel=f"chance of a {primitive} mode")
            ax.set(title=f"{problem.title}\n{style.label(arm)}", ylim=SHARE)
            ax.axhline(
                1 / in_training["mode"].nunique(), color="#777777", ls=":", label="untrained"
            )
            tested = pd.DataFrame(_taken(episodes, *panel))
            for nth, (mode, of_mode) in enumerate(in_training.groupby("mode", sort=False)):
                for _, curve in of_mode.groupby("seed"):
                    band = curve.assign(mean=curve["chance"], low=None, high=None)
                    line = _curve(ax, band, {"color": f"C{nth}"})
                final = tested.loc[tested["mode"] == mode, "chance"].map("{:.0%}".format)
                line.set_label(textwrap.shorten(f"{mode}: {', '.join(final)}", 50))
            ax.legend(fontsize="small", frameon=True, framealpha=1, edgecolor="none")


def _taken(
    episodes: pd.DataFrame,
    problem: Problem,
    arm: DrawnArm,
    primitive: str,
    in_training: pd.DataFrame,
) -> Iterator[dict[str, Any]]:
    """Each mode's share of a seed's final test."""
    tests = episodes[(episodes[[*PROBLEM, "arm"]] == [*problem, arm.name]).all(axis=1)]
    for _, first in in_training.drop_duplicates(["seed", "mode"]).iterrows():
        share = (tests.loc[tests["seed"] == first["seed"], primitive] == first["mode"]).mean()
        yield dict(first.drop("step")) | {"chance": share, "kind": "test"}
