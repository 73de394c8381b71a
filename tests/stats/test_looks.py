"""Looks, by simulation."""

import numpy as np
import pytest
from scipy import stats

from guiderail.stats.power import seeds_to_decide
from guiderail.stats.spending import thresholds
from guiderail.stats.statistics import estimate
from support.scores import LOOKS, NOISE, SCORE, WON, decided, outcome

TRIALS = 4000


@pytest.mark.parametrize(
    ("at", "alpha", "wanted"),
    [
        (LOOKS, 0.05, [0.025, 0.02211, 0.02577]),
        ((5, 10, 15, 20), 0.05, [0.0125, 0.01608, 0.0203, 0.02478]),
        (LOOKS, 0.025, [0.0125, 0.01043, 0.01195]),
        ((12,), 0.05, [0.05]),
    ],
)
def test_thresholds(at, alpha, wanted):
    assert thresholds(at, alpha) == pytest.approx(wanted, abs=6e-6)


def test_any_looks_spend_five_percent_by_scipys_multivariate_normal():
    at = np.array([3, 11, 12, 70])
    bounds = stats.norm.isf(np.array(thresholds(tuple(at), 0.05)) / 2)
    covariance = np.sqrt(np.minimum.outer(at, at) / np.maximum.outer(at, at))
    inside = stats.multivariate_normal(cov=covariance, seed=0).cdf(bounds, lower_limit=-bounds)
    assert inside == pytest.approx(0.95, abs=1e-4)


def test_the_worked_example():
    arms = {"model": [7, 9, 6, 10, 8, 9, 7, 8, 10, 8], "unguided": [5, 7, 4, 8, 6, 6, 7, 5, 6, 7]}
    (decision,) = decided(arms)
    ((contrast, _, verdict, _),) = decision.tests.values()
    assert (decision.seeds, decision.ruling.is_final, verdict) == (10, True, "better")
    assert contrast.p == pytest.approx(0.001546, abs=1e-6)
    assert (contrast.low, contrast.high) == pytest.approx((0.7230, 3.4770), abs=1e-4)


def _two_modes(rng):
    return (rng.random(20) < 0.7) + rng.normal(0, 0.05, 20)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "control", "least", "most"),
    [
        (lambda rng: rng.normal(size=20), lambda rng: rng.normal(size=20), 4, 6),
        (_two_modes, _two_modes, 3, 6),
        (_two_modes, lambda rng: rng.normal(0.7, 0.1, 20), 5, 9),
        (lambda rng: rng.lognormal(size=20), lambda rng: rng.normal(np.exp(0.5), 0.2, 20), 10, 20),
    ],
    ids=["normal", "two modes", "unequal spread", "skewed and unequal"],
)
def test_false_verdicts_between_arms_of_one_mean(model, control, least, most):
    rng = np.random.default_rng(0)
    trials = ({"model": model(rng), "unguided": control(rng)} for _ in range(TRIALS))
    false = 100 * np.mean([outcome(arms) != "not_shown" for arms in trials])
    print(false)
    assert least < false < most


def at_look(*given, **keys):
    (decision,) = decided(*given, **keys)
    return decision.look, decision.ruling.outcome


def test_no_gain_is_withheld_below_ten_seeds_and_without_spread():
    alike = {"model": NOISE, "unguided": -NOISE}
    assert outcome(alike, 1.0, at=(6, 8)) == "not_shown"
    assert at_look(alike, 1.0, at=(6, 10, 20)) == (10, "no_gain")
    assert outcome(alike | {"model": np.zeros(20)}, 1.0) == "not_shown"


def test_yes_or_no_needs_no_spread_since_its_interval_has_width():
    never = {"model": np.zeros(20), "unguided": np.zeros(20)}
    assert outcome(never, 0.1, WON) == "not_shown"
    assert at_look(never, 0.3, WON) == (15, "no_gain")


@pytest.mark.parametrize(("gap", "wanted"), [(-5, "helped"), (5, "worse"), (0, "no_gain")])
def test_lower_may_be_better(gap, wanted):
    cost = SCORE.model_copy(update={"lower_is_better": True})
    assert (
        outcome({"model": NOISE + gap, "unguided": NOISE, "scrambled": NOISE}, 1.0, cost) == wanted
    )


def test_two_model_arms_share_the_level_and_each_keeps_the_look_that_decided_it():
    turns = np.where(np.arange(20) < 10, 5, -50) + NOISE
    first, second = decided({"a": turns, "b": NOISE, "unguided": NOISE})
    assert (first.seeds, first.level, first.ruling.is_final) == (10, 0.0125, True)
    assert (second.seeds, second.level) == (20, pytest.approx(0.01195, abs=1e-5))


def test_the_seeds_to_decide_are_those_of_a_power_analysis():
    unit = np.tile([-1.0, 1], 2) * np.sqrt(3 / 4)  # a standard deviation of 1
    assert seeds_to_decide(unit + 0.5, [unit], SCORE, 0.05, None) == 64  # Cohen's table
    assert seeds_to_decide(unit + 0.5, [unit + 1.3, unit], SCORE, 0.05, None) == 26  # as worse
    assert seeds_to_decide(unit + 0.5, [unit, unit + 1.3], SCORE, 0.05, None) == 64  # as matched
    assert seeds_to_decide(unit, [unit], SCORE, 0.05, 0.5) == 64
    assert seeds_to_decide(unit, [unit], SCORE, 0.05, None) is None
    assert seeds_to_decide(unit + 3, [unit], SCORE, 0.05, None) == 10


def test_the_interval_of_a_share_stays_within_nought_and_one():
    assert estimate(np.array([0, 0.1, 0.9]), share=True) == (pytest.approx(1 / 3), 0, 1)
