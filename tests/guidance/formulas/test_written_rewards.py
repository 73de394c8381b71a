"""Rewards as models write them have the values that Python gives them, or are refused."""

import inspect
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

from guiderail.errors import GuiderailError
from guiderail.guidance.formulas.expression import Expression
from support.written_rewards import REWARDS, WIDTHS

STEPS = 200
REFUSED = {"batch_normalised": "std is no function", "batch_helper": "one function at most"}


@pytest.fixture(scope="module")
def features():
    random = np.random.default_rng(0)
    drawn = {name: random.normal(size=(STEPS, width)).squeeze() for name, width in WIDTHS.items()}
    return drawn | {"grasped": (drawn["grasped"] > 0).astype(float)}


def by_python(reward, features):
    if reward.__name__.startswith("batch_"):
        names = inspect.signature(reward).parameters
        return reward(*(torch.tensor(features[name]) for name in names))[0].numpy()
    steps = [{name: column[at] for name, column in features.items()} for at in range(STEPS)]
    for step in steps:
        step["robot"] = SimpleNamespace(base=step["robot.base"])
        step["door"] = SimpleNamespace(hinge=step["door.hinge"])
    return np.array([reward(SimpleNamespace(**step), step["action"]) for step in steps])


@pytest.mark.parametrize("name", [name for name in REWARDS if name not in REFUSED])
def test_a_reward_has_the_value_that_python_gives_it(features, name):
    formula = Expression.parse(inspect.getsource(REWARDS[name]), WIDTHS)
    expected = by_python(REWARDS[name], features)
    assert np.ptp(expected) > 0
    np.testing.assert_allclose(formula.over(features), expected, rtol=1e-9, atol=1e-12)
    jitted = jax.jit(lambda given: formula.values(given, jnp))(features)
    np.testing.assert_allclose(jitted, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("name", REFUSED)
def test_the_others_are_refused_with_the_reason(features, name):
    with pytest.raises(GuiderailError, match=REFUSED[name]):
        Expression.parse(inspect.getsource(REWARDS[name]), WIDTHS).over(features)
