"""Each finding, from tables that are made to show it. tests/api/test_verdicts.py has whole runs."""

import numpy as np
import pandas as pd
import pytest

from guiderail.report.diagnosis import Evidence, of_scripted_arms
from guiderail.report.specs import ArmSpec, SummarySpec
from guiderail.report.summary import with_verdicts
from guiderail.studies.gymnasium.stages import COMPARED, STUDY
from guiderail.study import Comparison

GUIDES = {"unguided": "none", "scripted": "scripted", "model": "model", "scrambled": "scrambled"}
PLACE = {"study": "gymnasium", "task": "t", "backend": "b", "condition": ""}


def findings(
    test,
    training=None,
    end=None,
    constant=0.0,
    model_alone=8.0,
    seeds=5,
    primary="return",
    greedy=None,
):
    """Random play returns 1, and the rule 9. The first three hold a level for each arm."""
    random = np.random.default_rng(0)

    def rows(level, **labels):
        noisy = level + random.normal(0, 0.1, seeds * 10)
        return pd.DataFrame(PLACE | labels | {"seed": np.arange(seeds).repeat(10), "return": noisy})

    def arms(levels, **labels):
        return pd.concat(
            [rows(x, arm=arm, **labels) for arm, x in zip(GUIDES, levels, strict=True)],
            ignore_index=True,
        )

    episodes = arms(test).assign(
        training_return=arms(training or test)["return"], success=0.0, solved=0.0
    )
    episodes["greedy_return"] = arms(greedy or test)["return"]
    guides = arms([0, 9, model_alone, 1], player="guide", fidelity=0.9, constant_fidelity=0.5)
    blind = rows(1, player="random"), rows(constant, player="constant", action="jump")
    metrics = [metric.model_copy(update={"primary": metric.name == primary}) for metric in COMPARED]
    pairs = ("scripted", "unguided"), ("model", "unguided"), ("model", "scrambled")
    comparisons = [
        Comparison(arm=arm, baseline=other, metric=m.name, primary=m.primary and arm == "model")
        for m in metrics
        for arm, other in pairs
    ]
    tables = {
        "episodes": episodes,
        "curves": arms(end or test, step=100),
        "yardsticks": pd.concat([guides.query("arm != 'unguided'"), *blind], ignore_index=True),
        "diagnosis": episodes[:0],
    }
    specs = [
        ArmSpec(name=a, guide=g, model="", revision="", server=False, stages=(), seeded={})
        for a, g in GUIDES.items()
    ]
    empty = {"comparisons": comparisons, "tables": (), "evaluations": (), "design": {"looks": [5]}}
    spec = SummarySpec(
        study="gymnasium", arms=specs, metrics=metrics, diagnose=STUDY.diagnose, **empty
    )
    table = with_verdicts(spec, tables, {})["diagnosis"]
    return dict(zip(table["finding"], table["text"], strict=True))


GOOD = [4, 9, 8, 3]


def test_a_sound_experiment_has_only_good_news():
    assert list(findings(GOOD)) == ["learned", "scripted_helps"]


@pytest.mark.parametrize(
    ("keys", "finding", "words"),
    [
        ({"test": [1, 1, 1, 1]}, "nothing_learned", "Raise `steps`"),
        ({"test": GOOD, "constant": 9}, "constant_suffices", "always choosing 'jump'"),
        (
            {"test": [4, 9, 2, 3], "end": GOOD},
            "test_contradicts_training",
            "model ends training at",
        ),
        (
            {"test": [6, 9, 5, 3], "training": GOOD},
            "test_contradicts_training",
            "worse in the test",
        ),
        ({"test": [9, 9, 9, 9], "training": GOOD}, "learned_sooner", "`primary: training_return`"),
        ({"test": [9, 9, 9, 9]}, "scripted_does_not_help", "Unguided already returns"),
        ({"test": [2, 2, 2, 2]}, "scripted_does_not_help", "other values of `lambda`"),
        ({"test": GOOD, "model_alone": 0}, "no_better_than_constant", "Playing alone"),
        ({"test": GOOD, "seeds": 2}, "few_seeds", "Raise `seeds`"),
        ({"test": GOOD, "primary": "success"}, "success_is_constant", "No test episode"),
    ],
)
def test_what_is_wrong_is_said_with_its_cure(keys, finding, words):
    assert words in findings(**keys)[finding]


def test_figures_are_of_the_return_that_is_judged_and_never_of_the_other_way_of_testing():
    found = findings([1, 1, 1, 1], greedy=[7, 1, 1, 1])
    assert "Set `greedy: auto`" in found["learned_the_other_way"]
    assert not found.keys() & {"learned", "nothing_learned"}
    assert "scripted, returns 9" in findings(GOOD, greedy=[20, 9, 8, 3])["learned"]


def test_a_gain_that_is_withheld_for_fear_of_rare_successes_is_explained():
    assert "too rare to see" in findings([2, 3, 2, 20])["scripted_does_not_help"]


def test_a_model_that_beats_unguided_is_not_told_that_advice_cannot_help():
    assert "scripted_does_not_help" not in findings([4, 4, 8, 3])


def test_where_only_some_scripted_arms_help_each_line_names_its_own():
    rows = [("scripted_a", "better"), ("scripted_b", "unclear")]
    shared = {"baseline": "unguided", "metric": "return", "primary": False, "seeds": 5}
    verdicts = pd.DataFrame(rows, columns=["arm", "verdict"]).assign(**PLACE, **shared)
    guides = {"unguided": "none", "scripted_a": "scripted", "scripted_b": "scripted"}
    evidence = Evidence({"verdicts": verdicts, "summary": verdicts}, guides, COMPARED[0])
    helps, idle = dict(of_scripted_arms(evidence)).values()
    assert helps.startswith("The scripted guide helps in scripted_a,")
    assert idle.startswith("The scripted guide is not shown to help in scripted_b,")
