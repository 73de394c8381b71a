from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from guiderail.rl import optimiser, ppo, schedule

SETTINGS = SimpleNamespace(
    epochs=300,
    minibatches=2,
    clip=0.2,
    value_weight=1,
    normalise=False,
    max_gradient_norm=5,
    adam_epsilon=1e-8,
)
LEGAL, PRIOR = jnp.array([True, True, False]), jnp.array([0.0, 2.0, 9.0])


def evaluate(params, actions):
    logits = jnp.broadcast_to(params["logits"], (len(actions), 3))
    return ppo.categorical(logits, params["value"] + 0 * actions, LEGAL, actions, PRIOR)


def learn(advantage, chosen=True, prior=0.0):
    params, actions = {"logits": jnp.zeros(3), "value": 0.0}, jnp.zeros(4, int)
    every = jnp.ones(4, bool)
    batch = ppo.Batch(
        actions,
        evaluate(params, actions).log_prob,
        advantage * every,
        3.0 * every,
        every,
        every & chosen,
    )
    learning = optimiser.init(params, SETTINGS)
    permutations = ppo.permutations(jax.random.key(0), len(actions), SETTINGS.epochs)
    params = ppo.update(
        learning, batch, evaluate, permutations, SETTINGS, ppo.Coefficients(0.01, 0, prior)
    )[0].params
    return float(jnp.exp(evaluate(params, actions).log_prob[0])), float(params["value"])


def test_the_clip_stops_a_policy_from_running_off():
    assert 0.6 <= learn(1.0)[0] < 0.7


def test_a_step_that_the_policy_did_not_choose_teaches_only_the_value():
    assert learn(1.0, chosen=False, prior=1.0) == pytest.approx((0.5, 3), abs=0.02)


def test_the_prior_counts_among_legal_actions_only():
    assert learn(0.0, prior=1.0)[0] == pytest.approx(1 / (1 + np.exp(2)), abs=0.01)


def test_advantages_stop_at_the_end_of_a_game():
    found = ppo.advantages(
        jnp.ones(3),
        jnp.array([1.0, 2, 4]),
        jnp.array(8.0),
        jnp.array([False, True, False]),
        0.5,
        0.5,
    )
    assert found.tolist() == [1 - 0.25, -1, 1]


def test_schedules():
    assert [schedule.stepped((3, 2, 1), share) for share in (0, 0.33, 0.34, 0.99)] == [3, 3, 2, 1]
    assert [schedule.ramp(0.25, length) for length in (0, 0.1, 0.5)] == [1, 1, 0.5]


def test_the_diagnostics_have_their_known_values():
    """With a rate of zero the policy stays at 1/2, so each ratio is what the old one makes it."""
    params, actions = {"logits": jnp.zeros(3), "value": 0.0}, jnp.zeros(6, int)
    ratios, counts = np.array([1, 1.1, 1.5, 0.5, 9, 9]), jnp.arange(6) < 5
    target, advantage = jnp.array([0.0, 2, 4, 6, 8, 99]), jnp.array([0.0, 1, 2, 3, 4, -99])
    batch = ppo.Batch(actions, jnp.log(0.5 / ratios), advantage, target, counts, jnp.arange(6) < 4)
    order, state = (
        ppo.permutations(np.random.default_rng(0), 6, 2),
        optimiser.init(params, SETTINGS),
    )
    _, diagnostics = ppo.update(state, batch, evaluate, order, SETTINGS, ppo.Coefficients(0, 0))
    assert ppo.logged(7, diagnostics) == pytest.approx(
        {
            "step": 7,
            "train/approx_kl": np.mean(ratios[:4] - 1 - np.log(ratios[:4])),
            "train/clip_fraction": 0.5,
            "train/explained_variance": 0.75,
        },
        rel=1e-4,
    )
