"""Figure stages: a study's own, the standard ones, and those that sweeps add."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from guiderail.io.settings import safe_name
from guiderail.report.terms import Axis, Curves, DrawnArm, Series, readable
from guiderail.stats.terms import Metric
from guiderail.study.arms import label_of
from guiderail.study.config import FIDELITY, SECONDARY, SWEEP, StudyConfig
from guiderail.study.stages import Stage

SWEEP_PLOT = "guiderail.report.sweep_plots:run"


def figure_stages(
    config: StudyConfig[Any], module: str, captions: Mapping[str, str], apart: Collection[str] = ()
) -> list[Stage]:
    """A stage for each figure that config lists.

    Args:
        module: Has a function for each figure, under that figure's name.
        captions: By name. A figure with none is not the module's, and gets no stage here.
        apart: The figures that are drawn again for any secondary arms, as `<name>_secondary`.
    """
    secondary = len({arm.secondary for arm in config.arms_to_run.values()}) > 1

    def stage(figure: str, name: str, caption: str) -> Stage:
        run, settings = f"{module}:{figure}", config.figure_settings(name)
        return Stage(kind="figure", name=name, run=run, settings=settings, caption=caption)

    stages = []
    for name in (name for name in config.figures if name in captions):
        stages.append(stage(name, name, captions[name]))
        if secondary and name in apart and not config.figures[name].arms:
            stages.append(stage(name, name + SECONDARY, f"The secondary arms. {captions[name]}"))
    return stages


def results_figure(config: StudyConfig[Any], metric: Metric) -> Stage:
    """The standard figure `results`: one metric in each arm."""
    figure = config.figure_settings("results")
    counted = "the share of seeds in which " if metric.yes_or_no else ""
    series = tuple(Series(label=arm.name, arms={arm.name: arm.name}) for arm in figure.arms)
    return Stage(
        kind="figure",
        name="results",
        run=SWEEP_PLOT,
        settings=Axis(**dict(figure), metric=metric, setting="arm", series=series),
        caption=f"For each arm, {counted}{metric.meaning}.",
    )


def curves_figure(
    config: StudyConfig[Any],
    steps: str,
    panels: Mapping[str, str],
    task: str | None = None,
    groups: Mapping[str, Sequence[str]] | None = None,
) -> Stage:
    """The standard figure `learning_curves`, from the study's table `curves`.

    Args:
        steps: What the column `step` counts.
        panels: A title for each column that is drawn.
        task: The one to draw, if the study has several. The figure's name then ends in it.
        groups: Arms that get a panel of their own, by its title.
    """
    figure = config.figure_settings("learning_curves")
    return Stage(
        kind="figure",
        name="learning_curves" + (f".{safe_name(task)}" if task else ""),
        run="guiderail.report.curves:run",
        settings=Curves(
            **dict(figure), steps=steps, panels=dict(panels), task=task, groups=groups or {}
        ),
        caption=f"How each arm does{f' on {task}' if task else ''} as its training goes on.",
    )


def sweep_stages(config: StudyConfig[Any], metrics: Sequence[Metric]) -> Iterator[Stage]:
    """The primary metric against each setting that is swept."""
    metric = next(metric for metric in metrics if metric.primary)
    for name, key in config.sweep_figures.items():
        figure, setting = config.figure_settings(name), name.removeprefix(SWEEP)
        series = tuple(_series(config, figure.arms, key))
        how = ", with guidance corrupted on purpose" if setting == FIDELITY else ""
        yield Stage(
            kind="figure",
            name=name,
            run=SWEEP_PLOT,
            settings=Axis(**dict(figure), metric=metric, setting=setting, series=series),
            caption=f"A sweep: {readable(metric.name)} against {readable(setting)}{how}.",
        )


def _series(config: StudyConfig[Any], arms: Sequence[DrawnArm], key: str) -> Iterator[Series]:
    """Arms that differ in this setting alone lie on one line."""
    lines: dict[str, dict[str, float | str]] = defaultdict(dict)
    for arm in arms:
        listed, point, _ = config.variants[arm.name]
        if key in point:
            others = (f"{other} {label_of(mark)}" for other, mark in point.items() if other != key)
            lines[", ".join([listed, *others])][arm.name] = point[key]
    return (Series(label=label, arms=marks) for label, marks in lines.items())
