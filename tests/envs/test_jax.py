"""One contract for every simulator that is written in JAX."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from guiderail import GuiderailError, envs
from guiderail.envs.hanabi import observation, rules
from guiderail.envs.hanabi.variants import VARIANTS

GAMES = 16
CASES = [
    ("say_select", {}, 12),
    ("hanabi", {}, 90),
    ("wildfire", {"num_maps": 2}, 400),
    ("excavation", {"num_maps": 2, "max_steps": 20}, 22),
    *(
        pytest.param(*case, marks=pytest.mark.slow)
        for case in [
            ("hanabi", {"observation": "derived"}, 90),
            ("hanabi", {"observation": "detailed"}, 90),
            ("hanabi", {"variant": "small", "observation": "obl"}, 40),
            ("wildfire", {"num_maps": 2, "camera": True, "planes": 2, "task": "find_fire"}, 400),
            ("excavation", {"num_maps": 1, "max_steps": 9, "level": "site_128"}, 11),
            ("excavation", {"max_steps": 9, "observation": "features", "rewards": "shaped"}, 11),
        ]
    ),
]


def random_action(env, state, key):
    """Planes keep a straight course, and so leave the island."""
    if env.simultaneous:
        return jax.random.normal(key, state.legal_action_mask.shape) * jnp.array([0.1, 1])
    return jax.random.categorical(key, jnp.where(state.legal_action_mask, 0, -1e9))


def at(tree, *index):
    return jax.tree.map(lambda leaf: np.asarray(leaf)[index], tree)


@pytest.mark.parametrize(("name", "options", "steps"), CASES)
def test_the_contract(name, options, steps):
    env = envs.make_jax(f"{name}-v0", **options)
    assert (env.id, env) == (f"{name}-v0", envs.make_jax(name, **options))
    players = jnp.arange(len(env.agents))

    def play(key):
        def step(state, key):
            after = env.step(state, action := random_action(env, state, key))
            seen = jax.vmap(env.observe, (None, 0))(state, players)
            return after, (state, action, seen, env.observe(state))

        return jax.lax.scan(step, env.init(key), jax.random.split(key, steps))[1]

    keys = jax.vmap(jax.random.key)(jnp.array([*range(GAMES - 1), 0]))
    states, actions, seen, own = played = jax.device_get(jax.jit(jax.vmap(play))(keys))
    np.testing.assert_equal(at(played, 0), at(played, -1))  # the key decides all
    assert any((leaf[0] != leaf[1]).any() for leaf in jax.tree.leaves(seen))

    over = states.terminated | states.truncated
    assert not over[:, 0].any()
    assert over[:, -2].all()
    assert not (states.terminated & states.truncated).any()
    assert states.rewards.shape == (GAMES, steps, len(players))
    assert not states.rewards[:, 0].any()
    assert states.rewards.any()
    assert not states.rewards[:, 1:][over[:, :-1]].any()
    assert states.legal_action_mask[~over].reshape((~over).sum(), -1).any(axis=1).all()
    np.testing.assert_equal(at(states.game, slice(None), -1), at(states.game, slice(None), -2))

    space, step = env.observation_space(), jax.jit(env.step)
    for time in range(0, steps - 1, -(-steps // 12)):
        state = at(states, 1, time)
        assert all(space.contains(at(seen, 1, time, player)) for player in range(len(players)))
        np.testing.assert_equal(at(own, 1, time), at(seen, 1, time, state.current_player))
        alone, batched = step(state, actions[1, time]), at(states, 1, time + 1)
        for one, other in zip(*map(jax.tree.leaves, (alone, batched)), strict=True):
            np.testing.assert_allclose(one, other, atol=1e-3)
    assert len(env.render(at(states, 0, 1)))


def test_hanabi_is_the_game_that_the_study_plays():
    env, variant = envs.make_jax("hanabi"), VARIANTS["full"]
    state = env.init(jax.random.key(0))
    game, _ = rules.step(variant, state.game, jnp.int32(5))
    after = env.step(state, 5)
    np.testing.assert_equal(*jax.device_get((after.game, game)))
    assert after.current_player == 1
    assert (env.observe(after, 0) == observation.canonical(variant, game, rules.WAITER)).all()


@pytest.mark.parametrize("action", [0, -1, 99])
def test_an_illegal_move_ends_a_card_game_and_never_pays(action):
    env = envs.make_jax("say_select")
    after = env.step(env.init(jax.random.key(0)), action)
    assert (after.terminated, after.rewards.tolist()) == (True, [-1, -1])
    env = envs.make_jax("hanabi")
    state = env.init(jax.random.key(0))  # with all its hints, so no card may be discarded
    state = state._replace(game=state.game._replace(stacks=jnp.ones(5, int)))
    after = jax.jit(env.step)(state, action)
    assert (after.terminated, after.rewards.tolist()) == (True, [-5, -5])


def test_the_listener_is_not_shown_the_balls():
    env = envs.make_jax("say_select")
    state = env.step(env.init(jax.random.key(0)), 3)
    assert env.observe(state, 0)[:5].any()
    assert np.flatnonzero(env.observe(state)).tolist() == [5 + 3, 11]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("hanaby", {}, "did you mean 'hanabi'"),
        ("hanabi-v7", {}, "this guiderail has hanabi-v0"),
        ("hanabi", {"varient": "small"}, "hanabi: varient: unknown key; did you mean 'variant'"),
        ("wildfire", {"level": 11}, "wildfire: level: .* less than or equal to 10"),
        ("excavation", {"level": "singel"}, "did you mean 'single'"),
        ("manipulation", {}, "not in JAX; use `make`"),
    ],
)
def test_a_wrong_name_or_option_is_explained(name, options, message):
    with pytest.raises(GuiderailError, match=message):
        envs.make_jax(name, **options)
