import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from guiderail.stats.statistics import contrast, estimate, paired_contrast, smallest_gain

TRIALS = 10_000
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "bimodal": lambda rng, n: rng.integers(2, size=n) + rng.normal(0, 0.05, n),
    "skewed": lambda rng, n: rng.lognormal(size=n),
    "yes or no": lambda rng, n: rng.integers(2, size=n).astype(float),
}


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("n", "m"), [(3, 3), (5, 5), (10, 10), (3, 10)])
def test_identical_arms_are_seldom_called_different(shape, n, m):
    rng, draw = np.random.default_rng(0), SHAPES[shape]
    claims = sum(contrast(draw(rng, n), draw(rng, m), True).p < 0.05 for _ in range(TRIALS))
    assert claims <= 0.06 * TRIALS


def test_three_standard_deviations_are_found_at_five_seeds():
    rng = np.random.default_rng(0)
    found = sum(contrast(rng.normal(3, 1, 5), rng.normal(0, 1, 5)).p < 0.05 for _ in range(TRIALS))
    assert found >= 0.95 * TRIALS


def test_welch_agrees_with_scipy():
    a, b = np.array([1.0, 2.5, 3, 7, 4]), np.array([0.5, 1, 1.2])
    ours, theirs = contrast(a, b), stats.ttest_ind(a, b, equal_var=False)
    assert (ours.test, ours.p) == ("welch", pytest.approx(theirs.pvalue))
    assert (ours.low, ours.high) == pytest.approx(tuple(theirs.confidence_interval()))
    assert estimate(a)[1:] == pytest.approx(tuple(stats.ttest_1samp(a, 0).confidence_interval()))


def test_yes_or_no_agrees_with_scipy():
    a, b = np.repeat([1.0, 0], [9, 1]), np.repeat([1.0, 0], [3, 7])
    assert contrast(a, b, True).p == pytest.approx(stats.fisher_exact([[9, 1], [3, 7]]).pvalue)
    wilson = stats.binomtest(9, 10).proportion_ci(method="wilson")
    assert estimate(a, True)[1:] == pytest.approx(tuple(wilson))


def test_the_smallest_gain_must_pass_students_test_too():
    few, many = np.array([1, 1.01, 0.99]), np.repeat([0.0, 1], [7, 3])
    student = stats.ttest_ind(few, many)
    error = (few.mean() - many.mean()) / student.statistic
    gain = smallest_gain(few, many, False, False, 0.05)
    assert gain == pytest.approx(error * stats.t.ppf([0.975, 0.8], 11).sum())


def test_constants():
    assert contrast(np.full(10, 1 + 1e-9), np.ones(10)) == (0, 0, 0, "none", 1)
    assert contrast(np.full(3, 5.0), np.full(3, 2.0)).p == pytest.approx(0.1)
    assert contrast(np.full(4, 5.0), np.full(4, 2.0)).p == pytest.approx(2 / 70)


def test_the_smallest_gain_is_one_that_would_be_found():
    assert smallest_gain(np.zeros(10), np.zeros(10), True, False, 0.025) == pytest.approx(0.6)
    assert smallest_gain(np.zeros(3), np.zeros(3), True, False, 0.025) is None
    rng = np.random.default_rng(0)
    unit = stats.zscore(rng.normal(size=8), ddof=1)
    gain = smallest_gain(unit, unit, False, False, 0.05)
    found = [contrast(rng.normal(gain, 1, 8), rng.normal(0, 1, 8)).p < 0.05 for _ in range(2000)]
    assert np.mean(found) == pytest.approx(0.8, abs=0.04)


values = st.sampled_from([0.0, 1.0, 1 + 1e-9]) | st.floats(-1e100, 1e100)
samples = st.lists(values, min_size=1, max_size=6).map(np.array)


@given(samples, samples, st.booleans())
def test_any_samples_give_finite_and_symmetric_results(a, b, yes_or_no):
    there, back = contrast(a, b, yes_or_no), contrast(b, a, yes_or_no)
    assert 0 <= there.p <= 1
    assert (there.p, there.difference) == pytest.approx((back.p, -back.difference))
    assert there.low is None or there.low <= there.difference <= there.high


def test_a_paired_test_is_students_on_each_seeds_difference():
    shared, gaps = np.random.default_rng(0).normal([[0], [0.1]], [[1], [0.05]], (2, 10))
    found, wanted = paired_contrast(shared + gaps, shared), stats.ttest_rel(shared + gaps, shared)
    assert (found.p, found.low, found.high) == pytest.approx(
        (wanted.pvalue, *wanted.confidence_interval())
    )
    assert found.p < 0.05 < contrast(shared + gaps, shared).p
    assert paired_contrast(shared, shared) == (0, 0, 0, "paired", 1)
    assert paired_contrast(shared + 1, shared) is None
    assert paired_contrast(shared, shared[1:]) is None
