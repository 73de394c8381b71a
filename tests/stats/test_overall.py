import numpy as np
import pytest
from scipy import stats

from guiderail.stats import overall
from guiderail.stats.terms import Analysis, Comparison, Metric
from guiderail.stats.verdicts import Setting

TRIALS = 1000
SHAPES = {
    "normal": lambda rng, size, gain: rng.normal(gain, 1, size),
    "two modes": lambda rng, size, gain: (
        (rng.random(size) < 0.5 + gain / 4) + rng.normal(0, 0.05, size)
    ),
    "skewed": lambda rng, size, gain: rng.lognormal(gain, 1, size),
    "unequal spread": lambda rng, size, gain: rng.normal(gain, 1 + 2 * gain, size),
    "yes or no": lambda rng, size, gain: 1.0 * (rng.random(size) < 0.3 + gain / 4),
}


def test_the_measures_are_scipys():
    arm, baseline = np.random.default_rng(0).integers(5, size=(2, 3, 7)).astype(float)
    assert overall.iqm(arm) == pytest.approx(stats.trim_mean(arm, 0.25, axis=None))
    chance = stats.mannwhitneyu(arm, baseline, axis=1).statistic.mean() / 49
    assert overall.improvement(arm, baseline, 0.05)[0] == pytest.approx(chance)


@pytest.mark.slow
@pytest.mark.parametrize("shape", SHAPES)
def test_coverage(shape, monkeypatch):
    monkeypatch.setattr(overall, "RESAMPLES", 200)
    rng, covered = np.random.default_rng(0), []
    for tasks, seeds, gain in ((2, 3, 0), (5, 3, 0.8), (2, 10, 0.8), (5, 10, 0), (5, 10, 0.8)):
        offsets = np.arange(tasks)[:, None] / 4  # some tasks are easier

        def draw(seeds, size=tasks, gain=gain, offsets=offsets):
            return [SHAPES[shape](rng, (size, seeds), own) + offsets for own in (gain, 0)]

        arm, baseline = draw(100_000)
        truths = (
            overall.improvement(arm, baseline, 0.05)[0],
            overall.iqm(arm) - overall.iqm(baseline),
        )
        intervals = np.array(
            [
                [
                    measure(*scores, 0.05)[1:]
                    for measure in (overall.improvement, overall.iqm_difference)
                ]
                for scores in map(draw, [seeds] * TRIALS)
            ]
        )
        covered.append(((intervals[..., 0] <= truths) & (truths <= intervals[..., 1])).mean(axis=0))
    print(shape, np.transpose(covered).tolist())
    assert (np.min(covered, axis=0) >= [0.93, 0.92]).all()


def judged(scale=1, most=10, lower_is_better=False):
    rng = np.random.default_rng(0)
    samples = {
        Setting("s", task, "b", ""): {
            ("model", "m"): unit * rng.normal(1, 1, seeds),
            ("unguided", "m"): unit * rng.normal(0, 1, seeds),
        }
        for task, unit, seeds in (("a", scale, 10), ("b", 1, 20), ("c", 1, 15))
    }
    wanted = [Comparison(arm="model", baseline="unguided", metric="m", primary=True)]
    metric = Metric(name="m", meaning="", lower_is_better=lower_is_better)
    analysis = Analysis(metrics=[metric], comparisons=wanted, design={"looks": [most]})
    return overall.judge(samples, analysis, {}).iloc[0]


def test_no_task_weighs_more_for_its_units_or_its_seeds():
    row = judged()
    assert (row["tasks"], row["seeds"], row["verdict"]) == (3, 10, "better")
    assert judged(scale=1000)["iqm":"improvement_high"].tolist() == pytest.approx(
        row["iqm":"improvement_high"].tolist()
    )
    assert judged(lower_is_better=True)["improvement"] == pytest.approx(1 - row["improvement"])


@pytest.mark.parametrize(
    ("places", "tasks_by_backend"),
    [
        ("a:jax b:envpool c:envpool", {"envpool+jax": 3}),
        ("a:jax b:jax a:unity b:unity", {"jax": 2, "unity": 2}),
    ],
)
def test_every_task_counts_and_none_counts_twice(places, tasks_by_backend):
    scores = {("model", "m"): np.arange(5.0) + 1, ("unguided", "m"): np.arange(5.0)}
    samples = {Setting("s", *place.split(":"), ""): scores for place in places.split()}
    wanted = [Comparison(arm="model", baseline="unguided", metric="m", primary=True)]
    analysis = Analysis(
        metrics=[Metric(name="m", meaning="")], comparisons=wanted, design={"looks": [5]}
    )
    found = overall.judge(samples, analysis, {})
    assert dict(zip(found["backend"], found["tasks"], strict=True)) == tasks_by_backend
