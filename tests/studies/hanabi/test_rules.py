from functools import cache, partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from guiderail.envs.hanabi import observation, rules
from guiderail.envs.hanabi.rules import MOVER, NONE, WAITER
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.studies.hanabi.learning import games

FULL = VARIANTS["full"]


@pytest.mark.slow
@pytest.mark.reference
def test_hanabi_reference_games_replay_exactly(reference):
    for path in reference("hanabi/traces_*.npz"):
        gold = dict(np.load(path))
        (variant,) = (v for v in VARIANTS.values() if v.cards == gold["deck"].shape[1])
        first, lengths = gold["offsets"][:-1], np.diff(gold["offsets"])
        decks, hand = gold["deck"].astype(np.int32), variant.hand
        second = gold["start_player"] == 1  # ours deals to the starter first
        decks[second, : 2 * hand] = np.roll(decks[second, : 2 * hand], hand, axis=1)
        states = jax.vmap(partial(rules.init, variant))(decks)
        step, view = jax.jit(jax.vmap(partial(rules.step, variant))), viewer(variant)
        for move in range(lengths.max()):
            on = move < lengths
            rows = first + np.minimum(move, lengths - 1)
            seats = (gold["start_player"][:, None] + move + np.arange(2)) % 2  # mover, waiter
            ours = view(states)
            bits = np.unpackbits(gold["obs"][rows[:, None], seats], axis=-1)
            theirs = {
                **{
                    k: gold[k][rows]
                    for k in ("legal", "score", "hints", "lives", "deck_size", "stacks")
                },
                "hands": gold["hands"][rows[:, None], seats],
                "obs": bits[..., : observation.sizes(variant, "canonical")[0]],
                "done": gold["player"][rows] == -1,
            }
            for name, expected in theirs.items():
                assert np.array_equal(np.asarray(ours[name])[on], expected[on]), (path, move, name)
            states, rewards = step(states, gold["action"][rows].astype(np.int32))
            moved = on & ~theirs["done"]
            change = gold["score"][rows[moved] + 1] - gold["score"][rows[moved]]
            assert np.array_equal(np.asarray(rewards)[moved], change)


def viewer(variant):
    def view(state):
        return {
            "legal": rules.legal(variant, state),
            "score": rules.score(state),
            "deck_size": variant.cards - state.drawn,
            "hands": state.hands.cards,
            "obs": jnp.stack([observation.canonical(variant, state, p) for p in (MOVER, WAITER)]),
            **{name: getattr(state, name) for name in ("hints", "lives", "stacks", "done")},
        }

    return jax.jit(jax.vmap(view))


@cache
def compiled(variant):
    def everything(state, player):
        forms = ("canonical", "obl", "derived", "detailed")
        return [
            see(variant, f, state, player)
            for f in forms
            for see in (observation.private, observation.public)
        ]

    see = jax.jit(everything, static_argnums=1)
    return jax.jit(partial(rules.legal, variant)), jax.jit(partial(rules.step, variant)), see


@partial(jax.jit, static_argnums=0)
def dealt(variant, key):
    return rules.init(variant, rules.shuffled(variant, key))


@st.composite
def positions(draw, variant):
    """Some way into a game of legal moves, in which plays are rare enough for it to last."""
    random = np.random.default_rng(draw(st.integers(0, 999)))
    legal, step, _ = compiled(variant)
    state = dealt(variant, jax.random.key(random.integers(999)))
    last = None
    for _ in range(draw(st.integers(0, 90))):
        if not state.done:
            odds = np.array([0.08 if a.kind == "play" else 1 for a in variant.actions]) * np.array(
                legal(state)
            )
            last = int(random.choice(len(odds), p=odds / odds.sum()))
            state, _ = step(state, last)
    return jax.device_get(state), last


in_both_games = pytest.mark.parametrize(
    "variant", [FULL, pytest.param(VARIANTS["small"], marks=pytest.mark.slow)], ids=lambda v: v.name
)


@in_both_games
@settings(max_examples=30)
@given(data=st.data())
def test_cards_are_conserved_and_hints_are_true(variant, data):
    state, _ = data.draw(positions(variant))
    held = state.hands.cards != NONE
    cards = state.hands.cards[held]
    loose = np.bincount(
        np.append(cards, state.deck[state.drawn :]), minlength=variant.kinds_of_card
    )
    stacked = (np.arange(5) < state.stacks[:, None]).ravel()
    assert (loose + stacked + state.discards == rules.copies(variant)).all()
    assert (
        state.hands.colours[held] >> cards // 5 & state.hands.ranks[held] >> cards % 5 & 1
    ).all()
    assert 0 <= state.hints <= variant.hints
    assert state.done != compiled(variant)[0](state).any()


@in_both_games
@settings(max_examples=30)
@given(data=st.data(), player=st.sampled_from([MOVER, WAITER]), seed=st.integers(0, 999))
def test_no_observation_depends_on_ones_own_cards_or_the_deck(variant, data, player, seed):
    state, _ = data.draw(positions(variant))
    random, cards = np.random.default_rng(seed), state.hands.cards.copy()
    others = random.integers(variant.kinds_of_card, size=variant.hand)
    cards[player] = np.where(cards[player] == NONE, NONE, others)
    altered = state._replace(
        hands=state.hands._replace(cards=cards), deck=random.permutation(state.deck)
    )
    see = compiled(variant)[2]
    for one, other in zip(see(state, player), see(altered, player), strict=True):
        assert np.array_equal(one, other)


