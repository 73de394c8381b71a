"""Which arms are made, and which of them a model must beat."""

import pytest

from guiderail.api.running import with_defaults
from guiderail.errors import GuiderailError
from guiderail.guidance import Mechanism
from guiderail.rl import Guidance
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.stages import comparisons

TASK = {
    "environment": "CartPole-v1",
    "instruction": "Balance.",
    "actions": ["left", "right"],
    "describe": "math:exp",
    "rule": "math:exp",
    "features": "math:exp",
    "formula": "x",
    "model": {"name": "openai/mock", "api_base": "http://127.0.0.1:1/v1"},
}
COUNT = f"{__name__}:Count"


class Count(Mechanism):
    def guidance(self, advice, strength, seed):
        return Guidance()


def config_of(**keys):
    documents, data = with_defaults(TASK | keys, "run")
    return documents.validate(GymnasiumConfig, data, (), from_python=True, own_keys=keys)


def controls(config):
    found = {}
    for one in (one for one in comparisons(config) if one.primary):
        found.setdefault(one.arm, []).append(one.baseline)
    return found


def test_a_blind_arm_is_made_only_where_the_mean_answer_guides():
    config = config_of(mechanism=["takeover", "formula"])
    assert controls(config) == {
        "model_takeover": ["unguided", "novelty", "blind_takeover", "scrambled_takeover"],
        "model_formula": ["unguided", "novelty", "scrambled_formula"],
    }
    assert config.references("model_formula") == ["scripted_formula"]


def test_a_swept_model_arm_has_the_scripted_arm_of_its_own_setting_as_its_reference():
    assert config_of(**{"lambda": [1, 2]}).references("model_lambda_2") == ["scripted_lambda_2"]


def test_removing_a_model_arm_removes_the_controls_that_are_made_from_it():
    assert list(config_of(arms={"model": None}).arms_to_run) == ["unguided", "novelty", "scripted"]
    named = {"model": None, "scrambled": {"of": "model"}}
    assert list(config_of(arms=named).arms_to_run) == ["unguided", "novelty", "scripted"]
    with pytest.raises(GuiderailError, match="did you mean 'model'"):
        config_of(arms={"scrambled": {"of": "modle"}})


def test_without_an_arm_called_model_each_model_arm_gets_the_usual_twins():
    arms = {"model": None, "model_a": {"guide": "model"}, "b": {"guide": "model"}}
    assert controls(config_of(arms=arms)) == {
        "model_a": ["unguided", "novelty", "blind_a", "scrambled_a"],
        "b": ["unguided", "novelty", "blind_b", "scrambled_b"],
    }


@pytest.mark.parametrize(
    "arm",
    [{"guide": "model"}, {"guide": "scripted"}, {"guide": "scripted", "mechanism": COUNT}],
    ids=["model", "rule", "no advice"],
)
def test_any_arm_can_be_marked_as_a_control(arm):
    config = config_of(arms={"rival": arm | {"control": True}})
    assert controls(config) == {"model": ["unguided", "novelty", "rival", "blind", "scrambled"]}
    assert config.references("model") == ["scripted"]


def test_model_arms_are_rivals_where_only_their_model_or_only_their_words_differ():
    other = TASK["model"] | {"name": "openai/other"}
    arms = {"big": {"model": other}, "terse": {"instruction": "Stay."}, "firm": {"lambda": 2}}
    config = config_of(arms={name: arm | {"guide": "model"} for name, arm in arms.items()})
    rivals = {(one.arm, one.baseline) for one in comparisons(config) if one.rival}
    assert rivals == {("big", "model"), ("terse", "model")}


@pytest.mark.parametrize(
    ("keys", "unused"),
    [
        ({"ppo": {"lr": 0.1}, "lambda_decay": 0, "greedy": True}, []),
        ({"trainer": "math:exp", "ppo": {"lr": 0.1}, "greedy": True}, ["ppo", "greedy"]),
        ({"formula": "x", "stuck": "math:exp"}, ["formula", "stuck"]),
        ({"mechanism": "takeover", "stuck": "math:exp"}, ["stuck"]),
        ({"mechanism": "takeover", "stuck": "math:exp", "when": "stuck"}, []),
        ({"mechanism": "formula", "formula": "x", "lambda_decay": 0}, ["lambda_decay"]),
    ],
)
def test_a_key_of_the_study_that_no_arm_uses_is_named(keys, unused):
    assert config_of(**keys).unused_keys == unused


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"arms": {"count": {"guide": "none", "mechanism": COUNT}}}, "scripted, control: true"),
        ({"arms": {"unguided": {"mechanism": ["prior", "formula"]}}}, "would not act"),
        ({"guidance_in": "info"}, "needs a `trainer`"),
        ({"scramble": "actions"}, "guiderail upgrade"),
    ],
)
def test_a_key_that_would_be_dropped_is_refused(keys, message):
    with pytest.raises(GuiderailError, match=message):
        config_of(**keys)
