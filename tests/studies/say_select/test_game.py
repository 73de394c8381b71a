import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from guiderail.envs.say_select import rules
from guiderail.envs.say_select.convention import INTUITIVE, SITUATIONS
from guiderail.studies.say_select.learning import learner, qtable

play = jax.jit(learner.play)
UNUSED_POLICY = jnp.zeros(qtable.SPEAKER_ROWS + qtable.LISTENER_ROWS, jnp.int32)
rounds = st.lists(st.tuples(st.integers(1, 5), st.integers(0, 5)), min_size=5, max_size=5)


def played(layout, rounds):
    return np.asarray(play(UNUSED_POLICY, jnp.int32(layout), jnp.array(rounds).ravel()))


@given(st.sampled_from(rules.LAYOUTS.tolist()), rounds)
def test_rewards_follow_the_written_rules(layout, rounds):
    good = {ball for ball in range(1, 6) if layout >> (ball - 1) & 1}
    expected = []
    for _, pick in rounds:
        if pick == 0:
            break
        expected += [0, 1 if pick in good else -1]
        good.discard(pick)
    moves = played(layout, rounds)
    assert moves[:, -1].tolist() == expected + [0] * (10 - len(expected))
    length = min(10, len(expected) + 2)
    assert (moves[:length, :2] < qtable.ENTRIES).all()
    assert (moves[length:, :2] == qtable.ENTRIES).all()
    assert (moves[length - 1 :, 2:4] == qtable.END).all()


@given(st.sampled_from(rules.LAYOUTS.tolist()), rounds)
def test_the_listener_never_sees_the_balls(layout, rounds):
    one, other = played(layout, rounds), played(1, rounds)
    assert (one[1::2, 0] == other[1::2, 0]).all()  # its choices
    assert (one[0::2, 1] == other[0::2, 1]).all()  # its waits


def test_layouts_are_drawn_by_their_count_first():
    drawn = np.asarray(rules.draw_layouts(jax.random.key(0), 60_000))
    assert len(set(drawn)) == 25
    assert np.bincount(np.bitwise_count(drawn))[1:] / len(drawn) == pytest.approx(
        [1 / 3] * 3, abs=0.01
    )


def test_the_intuitive_listener_quits_only_on_a_repeat():
    policy = dict(zip(SITUATIONS, INTUITIVE, strict=True))
    assert (len(policy), policy[0, 3], policy[2, 3], policy[3, 3]) == (30, 3, 3, 0)


def test_the_prior_picks_the_action_but_adds_no_value():
    table = jnp.zeros(qtable.ENTRIES).at[qtable.LISTENER_START + jnp.array([1, 2])].set([0.5, 0.4])
    policy, values = qtable.greedy(table, jnp.zeros((30, 6)).at[0, 2].set(0.2))
    assert (policy[qtable.SPEAKER_ROWS], values[qtable.SPEAKER_ROWS]) == (2, pytest.approx(0.4))


def test_each_entry_has_an_adam_of_its_own():
    rng = np.random.default_rng(0)
    table = jnp.array(rng.normal(size=qtable.ENTRIES), jnp.float32)
    adam = learner.Adam(*jnp.zeros((2, qtable.ENTRIES)), *jnp.ones((2, qtable.ENTRIES)))
    plain, moments = np.array(table, float), {}
    for _ in range(4):
        games = [np.c_[rng.integers(1, 3, 5), rng.integers(0, 3, 5)] for _ in range(8)]
        batch = np.stack([played(3, game) for game in games])
        values = np.asarray(qtable.greedy(table, jnp.zeros((30, 6)))[1])
        deltas = {}
        for chosen, no_op, mover, waiter, reward in batch.reshape(-1, 5):
            if chosen < qtable.ENTRIES:
                delta = reward + values[mover] + values[waiter] - plain[chosen] - plain[no_op]
                for entry in (chosen, no_op):
                    deltas.setdefault(entry, []).append(delta)
        for entry, found in deltas.items():
            m, v, t = moments.get(entry, (0, 0, 0))
            g = np.mean(found)
            m, v, t = moments[entry] = 0.9 * m + 0.1 * g, 0.999 * v + 0.001 * g * g, t + 1
            plain[entry] += 0.02 * m / (1 - 0.9**t) / (np.sqrt(v / (1 - 0.999**t)) + 1e-5)
        table, adam = learner.update(table, adam, jnp.array(values), jnp.array(batch), 0.02)
    assert np.asarray(table) == pytest.approx(plain, abs=1e-4)
