"""Options reach the user's code as they were given, or are refused."""

import json
from collections import OrderedDict, namedtuple
from enum import IntEnum
from pathlib import Path

import numpy as np
import pytest

from guiderail import GuiderailError
from guiderail.api.models import plain_keys
from guiderail.api.running import with_defaults
from guiderail.api.user_code import Code
from guiderail.guidance import Mechanism
from guiderail.io.yaml_file import Documents
from guiderail.pipeline.plan.config import merge
from guiderail.rl.evaluation import evaluate
from guiderail.studies.gymnasium.arm_settings import advice_of
from guiderail.studies.gymnasium.config import GymnasiumConfig
from support.given import always
from support.toys import Signs, toy

VALUES = [
    {25: 1.0, "25": 2.0, (0, 1): None, None: [True]},
    {"N": 1, "n": 2, "model": {"Name": ()}, "guide": 3},
    [(0, 25), {3}, frozenset("a"), range(1, 9, 2)],
    [np.float32(0.1), np.int64(3), np.bool_(True), float("inf"), Path("maps/a.txt")],
    [np.array([[1, 2]], np.uint8), np.array([np.nan, 0.5]), np.zeros((0, 3)), np.array(["ab"])],
]
KEYS = {"environment": "CartPole-v1", "instruction": "Go.", "describe": "math:exp"}
KEYS |= {"trainer": "math:exp", "mechanism": f"{__name__}:Own"}
KEYS |= {"model": {"name": "openai/mock"}, "actions": ["a", "b"]}


class Own(Mechanism):
    def guidance(self, *_):
        raise AssertionError("nothing trains")


def as_jobs_get_them(keys):
    """The environment's, the trainer's and the mechanism's, in the arm `model` of the last task."""
    documents, data = with_defaults(KEYS | keys, "test")
    *_, task = documents.validate(GymnasiumConfig, data).tasks_to_run.values()
    arm = task.arms_to_run["model"]
    env, trainer, mechanism = (
        settings.model_validate(json.loads(json.dumps(settings.model_dump(mode="json"))))
        for settings in (task.task, task.with_learner(arm).own_trainer, advice_of(task, arm).keys)
    )
    return env.options, trainer.options, mechanism.mechanism_options


def from_python(**keys):
    return as_jobs_get_them(plain_keys(Code().named_in(keys), "test"))


@pytest.mark.parametrize("value", VALUES)
def test_from_python_they_keep_their_types(value):
    given = {"x": value}
    expected = repr((given,) * 3)
    assert repr(from_python(options=given, trainer_options=given, mechanism_options=given)) == (
        expected
    )
    swept = {"x": [value]}  # a list under an arm's key holds the values to compare
    arms = {"model": {"trainer_options": given, "mechanism_options": swept}}
    assert repr(from_python(tasks={"a": {"options": given}}, arms=arms)) == expected


@pytest.mark.parametrize(
    "value",
    [
        IntEnum("Level", "EASY").EASY,
        namedtuple("Cell", "x")(1),
        OrderedDict(a=1),
        np.array([None]),
        {"activation": float},
        [object()],
    ],
)
def test_what_would_change_is_refused_with_the_cure(value):
    with pytest.raises(GuiderailError, match=r"trainer_options: `x` holds .*functools\.partial"):
        from_python(arms={"model": {"trainer_options": {"x": value}}})


def test_from_yaml_they_keep_their_keys_when_one_file_extends_another(tmp_path):
    def read(options):
        names = "options", "trainer_options", "mechanism_options"
        (tmp_path / "a.yaml").write_text("".join(f"{name}: {options}\n" for name in names))
        return Documents().read(tmp_path / "a.yaml")

    base = read("{prizes: {25: 1, 0.5: 2, '7': 3, true: 4}, N: 1, S: 1, s: 2, revision: 3}")
    over = read("{prizes: {25: 9}, n: 2, mode: }")
    prizes = {25: 9, 0.5: 2, "7": 3, True: 4}
    expected = {"prizes": prizes, "N": 1, "S": 1, "s": 2, "revision": 3, "n": 2, "mode": None}
    assert as_jobs_get_them(merge(base, over)) == (expected,) * 3
    with pytest.raises(GuiderailError, match="25 is none; put it under a name"):
        as_jobs_get_them(read("{25: 1}"))


def test_each_copy_of_an_environment_gets_options_of_its_own():
    task = toy(lambda lengths: Signs(length=lengths.pop()), options={"lengths": [1, 2]})
    with task.env.batch(2, "test", 0) as envs:
        assert evaluate(envs, always(0), episodes=2)["steps"].tolist() == [2, 2]
