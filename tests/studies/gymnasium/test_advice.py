"""Calibration, late questions and `guiderail advice`, with a mock server."""

import json
import re
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from guiderail.llm.source import Source
from guiderail.pipeline.advice import advised
from guiderail.report.webpage.questions import questions_of
from guiderail.stats.terms import Fidelity
from support.providers import Say

GUIDANCE = [f"gymnasium/dataset/{name}" for name in ("environment", "descriptions")]
GUIDANCE += [f"gymnasium/guidance/{name}" for name in ("model", "scrambled")]


def cell(seen):
    return int(re.search(r"cell (\d)", seen.text)[1])


def likes_left(seen):
    right = 0.45 if cell(seen) == 1 else 0.05
    return Say("A", chances={"A": 0.99 - right, "B": right, "C": 0.01})


@pytest.mark.parametrize(("calibration", "in_cell_1"), [("auto", "left"), (0.5, "right")])
def test_the_prior_is_calibrated_before_it_is_scrambled_and_answers_stay_raw(
    here, configure, server, calibration, in_cell_1
):
    server.answer = likes_left
    configure(calibration=calibration)
    here.run_here(*GUIDANCE)
    folder = here / "results/mine/gymnasium/guidance"
    raw = json.loads((folder / "model/answers.json").read_text())["answers"]
    assert {np.argmax(scores) for scores in raw.values()} == {0}
    prior, scrambled = (
        pd.read_csv(folder / name / "prior.csv", index_col=0).filter(like="p(").round(6)
        for name in ("model", "scrambled/seed_0")
    )
    assert prior.filter(like="cell 1", axis=0).idxmax(axis=1).item() == f"p({in_cell_1})"
    assert {*map(tuple, scrambled.to_numpy())} <= {*map(tuple, prior.to_numpy())}


def test_an_answer_that_calibration_mended_is_not_marked_right(here, configure, server):
    server.answer = likes_left
    configure(calibration=0.5)
    here.run_here(*GUIDANCE[:3])
    folder = here / "results/mine/gymnasium/guidance/model"
    fidelity = Fidelity.model_validate_json((folder / "fidelity.json").read_text())
    assert fidelity.share > fidelity.measures["raw_fidelity"] == 0
    assert fidelity.covers.endswith("Its raw scores get 0%")
    arm = SimpleNamespace(name="model", guide="model", stages=["guidance"])
    asked = questions_of(SimpleNamespace(arms=[arm], label_of=str), {"guidance": folder})
    assert {one.mark for one in asked} == {"wrong"}
    assert any(one.answer.endswith("allowed: right") for one in asked)


def test_the_descriptions_that_a_rollout_meets_are_asked_about_together(here, configure, server):
    server.answer = lambda _: Say("right")
    configure(samples=1, max_episode_steps=30, describe="corridor:exact")
    here.run_here(*GUIDANCE[:3])
    with mock.patch.object(Source, "answer", autospec=True, side_effect=Source.answer) as answer:
        here.run_here("gymnasium/train/model")
    *sizes, marked = [len(call.args[1]) for call in answer.call_args_list if call.args[1]]
    assert len(sizes) <= 8 < sum(sizes)  # training has eight rollouts
    assert marked == sum(sizes)  # those are read once more, to mark them


def test_each_task_has_its_own_advice(here, configure, server):
    server.answer = lambda _: Say("right")
    configure(
        tasks={"near": {}, "far": {"samples": 200}},
        arms=dict.fromkeys(["scripted", "blind", "scrambled"]),
    )
    plan = here.plan()
    here.run_here(*(id for id, node in plan.nodes.items() if node.kind in ("dataset", "guidance")))
    assert [{case.task for case in one.cases} for one in advised(plan)] == [{"near"}, {"far"}]


@pytest.mark.slow
def test_advice_shows_two_prompts_side_by_side_and_trains_nothing(here, configure, server):
    server.answer = lambda seen: Say("left" if cell(seen) == 2 and "Hm" in seen.text else "right")
    here.write("other.txt", "Hm. {{ description }}")
    arms = dict.fromkeys(["scripted", "blind", "scrambled"])
    configure(arms=arms | {"other": {"guide": "model", "prompt": "other.txt"}})
    shown = here.run("guiderail", "advice", "mine")
    assert "differ in 1 of 6 situations" in shown
    assert re.search(r"cell 2.* right +right \(100%\) +\* left \(100%\)", shown)
    table = pd.read_csv(here / "results/mine/advice.csv").dropna(subset="situation")
    (wrong,) = table[table["differs"].astype(bool)].itertuples()
    assert (wrong.arm, wrong.prompts, wrong.choice) == ("other", "other.txt", "left")
    visits = table.query("arm == 'other'")["visits"].sum()
    assert wrong.fidelity == pytest.approx(1 - wrong.visits / visits)
    assert not (here / "results/mine/gymnasium/train").exists()

    here.write("other.txt", "Well? {{ description }}")
    assert "differ in 0 of 6 situations" in here.run("guiderail", "advice", "mine")
    ending = here.run("snakemake", "guidance", "--config", "experiment=mine").splitlines()[-2:]
    assert re.fullmatch(r"gymnasium/guidance/\w+: fidelity 1.00", ending[0])
    assert "`guiderail advice mine`" in ending[1]
