"""The speed-up, its interval and its marks."""

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import guiderail
from guiderail.cli import app
from guiderail.stats.speedup import ratio_of_means

BUDGET = 100
# Each draws the steps at which runs arrive, from a generator and a size.
ARRIVALS = {
    "steady": lambda random, size: random.normal(20, 3, size),
    "skewed": lambda random, size: random.lognormal(3, 0.8, size),
    "exponential": lambda random, size: 1 + random.exponential(40, size),
    "one in ten fails": lambda r, size: np.where(
        r.random(size) < 0.1, np.inf, r.normal(15, 3, size)
    ),
    "most fail": lambda r, size: np.where(r.random(size) < 0.7, np.inf, r.uniform(30, 90, size)),
}
PAIRS = [("steady", "steady"), ("skewed", "steady"), ("exponential", "skewed")]
PAIRS += [("one in ten fails", "steady"), ("skewed", "one in ten fails"), ("most fail", "skewed")]


@pytest.mark.slow
@pytest.mark.parametrize("seeds", [5, 10])
@pytest.mark.parametrize("pair", PAIRS, ids=" over ".join)
def test_the_interval_covers_the_truth(pair, seeds):
    random = np.random.default_rng(0)

    def steps(*size):
        return [ARRIVALS[kind](random, size).clip(max=BUDGET) for kind in pair]

    truth = np.divide(*(runs.mean() for runs in steps(10**6)))
    found = (ratio_of_means(*runs, BUDGET) for runs in zip(*steps(300, seeds), strict=True))
    coverage = np.mean([low <= truth <= high for _, low, high in found])
    print(f"{' over '.join(pair)}, {seeds} seeds: {coverage:.1%}")
    assert coverage >= 0.92


def curves(**arrivals):
    """Each run climbs steadily to 1, and gets there at its step."""
    return pd.DataFrame(
        {"arm": arm, "seed": seed, "step": step, "score": min(1, step / at)}
        for arm, runs in arrivals.items()
        for seed, at in enumerate(runs)
        for step in range(BUDGET + 1)
    )


def speedup(table, **keys):
    keys = {"metric": "score", "baseline": "ppo", "last": "step", "speedup": True} | keys
    return guiderail.compare(table, **keys).iloc[0]


def test_it_is_the_ratio_of_mean_steps_to_nine_tenths_of_the_way():
    row = speedup(curves(ppo=[50, 60, 70], mine=[10, 20, 30]))
    assert (row["arm"], row["threshold"], row["ratio"]) == ("mine", 0.9, 3)
    assert row["low"] < 3 < row["high"]
    assert not row[["censored", "baseline_rising"]].any()


def test_where_less_is_better_the_curve_must_fall():
    table = curves(ppo=[50, 60, 70], mine=[10, 20, 30]).eval("score = 5 - score")
    assert speedup(table, lower_is_better=True, threshold=4.5)["ratio"] == 3


def test_a_baseline_that_never_arrives_is_marked_and_counts_as_the_budget(tmp_path):
    table = curves(ppo=[150, 160, 170], mine=[10, 20, 30])
    row = speedup(table, threshold=1)
    assert (row["ratio"], row["censored"], row["baseline_rising"]) == (5, True, True)
    table.to_csv(path := tmp_path / "curves.csv", index=False)
    flags = "--metric score --baseline ppo --last step --threshold 1 --format table"
    said = CliRunner().invoke(app, ["compare", str(path), *flags.split()]).output
    assert "is at least 5 (" in said
    assert "ppo is still improving at its last step" in said


def test_logs_give_it_too(tmp_path):
    for (arm, seed), run in curves(ppo=[50, 60, 70], mine=[10, 20, 30]).groupby(["arm", "seed"]):
        (folder := tmp_path / f"{arm}/seed_{seed}").mkdir(parents=True)
        episodes = "".join(f"{score},10,1\n" for score in run["score"][1:])
        (folder / "monitor.csv").write_text(f"#{{}}\nr,l,t\n{episodes}")
    row = guiderail.compare(tmp_path, baseline="ppo", threshold=1, window=1).iloc[0]
    assert row[["ratio", "steps"]].tolist() == [3, 200]


def test_it_needs_curves():
    with pytest.raises(guiderail.GuiderailError, match="needs curves"):
        speedup(
            curves(ppo=[50] * 3, mine=[10] * 3).query("step == 9").drop(columns="step"), last=None
        )
