"""The recurrent policy, on the host and under `jit`."""

from functools import partial
from unittest import mock

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from guiderail.experiment import PPO, Arm, run_arm
from guiderail.guidance.mechanism import MECHANISMS
from guiderail.rl import learner
from guiderail.rl.policy.memory import sequences
from support import hall
from support.given import killed_and_resumed
from support.scripted import hall_task, scripted_arm
from support.toys import toy

WAIT = 4


def recurrent(steps, memory=True, **ppo):
    network = {"width": 16, "layers": 1, "memory": memory}
    return PPO.usual(steps, network, **{"num_envs": 8, "num_steps": 32, "lr": 0.01} | ppo)


class Recall(gymnasium.Env):
    """Only the first observation shows the sign, and only the last action must obey it."""

    observation_space, action_space = spaces.Box(-1, WAIT, (2,)), spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.sign, self.time = int(self.np_random.integers(2)), 0
        return np.float32([2 * self.sign - 1, 0]), {}

    def step(self, action):
        self.time += 1
        ends = self.time == WAIT
        return np.float32([0, self.time]), float(ends and action == self.sign), ends, False, {}


class PureRecall:
    default_params = None

    def observation_space(self, params):
        return Recall.observation_space

    def action_space(self, params):
        return Recall.action_space

    def reset(self, key, params):
        sign = jax.random.randint(key, (), 0, 2)
        return jnp.float32(jnp.array([2 * sign - 1, 0])), (sign, jnp.int32(0))

    def step(self, key, state, action, params):
        sign, time = state[0], state[1] + 1
        ends = time == WAIT
        obs = jnp.float32(jnp.array([0, time]))
        return obs, (sign, time), ends & (action == sign), ends, False, {}


@pytest.mark.parametrize("environment", [Recall, PureRecall])
def test_it_recalls_what_a_plain_policy_cannot_and_resumes_to_the_same_bytes(environment, tmp_path):
    train = partial(run_arm, toy(environment), Arm())
    trained = killed_and_resumed(partial(train, recurrent(4096)), tmp_path)
    assert trained.test(50, greedy=True)["return"].mean() == 1
    assert train(recurrent(4096, memory=False)).test(50, greedy=True)["return"].mean() < 0.7


def test_sequences_keep_each_rows_steps_in_order_and_use_each_once():
    (order,) = sequences(np.random.default_rng(0), steps=32, rows=3, epochs=1, minibatch=24)
    assert sorted(order) == list(range(96))
    assert set(np.diff(order.reshape(-1, 8)).ravel()) == {3}


@pytest.mark.parametrize("name", MECHANISMS)
def test_under_each_mechanism_the_update_sees_the_memory_that_acted(name):
    """Episodes end, and guides take over, in the middle of a sequence."""
    task, update, gaps = (
        hall_task(goals=hall.GOALS if name == "subgoals" else {}),
        learner.update,
        [],
    )

    def watched(network, settings, state, experience, order, weights):
        flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), experience.sample)
        sample = jax.tree.map(lambda leaf: leaf[order[0]], flat)
        unrolled, stored = (
            network.evaluate(state.params, one).value
            for one in (sample, sample._replace(follows=None))
        )
        gaps.append(abs(unrolled - stored).max() / np.ptp(stored))
        return update(network, settings, state, experience, order, weights)

    with mock.patch.object(learner, "update", watched):
        run_arm(task, scripted_arm(name), recurrent(256))
    assert gaps == [pytest.approx(0, abs=0.02)]
