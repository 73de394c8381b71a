from dataclasses import replace
from types import SimpleNamespace

import jax
import numpy as np
import pytest

from guiderail.envs.hanabi import knowledge, rules
from guiderail.envs.hanabi.rules import MOVER, WAITER
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.pipeline.plan.config import load_experiment
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.partner import Partner
from guiderail.studies.hanabi.evaluation.search import belief_training, sparta, trials
from guiderail.studies.hanabi.evaluation.search.belief import Belief, load_belief, save_belief
from guiderail.studies.hanabi.evaluation.search.settings import BeliefNetwork, Sparta
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.settings import Network
from support.project import ROOT

SMALL = VARIANTS["small"]
RANK = Partner.told(SMALL, "rank")
QUICK = Sparta(rollouts=400, heat=100, margin=0.05, standard_errors=1, trust=0)

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(ROOT)
        settings = load_experiment("laptop").studies["hanabi"][1].belief
    folder = tmp_path_factory.mktemp("belief")
    place = SimpleNamespace(seed=0, checkpoints=folder, events=folder / "events")
    brief = {"iterations": 10, "network": BeliefNetwork(kind="evidence", width=32)}
    belief = belief_training.learn(place, SMALL, RANK, settings.model_copy(update=brief))
    save_belief(folder / "belief.safetensors", belief)
    return load_belief(folder / "belief.safetensors")


def test_a_belief_beats_counting_on_unseen_games_and_search_with_it_gains(learned):
    table = belief_training.tested(learned, RANK, 250)
    belief, counts = table[["belief", "counts"]].T @ table["cards"] / table["cards"].sum()
    assert belief < counts - 0.1

    def scores(me, deals=40):
        return np.array(
            [trials.play(SMALL, me(), RANK, deal, matches.CURVES) for deal in range(deals)]
        )

    alone = scores(lambda: trials.Greedy(SMALL, RANK))
    assert scores(lambda: sparta.Searcher(RANK, learned, QUICK)).mean() > alone.mean() + 0.3
    timid = QUICK.model_copy(update={"rollouts": 100, "margin": 10})
    assert (scores(lambda: sparta.Searcher(RANK, learned, timid), 6) == alone[:6]).all()


def lived(deck, actions, searcher):
    """Seat 0 searches."""
    state = rules.init(SMALL, np.array(deck))
    for turn, action in enumerate(actions):
        searcher.look(state, (MOVER, WAITER)[turn % 2])
        assert rules.legal(SMALL, state)[action]
        state, _ = trials._step(SMALL, state, action)
    searcher.look(state, MOVER)
    return state


def test_the_choice_does_not_depend_on_its_own_cards_or_the_order_of_the_deck(
    learned, monkeypatch, new_agent
):
    """This blueprint's memory reads the partner's cards, so the imagined partner's could leak."""
    network = Network(observation="obl", width=8, layers=0, memory_layers=1)
    agent = new_agent(SMALL, network)
    agent = replace(agent, bonus=agent.bonus.at[:, 2:4].set(-1))  # so it does not always bomb out
    rolled, roll_out = [], sparta._roll_out
    monkeypatch.setattr(sparta, "_roll_out", lambda *a: rolled.append(roll_out(*a)) or rolled[-1])
    rng, found = np.random.default_rng(0), set()
    for own in ([0, 5], [0, 9], [0, 6], [0, 7]):  # a red hint touches the first alone
        rest = np.repeat(np.arange(10), rules.copies(SMALL)).tolist()
        for card in (*own, 1, 8):
            rest.remove(card)
        searcher = sparta.Searcher(agent, learned, QUICK)
        lived([*own, 1, 8, *rng.permutation(rest)], [5, 4], searcher)
        rolled.clear()
        choices = [searcher.choose(jax.random.key(n)) for n in range(5)]
        seen = jax.tree.leaves([searcher._mind, rolled])
        found.add((*choices, *(np.asarray(leaf).tobytes() for leaf in seen)))
        assert np.std(rolled[0][0]) > 0
    assert len(found) == 1


@pytest.mark.parametrize("kind", ["evidence", "lstm"])
def test_an_imagined_game_that_is_possible_has_every_unseen_card_and_fits_the_hints(kind):
    network = BeliefNetwork(kind=kind, width=8)
    belief = jax.jit(Belief.new, static_argnums=(0, 1))(SMALL, network, jax.random.key(0))
    searcher = sparta.Searcher(RANK, belief, QUICK)
    deck = games.deal(SMALL, jax.random.key(2), 1)[0].tolist()
    state = lived(deck, [4 + deck[2] // 5, 6 + deck[1] % 5, 0, 0], searcher)
    imagine = jax.jit(jax.vmap(sparta.imagine, (None, None, 0)))
    worlds, possible = imagine(belief, searcher._mind, jax.random.split(jax.random.key(0), 200))
    assert 5 < possible.sum() < 200 if kind == "lstm" else possible.all()
    hands, decks = worlds.hands.cards[possible, MOVER], worlds.deck[possible, state.drawn :]
    true = np.sort([*state.hands.cards[MOVER], *deck[state.drawn :]])
    assert (np.sort(np.hstack([hands, decks])) == true).all()
    assert knowledge.allowed(SMALL, rules.hand(state, MOVER))[np.arange(2), hands].all()
    assert len(np.unique(decks, axis=0)) == len(decks)
