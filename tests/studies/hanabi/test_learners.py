from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from guiderail.pipeline.config import load_experiment
from guiderail.pipeline.planner import study_stages
from guiderail.rl import loop
from guiderail.studies.hanabi import games, instruct_q, learning, matches
from guiderail.studies.hanabi.agents import Agent
from guiderail.studies.hanabi.guides import exact_rule
from guiderail.studies.hanabi.partner import Partner
from guiderail.studies.hanabi.settings import Network
from guiderail.studies.hanabi.variants import VARIANTS
from support.project import ROOT

FULL, SMALL = VARIANTS["full"], VARIANTS["small"]
RECURRENT = Network(observation="obl", width=16, layers=1, memory_layers=2)


@pytest.fixture
def train(tmp_path, monkeypatch):
    """An arm of a shipped experiment, from random weights, with changes to its learner."""
    monkeypatch.chdir(ROOT)

    def run(experiment, arm, folder="run", tests=1, **changes):
        settings = study_stages(load_experiment(experiment), "hanabi")[
            f"hanabi/train/{arm}"
        ].settings
        learner = settings.learner.model_copy(update=changes)
        settings = settings.model_copy(update={"learner": learner, "tests": tests, "test_games": 8})
        place = SimpleNamespace(seed=0, checkpoints=tmp_path / folder, events=tmp_path / "events")
        return learning.learn(
            place, settings, None, exact_rule(VARIANTS[settings.variant], "colour")
        )

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm", "fewer"),
    [
        ("scripted_colour", {"minibatches": 2, "epochs": 1}),
        ("q_scripted_colour", {"updates": 2, "batch": 4, "burn_in": 4}),
    ],
)
def test_the_papers_settings_run_for_a_few_updates(train, monkeypatch, arm, fewer):
    monkeypatch.setattr(matches, "BLOCK", 4)
    agent, history = train("paper", f"{arm}.seed0", rounds=2, games=4, **fewer)
    first = Agent.new(FULL, agent.network, jax.random.split(jax.random.key(0), 3)[0])
    assert agent.params["params"]["memory_1"]["hi"]["kernel"].shape == (512, 512)
    assert [row["step"] for row in history] == [0, 4]
    for before, after in zip(*map(jax.tree.leaves, (first.params, agent.params)), strict=True):
        assert 0 < np.abs(after - before).max() < 1e-3
    assert agent.bonus.any() == arm.startswith("q_")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "rounds", "score"), [("smoke", 120, 5.5), ("hanabi_q", 200, 4.5)]
)
@pytest.mark.optimised
def test_a_short_run_learns_the_small_game_by_its_instruction(train, experiment, rounds, score):
    agent, _ = train(experiment, "scripted_colour", rounds=rounds, bomb_ramp=0.5)
    found = matches.match(SMALL, agent, agent, 500)
    habits = matches.habits(SMALL, found.games)
    assert found.scores.mean() > score
    assert habits["follow_colour"] > 0.6 > habits["follow_rank"]


@pytest.mark.slow
@pytest.mark.parametrize("experiment", ["smoke", "hanabi_q"])
def test_a_resumed_run_ends_with_the_same_weights(train, monkeypatch, experiment):
    whole, history = train(experiment, "scripted_colour", "whole", rounds=6, tests=2)
    host_loop = loop.train
    with monkeypatch.context() as patch:
        patch.setattr(loop, "MIN_SAVE_SECONDS", 0)
        patch.setattr(loop, "SAVE_SHARE", float("inf"))
        patch.setattr(
            loop, "train", lambda place, state, chunk, _: host_loop(place, state, chunk, 5)
        )
        train(experiment, "scripted_colour", rounds=6, tests=2)
    resumed, resumed_history = train(experiment, "scripted_colour", rounds=6, tests=2)
    assert resumed_history == history
    assert jax.tree.all(jax.tree.map(np.array_equal, whole.params, resumed.params))


def test_a_replayed_game_shows_each_player_what_it_saw_at_the_table():
    agent = Agent.new(SMALL, RECURRENT, jax.random.key(0))
    decks = games.deal(SMALL, jax.random.key(1), 16)
    played, last = games.play(SMALL, (agent, agent), decks, games.greedy, jax.random.key(2))
    for seat in (0, 1):
        lived = games.sequences(agent, played, jnp.full(16, seat), bomb_cost=1)
        choices = jnp.where(lived.legal, agent.think(agent.params, lived.seen)[0], -jnp.inf)
        assert np.array_equal(choices.argmax(axis=-1), lived.actions)
        assert np.array_equal(lived.live.sum(axis=1), last.moves)
        assert np.array_equal((lived.live & lived.ends).sum(axis=1), np.ones(16))


def test_instruct_q_chooses_with_the_prior_and_values_without_it():
    lived = SimpleNamespace(
        legal=jnp.array([[[True, True, False]] * 3]),
        prior_rows=jnp.zeros((1, 3), int),
        rewards=jnp.array([[1.0, 2.0, 4.0]]),
        ends=jnp.array([[False, False, True]]),
    )
    online, target = jnp.array([[[1.0, 0.9, 9.0]] * 3]), jnp.array([[[10.0, 20.0, 90.0]] * 3])

    def wanted(pull, steps):
        settings = SimpleNamespace(gamma=0.5, steps=steps)
        return instruct_q.targets(lived, online, target, jnp.array([[0, pull]]), settings).tolist()

    assert wanted(0.0, 1) == [[6, 7, 4]]
    assert wanted(0.2, 1) == [[11, 12, 4]]
    assert wanted(0.2, 2) == [[7, 4, 4]]


@pytest.mark.parametrize(("hint", "other"), [("colour", "rank"), ("rank", "colour")])
def test_the_scripted_partner_keeps_its_instruction(hint, other):
    partner = Partner.told(FULL, hint)
    found = matches.match(FULL, partner, partner, 500)
    habits = matches.habits(FULL, found.games)
    assert found.scores.mean() > 17
    assert habits[f"follow_{hint}"] == 1
    assert habits[f"{hint}_hints"] > 0.6
    assert sum(share for name, share in habits.items() if "knew" in name) == pytest.approx(1)
    counts = matches.action_counts(FULL, found.games)
    replies = counts.filter(like=hint[0].upper(), axis=0).sum()
    assert replies.filter(like="P").sum() == replies.sum()
    assert matches.match(FULL, partner, Partner.told(FULL, other), 500).scores.mean() < 10