@in_both_games
@settings(max_examples=30)
@given(data=st.data())
def test_the_obl_form_is_the_canonical_one_weighted_by_public_counts(variant, data):
    state, _ = data.draw(positions(variant))
    canonical, _, obl, public, *_ = map(np.array, compiled(variant)[2](state, MOVER))
    kinds = variant.kinds_of_card
    slots = canonical[-2 * variant.hand * (kinds + variant.colours + 5) :].reshape(
        2 * variant.hand, -1
    )
    counts = rules.copies(variant) - state.discards - (np.arange(5) < state.stacks[:, None]).ravel()
    weights = slots[:, :kinds] * counts
    slots[:, :kinds] = weights / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    assert obl == pytest.approx(canonical)
    assert np.array_equal(public, obl[variant.hand * kinds :])


@in_both_games
@settings(max_examples=30)
@given(data=st.data())
def test_the_priors_row_is_the_last_move(variant, data):
    state, action = data.draw(positions(variant))
    last = variant.last_moves[int(rules.prior_row(variant, state))]
    if action is None:
        assert last.kind == "none"
        return
    move, cards = variant.actions[action], state.hands.cards[MOVER]
    values = {"colour": cards // 5, "rank": cards % 5}.get(move.kind, cards * 0 - 1)
    assert last == move._replace(
        touched=tuple(np.flatnonzero((values == move.value) & (cards != NONE)))
    )


def test_sizes():
    assert [observation.sizes(FULL, form) for form in ("obl", "derived")] == [
        (658, 533),
        (142, 533),
    ]
    assert observation.sizes(VARIANTS["small"], "canonical")[0] == 171


def test_derived_features_after_a_hint():
    # The starter holds R1 R1 R1 Y5 G2, and tells its partner (Y1 R2 G1 B3 B4) about the ones.
    deck = np.resize(np.int32([0, 0, 0, 9, 11, 5, 1, 10, 22, 23]), 50)
    _, step, see = compiled(FULL)
    state, _ = step(jax.jit(partial(rules.init, FULL))(deck), 15)
    own, partner, hints, table = np.split(np.array(see(state, MOVER)[4]), [50, 80, 130])
    own, partner, hints = own.reshape(10, 5), partner.reshape(6, 5), hints.reshape(5, 10)
    ones = [1, 0, 1, 0, 0]
    assert own[[0, 3, 5, 7]].tolist() == [ones] * 4  # playable, surely so, told, touched
    assert own[9].tolist() == [0, 0, 1, 0, 0]  # the newest of them
    assert own[2, 1] == pytest.approx(4 / 33)  # four unseen fives, of 33 unseen cards above 1
    assert partner[[0, 2]].tolist() == [[1, 1, 1, 0, 0], [0, 0, 0, 1, 0]]  # playable, critical
    assert hints[:, 0].tolist() == [1.5, 1, 1, 0, 0]  # red
    assert hints[:, 9].tolist() == [0.5, 0, 0, 1, 1]  # fives
    assert table == pytest.approx([7 / 8, 0, 0, 1, 0, 0.8, 0, 0, 0, 0, 0, 1])


def test_detailed_features_follow_the_derived_ones():
    # As above: the player to move sees R1 R1 R1 Y5 G2.
    deck = np.resize(np.int32([0, 0, 0, 9, 11, 5, 1, 10, 22, 23]), 50)
    _, step, see = compiled(FULL)
    state, _ = step(jax.jit(partial(rules.init, FULL))(deck), 15)
    derived, detailed = (np.array(see(state, MOVER)[at]) for at in (4, 6))
    assert detailed[: len(derived)].tolist() == derived.tolist()
    _, (soon, five, twice, rank) = np.split(detailed[len(derived) :][:35].reshape(7, 5), [3])
    assert [soon.tolist(), five.tolist()] == [[0, 0, 0, 0, 1], [0, 0, 0, 1, 0]]
    assert [twice.tolist(), rank.tolist()] == [[1, 1, 1, 0, 0], [0, 0, 0, 1, 0.25]]


def test_the_cap_on_moves_forfeits_the_reward_but_keeps_the_score():
    state = dealt(FULL, jax.random.key(0))._replace(
        moves=jnp.int32(79), stacks=jnp.array([3, 4, 0, 0, 0]), hints=jnp.int32(2)
    )
    after, reward = jax.jit(partial(games.training_step, FULL))(state, 0, 0.5)
    assert (after.done, reward, rules.score(after)) == (True, -3.5, 7)


def test_every_finished_game_restarts_with_a_deck_of_its_own():
    states = jax.vmap(partial(dealt, FULL))(jax.random.split(jax.random.key(0), 40))
    done = np.arange(40) % 4 > 0
    after = jax.jit(partial(games.restart, FULL))(
        jax.random.key(1), states._replace(done=done, moves=states.moves + 9)
    )
    assert np.array_equal(after.moves, np.where(done, 0, 9))
    assert np.array_equal((after.deck != states.deck).any(axis=1), done)
    assert len(np.unique(after.deck, axis=0)) == 40
    assert (np.sort(after.deck) == np.sort(states.deck)).all()
