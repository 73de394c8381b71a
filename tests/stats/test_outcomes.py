"""The one rule, on scores whose outcome is plain to see."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import guiderail
from support.scores import NOISE, SCORE, WON, decided, outcome

WIDE = np.tile([-4.0, -2, 0, 2, 4], 4)  # random tables that differ widely


def arms(**levels):
    usual = {"unguided": 0, "blind": 0, "scrambled": 0, "scripted": 9, "model": 9}
    return {
        name: level + NOISE if np.isscalar(level) else level
        for name, level in (usual | levels).items()
        if level is not None
    }


@pytest.mark.parametrize("at", [(10,), (10, 15, 20)])
@pytest.mark.parametrize(
    ("levels", "margin", "wanted", "matched_by"),
    [
        ({}, None, "helped", ""),
        ({"scrambled": 5 + WIDE}, None, "could_be_luck", ""),
        ({"scrambled": None}, None, "could_be_luck", ""),
        ({"blind": 9}, None, "matched", "blind"),
        ({"scrambled": 12}, None, "matched", "scrambled"),
        ({"blind": 9, "scrambled": 9, "novelty": 9}, None, "matched", "novelty"),
        ({"model": -3}, None, "worse", ""),
        ({"model": -3, "scripted": None}, None, "worse", ""),
        ({"model": -3, "scripted": -3}, None, "uninformative", ""),
        ({"model": 0, "scrambled": 5}, None, "not_shown", ""),
        ({"model": 0}, 1.0, "no_gain", ""),
        ({"model": 0, "scripted": 0}, 1.0, "uninformative", ""),
        ({"model": 0, "scripted": 0}, None, "not_shown", ""),
    ],
)
def test_each_outcome(levels, margin, wanted, matched_by, at):
    ruling = decided(arms(**levels), margin, at=at)[0].ruling
    assert (ruling.outcome, ruling.matched_by) == (wanted, matched_by)


def test_fidelity_rules_out_luck_only_below_one_percent():
    lucky = arms(scrambled=5 + WIDE)
    assert [outcome(lucky, luck=p) for p in (0.009, 0.011)] == ["helped", "could_be_luck"]
    assert outcome(arms(blind=9), luck=0.0005) == "matched"


def test_answers_that_are_alike_never_beat_their_twins():
    assert outcome(arms(), alike=True) == "matched"


def test_matched_stops_early_only_where_the_gain_over_that_control_is_below_the_margin():
    assert [decided(arms(blind=9), margin)[0].look for margin in (1.0, 0.01, None)] == [10, 20, 20]
    assert decided(arms(blind=12))[0].look == 10


@given(st.lists(st.floats(-2, 2), min_size=4, max_size=4), st.integers(0, 99), st.floats(0.01, 3))
def test_a_margin_changes_no_outcome_but_not_shown(levels, seed, margin):
    names = "unguided", "blind", "scrambled", "model"
    scores = dict(zip(names, np.random.default_rng(seed).normal(levels, 1, (10, 4)).T, strict=True))
    plain, with_margin = (outcome(scores, one, at=(10,)) for one in (None, margin))
    assert plain == with_margin or (plain, with_margin) == ("not_shown", "no_gain")


@given(st.integers(0, 99), st.integers(-60, 60), st.booleans())
def test_no_outcome_depends_on_the_unit_or_the_direction_of_the_scores(seed, power, lower):
    random = np.random.default_rng(seed)
    scores = {name: random.normal(level / 4, 1, 20) for name, level in arms().items()}
    unit, metric = (-1) ** lower * 2.0**power, SCORE.model_copy(update={"lower_is_better": lower})
    (one,), (other,) = (
        decided(scores),
        decided({k: unit * v for k, v in scores.items()}, None, metric),
    )
    assert (one.ruling, one.luck.of_scores) == (other.ruling, pytest.approx(other.luck.of_scores))


def test_yes_or_no_needs_ten_seeds_in_which_no_random_order_succeeds():
    def wins(seeds, lucky):
        none, some = np.zeros(seeds), np.arange(seeds) < lucky
        scores = {"unguided": none, "scrambled": some, "model": np.ones(seeds)}
        return decided(scores, metric=WON, at=(seeds,))[0]

    assert wins(10, 0).luck.of_scores == pytest.approx((10 / 11) ** 10 / 11, abs=1e-5)
    found = [wins(*case).ruling.outcome for case in ((10, 0), (10, 1), (6, 0), (30, 1))]
    assert found == ["helped", "could_be_luck", "could_be_luck", "helped"]


def long_table(scores):
    rows = [(arm, seed, x) for arm, own in scores.items() for seed, x in enumerate(own)]
    return pd.DataFrame(rows, columns=["arm", "seed", "score"])


def test_compare_knows_the_controls_by_their_names_or_as_they_are_marked():
    table = guiderail.compare(long_table(arms(blind=9)), metric="score", baseline="unguided")
    assert list(table["arm"]) == ["model", "blind", "scrambled", "scripted"]
    assert table.loc[0, ["verdict", "outcome", "matched_by"]].tolist() == [
        *("better", "matched", "blind")
    ]
    names = {"unguided": "ppo", "blind": "count", "scrambled": "shuffled", "model": "ours"}
    own = long_table({names[k]: v for k, v in arms(scripted=None, scrambled=5 + WIDE).items()})
    assert "outcome" not in guiderail.compare(own, metric="score", baseline="ppo")
    marks = {"control": "count", "scrambled": "shuffled"}
    table = guiderail.compare(own, metric="score", baseline="ppo", **marks).query("primary")
    assert list(table["baseline"]) == ["ppo", "count", "shuffled"]
    assert set(table["outcome"]) == {"could_be_luck"}
    assert table["luck"].iloc[0] == pytest.approx(1 / 5, abs=0.1)
    with pytest.raises(guiderail.GuiderailError, match="did you mean 'count'"):
        guiderail.compare(own, metric="score", baseline="ppo", control="cuont")


def test_compare_gives_each_model_arm_the_twin_that_ends_as_it_does():
    scores = arms(blind=None, scripted=None, model_b=9, scrambled_b=9)
    table = guiderail.compare(long_table(scores), metric="score", baseline="unguided")
    assert table.set_index("arm")["outcome"][["model", "model_b"]].tolist() == ["helped", "matched"]


def test_with_looks_a_reference_counts_with_the_seeds_that_it_has():
    late = np.where(np.arange(20) < 10, 0, -9) + NOISE
    scores = {"unguided": NOISE, "model": late, "scripted": NOISE[:10]}
    keys = {"metric": "score", "baseline": "unguided", "looks": [10, 20]}
    row = guiderail.compare(long_table(scores), **keys).iloc[0]
    assert (row["seeds"], row["verdict"], row["outcome"]) == (20, "worse", "uninformative")


def test_a_lucky_table_does_not_help_over_the_tasks_as_a_whole():
    def overall(**levels):
        tasks = [long_table(arms(**levels)).assign(task=task) for task in "ab"]
        found = guiderail.compare(
            pd.concat(tasks), metric="score", baseline="unguided", overall=True
        )
        return set(found["verdict"]), set(found["outcome"])

    assert overall() == ({"better"}, {"helped"})
    assert overall(scrambled=4.5 + WIDE) == ({"better"}, {"could_be_luck"})


def test_a_success_that_only_single_episodes_show_withholds_a_small_gain():
    def verdict(wins):
        rows = [
            (arm, seed, episode, float(arm == "model" and episode < wins + seed % 2))
            for arm in ("unguided", "model")
            for seed in range(10)
            for episode in range(20)
        ]
        table = pd.DataFrame(rows, columns=["arm", "seed", "episode", "score"])
        return guiderail.compare(table, metric="score", baseline="unguided")["verdict"].item()

    assert (verdict(1), verdict(6)) == ("unclear", "better")
