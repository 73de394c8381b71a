from pathlib import Path

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.report import findings, latex
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.summary import with_verdicts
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
    guidance = cost | {"arm": "model", "guide": "model", "unusable_share": 0, "alike": alike}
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
            "found no gain",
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
            "(better",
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
    assert short == "Short of the top win_rate of 1: unguided."
    assert "scrambling them changes nothing" in alike


def test_latex_is_escaped():
    text = latex.summary_latex(study(unguided=5)[1]["summary"])
    assert "arm & seeds & win\\_rate \\\\" in text
    assert "unguided & 10 & 0.5 [0.237, 0.763] \\\\" in text


def test_a_diverged_run_is_not_averaged_in():
    episodes = study(unguided=5)[1]["episodes"]
    episodes.loc[3, "win_rate"] = float("nan")
    with pytest.raises(GuiderailError, match="arm 'unguided', seed 3: 'win_rate' diverged"):
        verdicts.seed_means(episodes, METRICS)
