"""A formula over vectors and the action, as a potential or as a reward of its own."""

import numpy as np
import pytest

from guiderail.envs import Task
from guiderail.experiment import PPO, OwnTrainer, run_arm
from support import hall
from support.scripted import hall_task, scripted_arm

FORMULA = "ahead = state[0] + 10 * state[1]\nreward = ahead - 3 * (action == 0)  # no going back"


def features(seen):
    return {"state": seen}


def payments(reward):
    """The true reward and what is paid, at each step of the shortest way out."""
    paid = []

    def trainer(env, seed, steps):
        (seen, _), over = env.reset(), False
        while not over:
            action = int(seen[1])
            seen, given, over, _, info = env.step(action)
            value = seen[0] + 10 * seen[1] - 3 * (action == 0)
            paid.append((value, info["true_reward"], given))
        return lambda seen: 0

    arm = scripted_arm("formula", formula=FORMULA, reward=reward)
    run_arm(hall_task(features=features), arm, OwnTrainer(100, trainer))
    return np.array(paid).T


def test_it_replaces_the_reward_or_is_added_to_it():
    (values, true, alone), (_, _, added) = payments("replace"), payments("add")
    assert true.tolist() == [0] * (len(true) - 1) + [1]
    assert alone[-1] > 0
    np.testing.assert_allclose(alone, values * alone[-1] / values[-1])
    np.testing.assert_allclose(added, alone + true, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize("environment", ["CartPole-v1", "gymnax:CartPole-v1"])
def test_the_learner_follows_a_replaced_reward_and_is_tested_on_the_true_one(environment, caplog):
    task = Task(environment=environment, features=features, samples=1000)
    arm = scripted_arm("formula", formula="float(action == 1) - 1 + 0 * state[0]", reward="replace")
    result = run_arm(task, arm, PPO.usual(4096))
    assert result.first_actions(greedy=True).all()
    assert 5 < result.test(5, greedy=True)["return"].mean() < 12
    assert "cannot be traced" not in caplog.text


def test_a_scrambled_formula_exchanges_only_features_of_one_length():
    def mixed(seen):
        return hall.features(seen) | {"one": seen, "other": seen[::-1]}

    arm = scripted_arm("formula", formula="one[0] + key")
    mechanism = arm.mechanism_on(hall_task(features=mixed))
    twins = [mechanism.scramble(mechanism.scripted(), seed)["names"] for seed in range(8)]
    assert {names["one"] for names in twins} == {"one", "other"}
    assert {names["key"] for names in twins} <= {"place", "key", "odd"}
