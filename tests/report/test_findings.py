from pathlib import Path

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.report import display, findings, latex
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.summary import with_verdicts
from guiderail.report.terms import arm_label
from guiderail.stats import verdicts
from guiderail.stats.design import Design
from guiderail.stats.terms import Comparison, Metric

METRICS = (Metric(name="win_rate", meaning="it wins", primary=True, yes_or_no=True, top=1),)
GUIDES = {"unguided": "none", "model": "model", "scrambled": "scrambled"}


def study(alike=False, seeds=10, margin=None, **wins):
    place = {"study": "s", "task": "t", "backend": "jax", "condition": ""}
    episodes = pd.DataFrame(
        place | {"arm": arm, "seed": seed, "win_rate": float(seed < count)}
        for arm, count in wins.items()
        for seed in range(seeds)
    )
    spec = SummarySpec(
        study="s",
        arms=[
            ArmSpec(
                name=a, guide=GUIDES[a], model="M", revision="", server=False, stages=(), seeded={}
            )
            for a in wins
        ],
        metrics=METRICS,
        comparisons=[
            Comparison(arm="model", baseline=b, metric="win_rate", primary=True)
            for b in wins
            if b != "model"
        ],
        tables=(),
        evaluations=(),
        design=Design(looks=[seeds], margin=margin),
    )
    cost = {"calls": 5, "input_tokens": 90, "output_tokens": 10, "list_price_usd": 0.0004}
    guidance = cost | {
        "arm": "model",
        "guide": "model",
        "unusable_share": 0,
        "alike": alike,
        "fidelity": 1,
    }
    tables = {"episodes": episodes, "diagnosis": episodes[:0]}
    return spec, with_verdicts(spec, tables, pd.DataFrame([guidance])), Path("no results")


@pytest.mark.parametrize(
    ("wins", "answer", "detail"),
    [
        (
            {"unguided": 0, "model": 10, "scrambled": 0},
            "Yes, the model helped.",
            "5 calls, 100 tokens and $0.00040",
        ),
        (
            {"unguided": 0, "model": 10, "scrambled": 9},
            "It is not shown that the model helped.",
            "too few to find any gain",
        ),
        (
            {"unguided": 0, "model": 2, "scrambled": 0},
            "It is not shown that the model helped.",
            "a gain of 0.6 or more",
        ),
        (
            {"unguided": 0, "model": 10},
            "It is not shown that the model helped.",
            "no scrambled control",
        ),
        (
            {"unguided": 10, "model": 0, "scrambled": 0},
            "No, the model did worse than a control.",
            "in 0 of 10 seeds",
        ),
        (
            {"alike": True, "unguided": 0, "model": 10, "scrambled": 0},
            "It is not shown that the model helped.",
            ": better.",
        ),
        (
            {"seeds": 6, "unguided": 0, "model": 6, "scrambled": 0},
            "Yes, the model helped (a first look).",
            "With fewer than 10 seeds this is a first look",
        ),
        (
            {"unguided": 2, "model": 7, "scrambled": 2},
            "It is not shown that the model helped.",
            "about 17 seeds an arm would decide it.",
        ),
        (
            {"unguided": 2, "model": 5, "scrambled": 5},
            "It is not shown that the model helped.",
            "even 1,000 seeds would not show",
        ),
        (
            {"margin": 0.4, "unguided": 0, "model": 0, "scrambled": 0},
            "No, the model gave no gain above the margin.",
            "95% interval -0.278 to 0.278",
        ),
        ({"unguided": 3}, "No verdict on a model.", "needs a model arm"),
    ],
)
def test_the_model_helped_only_if_it_beats_both_controls(wins, answer, detail):
    ((headline, details),) = findings.headlines(*study(**wins)).items()
    assert f"{headline}." == answer
    assert detail in details[""]


def test_remarks_follow_the_numbers():
    assert "Every arm reaches the top" in next(findings.remarks(*study(unguided=10, model=10)))
    short, alike = findings.remarks(*study(alike=True, unguided=9, model=10))
    assert short == "Short of the top win rate of 1: Unguided."
    assert "scrambling them changes nothing" in alike


def test_latex_has_labels_escaped_and_no_word_for_a_missing_test():
    spec, tables, _ = study(seeds=2, unguided=1, model=2)
    arms = [arm.model_copy(update={"label": "50% & up"}) for arm in spec.arms[:1]]
    spec = SummarySpec(**dict(spec) | {"arms": [*arms, *spec.arms[1:]]})
    text = latex.summary_latex(spec, tables["summary"])
    assert "Arm & Seeds & Win rate \\\\" in text
    assert "50\\% \\& up & 2 & 0.5 [0.0945, 0.905] \\\\" in text
    text = latex.verdicts_latex(spec, tables["verdicts"])
    assert "win rate & 0.5 &  &  & not shown & primary" in text


def outcome_of(scores, **metric):
    """For a model arm and both its controls, from each seed's score."""
    spec, tables, results = study(**dict.fromkeys(GUIDES, 0), seeds=len(scores["model"]))
    measured = [Metric(name="win_rate", meaning="the score", primary=True, **metric)]
    spec = SummarySpec(**dict(spec) | {"metrics": measured})
    episodes = tables["episodes"].assign(win_rate=[x for arm in GUIDES for x in scores[arm]])
    given = {"episodes": episodes, "diagnosis": episodes[:0]}
    tables = with_verdicts(spec, given, tables["guidance"])
    ((headline, details),) = findings.headlines(spec, tables, results).items()
    return headline, details[""], tables


def test_no_gain_is_said_to_be_findable_that_the_metric_has_no_room_for():
    scores = {"unguided": [2, 12, 22], "model": [3, 14, 24], "scrambled": [1, 13, 21]}
    assert "could have found a gain of 3" in outcome_of(scores)[1]
    _, details, tables = outcome_of(scores, bounds=(0, 25))
    assert details.count("too few to find any gain") == 2
    assert (tables["summary"]["low"].min(), tables["summary"]["high"].max()) == (0, 25)


def test_an_interval_that_leaves_out_zero_and_is_not_shown_names_the_correction():
    scores = {"unguided": [0, 1, 2], "model": [2.5, 3.5, 4.5], "scrambled": [2, 3, 4]}
    headline, details, tables = outcome_of(scores)
    assert headline.startswith("It is not shown")
    assert "against unguided leaves out 0, but its test does not pass once it is corr" in details
    assert list(display.verdicts_view(tables["verdicts"])["verdict"]) == [
        "not shown, once corrected",
        "not shown",
    ]


def test_an_arm_that_lacks_only_a_control_is_not_told_to_add_seeds():
    ((_, details),) = findings.headlines(*study(unguided=0, model=10)).items()
    assert "would" not in details[""]


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("model", "Model"),
        ("scrambled_colour", "Scrambled, colour"),
        ("unguided_ppo", "Unguided, PPO"),
        ("model_lambda_0.5", "Model, lambda 0.5"),
        ("modelled_wind", "Modelled wind"),
        ("model_SmolLM3-3B", "Model, SmolLM3-3B"),
    ],
)
def test_an_arm_is_named_in_words(name, label):
    assert arm_label(name) == label


def test_a_diverged_run_is_not_averaged_in():
    episodes = study(unguided=5)[1]["episodes"]
    episodes.loc[3, "win_rate"] = float("nan")
    with pytest.raises(GuiderailError, match="arm 'unguided', seed 3: 'win_rate' diverged"):
        verdicts.seed_means(episodes, METRICS)
