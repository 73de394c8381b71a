"""How often the rule is wrong, and how often it finds a gain. docs/concepts/verdicts.md has these.

Run with `-s` to see the rates.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from support.project import ROOT, lacking
from support.scores import LOOKS, SCORE, WON, decided

TRIALS = 2000
DESIGNS = (10,), LOOKS
pytestmark = pytest.mark.slow


@cache
def car_tables():
    if not (path := ROOT.parent / "shared/faults/car_tables.csv").exists():
        lacking(f"needs {path}")
    return {name: rows["return"].to_numpy() for name, rows in pd.read_csv(path).groupby("table")}


def car(random):
    named = car_tables()
    tables = [own for name, own in named.items() if name not in ("blind", "perfect", "unguided")]
    pools = {"model": tables[random.integers(len(tables))], "scrambled": np.ravel(tables)}
    pools |= {name: named[name] for name in ("unguided", "blind")}
    return {name: random.choice(pool, 20) for name, pool in pools.items()}


def normal(between, gain=None):
    """Any table beats unguided, which is the hardest case. `gain` is in scrambled deviations."""

    def draw(random):
        table = random.normal(0, between) if gain is None else gain * np.hypot(between, 1)
        tables = {"model": table, "scrambled": random.normal(0, between, 20), "unguided": -30}
        return {name: level + random.normal(size=20) for name, level in tables.items()}

    return draw


def yes_or_no(rates, noise=0.0):
    def draw(random):
        tables = {"model": rates(random, 1), "scrambled": rates(random, 20), "unguided": 0}
        return {
            name: (random.random(20) < rate) + noise * random.normal(size=20)
            for name, rate in tables.items()
        }

    return draw


def one_in(count):
    return lambda random, size: random.random(size) < 1 / count


def helped(draw, metric, at, fidelity):
    """With a rule, the fidelity of a model that knows nothing has a uniform luck."""
    random = np.random.default_rng(0)
    trials = (
        decided(draw(random), None, metric, at, luck=random.random() if fidelity else None)[0]
        for _ in range(TRIALS)
    )
    return round(100 * np.mean([one.ruling.outcome == "helped" for one in trials]), 1)


@pytest.mark.parametrize(
    ("name", "draw", "metric"),
    [
        ("car", car, SCORE),
        ("normal, 1", normal(1), SCORE),
        ("normal, 3", normal(3), SCORE),
        ("one table in 11 always wins", yes_or_no(one_in(11)), WON),
        ("every rate", yes_or_no(lambda random, size: random.beta(0.3, 1, size)), WON),
        ("two modes", yes_or_no(one_in(6), noise=0.1), SCORE),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_model_that_knows_nothing_is_seldom_said_to_have_helped(name, draw, metric):
    rates = [helped(draw, metric, at, fidelity=True) for at in DESIGNS]
    print(name, rates)
    assert max(rates) <= 5


@pytest.mark.parametrize(("between", "gain", "least"), [(1, 2, 50), (3, 2, 35), (3, 3, 80)])
def test_a_true_gain_is_found_from_scores_alone(between, gain, least):
    rates = [helped(normal(between, gain), SCORE, at, fidelity=False) for at in DESIGNS]
    print(between, gain, rates)
    assert min(rates) >= least


def better(rate, level, best):
    """Against a control that succeeds in that share of seeds, for a model that is steady."""
    random, found = np.random.default_rng(0), []
    for _ in range(TRIALS):
        scores = {"unguided": random.random(10) < rate, "model": level, "scripted": best}
        scores = {name: own + random.normal(0, 0.01, 10) for name, own in scores.items()}
        found += [test.verdict == "better" for test in decided(scores, at=(10,))[0].tests.values()]
    return round(100 * np.mean(found), 1)


@pytest.mark.parametrize("rate", [0.05, 0.1, 0.2, 0.25])
def test_a_rare_success_of_the_control_seldom_gives_a_false_better(rate):
    seen, unseen = better(rate, rate, best=1), better(rate, rate, best=0)
    print(rate, seen, unseen)
    assert seen <= 10


def test_withholding_costs_only_gains_below_a_fifth_of_the_best_score():
    assert (better(0, 0.15, best=1), better(0, 0.25, best=1)) == (0, 100)
