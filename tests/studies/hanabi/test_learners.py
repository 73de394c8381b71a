from functools import partial
from types import SimpleNamespace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import study_stages
from guiderail.rl import loop
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.partner import Partner
from guiderail.studies.hanabi.guidance.stage import exact_rule
from guiderail.studies.hanabi.learning import games, instruct_q
from guiderail.studies.hanabi.learning import training as learning
from guiderail.studies.hanabi.settings import Network
from support.project import ROOT, shipped

FULL, SMALL = VARIANTS["full"], VARIANTS["small"]
RECURRENT = Network(observation="obl", width=16, layers=1, memory_layers=2)


@pytest.fixture
def train(tmp_path, monkeypatch):
    """An arm of a shipped experiment, from random weights, with changes to its learner."""
    monkeypatch.chdir(ROOT)

    def run(experiment, arm, folder="run", tests=1, start=None, **changes):
        stages = study_stages(load_experiment(experiment), "hanabi")
        settings = stages[f"hanabi/train/{arm}"].settings
        learner = settings.learner.model_copy(update=changes)
        tested = {"learner": learner, "tests": tests, "test_games": 500}
        settings, variant = settings.model_copy(update=tested), VARIANTS[settings.variant]
        place = SimpleNamespace(seed=0, checkpoints=tmp_path / folder, events=tmp_path / "events")
        return learning.learn(place, settings, start, exact_rule(variant, "colour"))

    return run


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arm", "fewer"),
    [
        ("scripted_colour", {"minibatches": 2, "epochs": 1}),
        ("q_scripted_colour", {"updates": 2, "batch": 2, "burn_in": 2}),
    ],
)
def test_the_papers_settings_run_for_a_few_updates(train, monkeypatch, new_agent, arm, fewer):
    # The points of the curve would compile two more programs of this size.
    found = matches.Match(None, *np.zeros((3, 1)))
    monkeypatch.setattr(matches, "match", lambda *_: found)
    monkeypatch.setattr(matches, "habits", lambda *_: {"colour_hints": 0})
    first = new_agent(FULL, shipped("paper", "hanabi").network)
    agent, history = train("paper", f"{arm}.seed0", start=first, iterations=2, games=2, **fewer)
    assert agent.params["params"]["memory_1"]["hi"]["kernel"].shape == (512, 512)
    assert [row["step"] for row in history] == [0, 4]
    for before, after in zip(*map(jax.tree.leaves, (first.params, agent.params)), strict=True):
        assert 0 < np.abs(after - before).max() < 1e-3
    assert agent.bonus.any() == arm.startswith("q_")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("experiment", "iterations", "score"), [("smoke", 120, 5.5), ("hanabi_q", 200, 4.5)]
)
@pytest.mark.optimised
def test_a_short_run_resumes_exactly_and_learns_the_small_game_by_its_instruction(
    train, monkeypatch, experiment, iterations, score
):
    """One test, so that all its runs share one compiled program."""
    run = partial(train, experiment, "scripted_colour", iterations=iterations, bomb_ramp=0.5)

    def stopped_after(chunks, folder, host_loop=loop.train):
        with monkeypatch.context() as patch:
            patch.setattr(loop, "MIN_SAVE_SECONDS", 0)
            patch.setattr(loop, "SAVE_SHARE", float("inf"))
            patch.setattr(loop, "train", lambda *given: host_loop(*given[:3], chunks))
            return run(folder, tests=iterations // 3)

    whole, history = stopped_after(6, "whole")
    stopped_after(5, "resumed")
    resumed, resumed_history = stopped_after(6, "resumed")
    assert resumed_history == history
    assert jax.tree.all(jax.tree.map(np.array_equal, whole.params, resumed.params))

    agent, _ = run("whole")
    found = matches.match(SMALL, agent, agent, 500)
    habits = matches.habits(SMALL, found.games)
    assert found.scores.mean() > score
    assert habits["follow_colour"] > 0.6 > habits["follow_rank"]


@pytest.mark.slow
def test_a_replayed_game_shows_each_player_what_it_saw_at_the_table(new_agent):
    @jax.jit
    def play(agent, key):
        return games.play(SMALL, (agent, agent), games.deal(SMALL, key, 16), games.greedy, key)

    @jax.jit
    def relive(agent, played, seat):
        lived = games.sequences(agent, played, jnp.full(16, seat), bomb_cost=1)
        return lived, jnp.where(lived.legal, agent.unroll(agent.params, lived.obs)[0], -jnp.inf)

    agent = new_agent(SMALL, RECURRENT)
    played, last = play(agent, jax.random.key(1))
    for seat in (0, 1):
        lived, choices = jax.device_get(relive(agent, played, seat))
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


@pytest.mark.slow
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
