"""Numbers and tables as a reader wants them, for the report and for LaTeX."""

from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

from guiderail.report.specs import SummarySpec
from guiderail.report.terms import capitalised, readable
from guiderail.stats.statistics import ALPHA, estimate
from guiderail.stats.terms import ADVICE_TEXT, Metric

UNITS = ("hours", 3600), ("minutes", 60), ("seconds", 1)
SETTING = ["task", "backend", "condition"]
VERDICTS = {"no_gain": "no gain above the margin"}
WITHHELD = "unclear, as a success may be rare"  # though its test passes


def number(value: float) -> str:
    """To three figures or, from 100 up, whole."""
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return f"{value:.3g}"


def metric_label(metric: Metric) -> str:
    return metric.label or readable(metric.name)


def duration(seconds: float) -> tuple[str, str]:
    """To two figures, and its unit."""
    unit, size = next((u, s) for u, s in UNITS if seconds >= 2 * s or s == 1)
    return f"{max(2, float(f'{seconds / size:.2g}')):,.0f}", unit


def cpu_time(seconds: float) -> str:
    return " CPU-".join(duration(seconds))


def share_right(share: float) -> str:
    """In whole per cent. Rounding must not make a guide look faultless."""
    return "over 99%" if 0.995 <= share < 1 else f"{share:.0%}"


def p_value(p: float) -> str:
    return f"{p:.2g}"


def dollars(usd: float) -> str:
    """A price in US dollars, with enough decimals to show a small one."""
    return f"${usd:,.2f}" if usd >= 0.1 or usd == 0 else f"${usd:.{max(2, 1 - _exponent(usd))}f}"


def _exponent(value: float) -> int:
    return int(f"{value:e}".partition("e")[2])


def with_interval(table: pd.DataFrame, column: str) -> list[str]:
    return [
        number(value) + ("" if pd.isna(low) else f" [{number(low)}, {number(high)}]")
        for value, low, high in table[[column, "low", "high"]].to_numpy()
    ]


def left_aligned(view: pd.DataFrame) -> str:
    rows = [list(view.columns), *view.astype(str).to_numpy().tolist()]
    widths = [max(map(len, column)) + 2 for column in zip(*rows, strict=True)]
    return "\n".join("".join(map(str.ljust, row, widths)).rstrip() for row in rows)


def varying(table: pd.DataFrame) -> list[str]:
    return [column for column in SETTING if table[column].nunique() > 1]


def summary_view(summary: pd.DataFrame) -> pd.DataFrame:
    """A row an arm, and a column a metric."""
    rows = [*varying(summary), "arm", "seeds"]
    cells = summary.assign(cell=with_interval(summary, "mean")).astype({"seeds": str})
    wide = cells.pivot_table("cell", rows, "metric", aggfunc="first", sort=False, fill_value="")
    return wide.reset_index().rename_axis(columns=None)


def verdicts_view(verdicts: pd.DataFrame) -> pd.DataFrame:
    ordered = verdicts.sort_values("primary", ascending=False, kind="stable")
    withheld = ~ordered["verdict"].isin(["better", "worse"]) & (ordered["p_adjusted"] < ALPHA)
    return ordered[[*varying(ordered), "arm", "baseline", "metric"]].assign(
        difference=with_interval(ordered, "difference"),
        test=ordered["test"].str.capitalize().replace("None", ""),
        p=ordered["p_adjusted"].map(p_value).where(ordered["test"] != "none", ""),
        verdict=ordered["verdict"].replace(VERDICTS).mask(withheld, WITHHELD),
        role=ordered["primary"].map({True: "primary", False: "exploratory"}),
    )


def for_readers(view: pd.DataFrame, spec: SummarySpec) -> pd.DataFrame:
    """With labels in place of the names that config and the CSV files use."""
    metrics = {metric.name: metric_label(metric) for metric in spec.metrics}
    words: dict[str, Callable[[str], str]] = {
        "arm": spec.label_of,
        "baseline": spec.label_of,
        "metric": lambda name: metrics[name],
        **dict.fromkeys(SETTING, readable),
    }
    worded = view.assign(**{name: view[name].map(words[name]) for name in words if name in view})
    headings = {name: capitalised(metrics.get(name, name)) for name in view.columns if name != "p"}
    return worded.rename(columns=headings)


def yardsticks_view(episodes: pd.DataFrame) -> pd.DataFrame:
    """A row for each player that learns nothing."""
    who = episodes["player"].map(
        {"random": "random play", "constant": "always ", "guide": "the guide of "}
    )
    keys = [*varying(episodes), "player"]
    named = episodes.assign(player=who + episodes["action"] + episodes["arm"])
    seeds = named.groupby([*keys, "seed"], sort=False)["return"].mean().groupby(keys, sort=False)
    rows = [(*key, *estimate(values.to_numpy(float))) for key, values in seeds]
    table = pd.DataFrame(rows, columns=[*keys, "mean", "low", "high"])
    return table[keys].assign(**{"return": with_interval(table, "mean")})


def advice_in_words(spec: SummarySpec, folders: Mapping[str, Path]) -> dict[str, str]:
    """What guides wrote, by stage. Where each seed has its own, the first stands for all."""
    found = {}
    for stage in (stage for arm in spec.arms for stage in arm.stages):
        for path in sorted(folders[stage].rglob(ADVICE_TEXT))[:1]:
            name = stage.rpartition("/")[2]
            if path.parent != folders[stage]:
                name += f", {path.parent.name.replace('_', ' ')}"
            found[name] = path.read_text("utf-8")
    return found
