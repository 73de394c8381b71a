from dataclasses import dataclass

import numpy as np
import pytest

import guiderail
from guiderail.guidance.guides import action_question
from support.project import ROOT


@dataclass
class Table:
    rows: dict
    actions = ("left", "right")

    def scores(self, descriptions):
        weights = np.array([self.rows[text] for text in descriptions], float)
        return weights / weights.sum(axis=1, keepdims=True)


def test_a_liking_for_one_action_is_taken_off_and_stays_frozen():
    guide = Table({"a": [50, 1], "b": [1.5, 1], "late": [2, 1]})
    calibrated = guiderail.calibrated(guide, ["a", "b", "a"])
    assert calibrated.scores(["a", "b", "late"]).argmax(axis=1).tolist() == [0, 1, 1]
    liking = np.sqrt(50 * 1.5) ** 0.5
    ((left, right),) = calibrated.scores(["late"])
    assert left / right == pytest.approx((2 / liking) ** 2)


@pytest.mark.parametrize("rows", [{"a": [9, 1]}, {"a": [9, 1], "b": [30, 1]}, {"a": [1, 0]}])
def test_an_action_that_is_best_everywhere_stays_best(rows):
    assert (guiderail.calibrated(Table(rows), rows).scores(rows)[:, 0] > 0.5).all()


def test_stated_and_unusable_answers_are_left_alone():
    guide = Table({"a": [1, 0], "b": [1, 0], "c": [0, 1], "unusable": [1, 1]})
    assert (
        guiderail.calibrated(guide, guide.rows).scores(guide.rows) == guide.scores(guide.rows)
    ).all()


@pytest.mark.parametrize(("descriptions", "strength"), [([], 0.5), (["a"], 2), ("a", 0.5)])
def test_bad_arguments_are_refused(descriptions, strength):
    with pytest.raises(guiderail.GuiderailError, match="should"):
        guiderail.calibrated(Table({"a": [2, 1]}), descriptions, strength)


def test_a_hosted_model_is_asked_in_the_words_that_its_paid_answers_have():
    asked = action_question(ROOT / "prompts/gymnasium/action.txt", "Go.", ("a", "b"), "Here.")
    assert (asked.text, asked.lead) == (
        "You control an agent, and choose its next action.\n\nInstruction: Go.\n"
        "The actions are: a, b.\n\nSituation: Here.\n"
        "Going by the instruction, which action do you take?",
        "I choose to",
    )
