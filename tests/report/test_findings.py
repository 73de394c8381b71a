from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest

from guiderail.errors import GuiderailError
from guiderail.report import display, findings, printed
from guiderail.report.outcomes import verdicts_of
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.summary import with_verdicts
from guiderail.report.terms import arm_label
from guiderail.stats import verdicts
from guiderail.stats.design import Design
from guiderail.stats.terms import Answers, Comparison, Metric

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
        roles={"unguided": "unguided", "scrambled": "scrambled"},
        budgets={"": "500 steps"},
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
    tables = with_verdicts(spec, tables, {("model", "t"): Answers(alike)})
    return spec, tables | {"guidance": pd.DataFrame([guidance])}, Path("no results")


def said(spec, tables, results):
    """The printed sentence, and all that the report adds to it."""
    caveats = [
        text
        for verdict in verdicts_of(spec, tables)
        for text in findings.caveats(spec, verdict, results, verdict.outcomes[0])
    ]
    notes = printed.notes(spec, tables, results)
    return printed.blocks(spec, tables)[0].sentence, " ".join(dict.fromkeys([*notes, *caveats]))


TEN = "At 500 steps and 10 seeds, "
UNDECIDED = TEN + "there is too little evidence to tell whether the model helped."
MATCHED = (
    TEN + "the model beat unguided, but is not shown to beat its own answers in a random order "
    "(the scrambled arm)."
)


@pytest.mark.parametrize(
    ("wins", "answer", "detail"),
    [
        ((0, 10, 0), TEN + "the model helped.", "5 calls, 100 tokens and $0.00040"),
        ((0, 10, 9), MATCHED, "too few to find any gain"),
        ((0, 2, 0), UNDECIDED, "a gain of 0.5 or more"),
        (
            (0, 10),
            TEN + "the answers of the model helped, but luck is not ruled out.",
            "no scrambled control",
        ),
        (
            (0, 10, 2),
            TEN + "the answers of the model helped, but about 1 random order in 7 does as well.",
            "Agreement with a scripted rule can",
        ),
        ((10, 0, 0), TEN + "the model did worse than unguided.", ""),
        ({"alike": True, "unguided": 0, "model": 10, "scrambled": 0}, MATCHED, "same everywhere"),
        (
            {"seeds": 6, "unguided": 6, "model": 0, "scrambled": 0},
            "At 500 steps and 6 seeds (a first look), the model did worse than unguided.",
            "With fewer than 10 seeds this is a first look",
        ),
        ((2, 7, 2), UNDECIDED, "about 14 seeds an arm would decide it."),
        ((2, 5, 5), UNDECIDED, "even 1,000 seeds would not show"),
        (
            {"margin": 0.4, "unguided": 0, "model": 0, "scrambled": 0},
            TEN + "the model gave no gain above the margin.",
            "The margin is 0.4",
        ),
        ((3,), "No verdict on a model. That needs a model arm and its controls.", ""),
    ],
)
def test_each_outcome_is_one_sentence_with_its_budget(wins, answer, detail):
    wins = wins if isinstance(wins, dict) else dict(zip(GUIDES, wins, strict=False))
    sentence, details = said(*study(**wins))
    assert sentence == answer
    assert detail in details


def test_the_printed_table_has_each_mean_and_the_gap_to_it():
    ((_, table),) = printed.blocks(*study(unguided=0, model=10, scrambled=9)[:2])
    assert display.left_aligned(table).splitlines() == [
        "Arm        Win rate  Model's gap (95% interval)  Model is",
        "Model      1",
        "Unguided   0         +1 (0.608 to 1)             better",
        "Scrambled  0.9       +0.1 (-0.189 to 0.404)      unclear",
    ]


@pytest.mark.parametrize(("share", "shown"), [(0.994, "99%"), (0.996, "over 99%"), (1, "100%")])
def test_only_faultless_advice_is_called_all_right(share, shown):
    spec, tables, _ = study(unguided=1, model=2)
    tables["guidance"] = tables["guidance"].assign(fidelity=share)
    (sentence,) = findings.fidelity(*verdicts_of(spec, tables))
    assert sentence.startswith(f"Model: {shown} of its advice is right.")


def test_gaps_on_several_tasks_are_counted_by_their_verdicts():
    gaps = [SimpleNamespace(verdict=one) for one in ("unclear", "better", "no_gain", "unclear")]
    assert findings.gap_in_words(gaps) == "better on 1, no gain on 1, unclear on 2"


def test_remarks_follow_the_numbers():
    assert "Every arm reaches the top" in next(findings.remarks(*study(unguided=10, model=10)))
    (short,) = findings.remarks(*study(unguided=9, model=10))
    assert short == "Short of the top win rate of 1: Unguided."


def outcome_of(scores, **metric):
    """For a model arm and both its controls, from each seed's score."""
    spec, tables, results = study(**dict.fromkeys(GUIDES, 0), seeds=len(scores["model"]))
    measured = [Metric(name="win_rate", meaning="the score", primary=True, **metric)]
    spec = SummarySpec(**spec.model_dump() | {"metrics": measured})
    episodes = tables["episodes"].assign(win_rate=[x for arm in GUIDES for x in scores[arm]])
    given = {"episodes": episodes, "diagnosis": episodes[:0]}
    tables = with_verdicts(spec, given, {}) | {"guidance": tables["guidance"]}
    return *said(spec, tables, results), tables


def test_no_gain_is_said_to_be_findable_that_the_metric_has_no_room_for():
    scores = {"unguided": [2, 12, 22], "model": [3, 14, 24], "scrambled": [1, 13, 21]}
    assert "could have found a gain of 3" in outcome_of(scores)[1]
    _, details, tables = outcome_of(scores, bounds=(0, 25))
    assert details.count("too few to find any gain") == 2
    assert (tables["summary"]["low"].min(), tables["summary"]["high"].max()) == (0, 25)


def test_a_gain_that_is_withheld_says_why():
    scores = {"unguided": [0] * 10, "model": [4, 6] * 5, "scrambled": [0] * 9 + [100]}
    sentence, details, tables = outcome_of(scores)
    assert sentence == UNDECIDED
    assert "The gain over unguided is small beside the best score" in details
    assert list(display.verdicts_view(tables["verdicts"])["verdict"]) == [
        "unclear, as a success may be rare",
        "unclear",
    ]


def test_an_arm_that_lacks_only_a_control_is_not_told_to_add_seeds():
    assert "would" not in said(*study(unguided=0, model=10))[1]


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
