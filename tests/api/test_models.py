"""`get_model`, `ModelGuide`, `scrambled` and `compare`, with no project."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import guiderail
from guiderail import GuiderailError
from guiderail.guidance import alike, exchanged, fidelity_luck, top_choice_share
from guiderail.guidance.fidelity import constant_share
from guiderail.guidance.scrambling import blind
from guiderail.llm.config import DEFAULT_MODEL
from support.project import shipped

ACTIONS = ["left", "right", "wait"]
SITUATIONS = [f"the sign says {action}" for action in ACTIONS]


def guide_of(**keys):
    return guiderail.ModelGuide(guiderail.get_model(**keys), instruction="Obey.", actions=ACTIONS)


@pytest.mark.parametrize("store", ["store", None])
def test_an_answer_is_paid_for_once_even_from_threads(served, server, store):
    guide = guide_of(**served, store=store)
    with ThreadPoolExecutor(3) as pool:
        first, *others = pool.map(guide.scores, [SITUATIONS] * 3)
    assert first.argmax(axis=1).tolist() == [0, 1, 2]
    np.testing.assert_allclose(first.sum(axis=1), 1)
    again = guide_of(**served, store=store, offline=True).scores(iter(SITUATIONS))
    assert all((scores == first).all() for scores in (again, *others))
    assert len(server.seen) == 3
    assert [path.name for path in Path.cwd().iterdir()] == ["store"] * bool(store)
    assert guide.scores([]).shape == (0, 3)


def test_a_budget_is_needed_and_outlives_the_object(served, server):
    priced = served | {"price": {"input": 1e6, "output": 0}, "store": "store", "concurrency": 1}
    with pytest.raises(GuiderailError, match="budget_usd: is missing; 'openai/mock' costs money"):
        guiderail.get_model(**priced)
    for _ in range(2):
        with pytest.raises(GuiderailError, match=r"of its `budget_usd` of \$0.5; every answer is"):
            guide_of(**priced, budget_usd=0.5).scores(SITUATIONS)
    assert len(server.seen) == 1
    assert guiderail.get_model(**priced, budget_usd=1).spent_usd > 0.5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"name": "gpt4o"}, "did you mean 'gpt-4o'"),
        ({"name": "gpt-4o", "api_bse": "x"}, "get_model: model.api_bse: .* mean 'api_base'"),
        ({"name": "gpt-4o", "budget_usd": -1}, "get_model: budget_usd: should be greater than 0"),
        ({"name": "gpt-4o", "options": {"x": object()}}, "options: should be numbers, texts"),
        ({"relay": True}, "relay: is only for jobs under a scheduler"),
    ],
)
def test_a_wrong_key_is_named(keys, message):
    with pytest.raises(GuiderailError, match=message):
        guiderail.get_model(**keys)


def test_the_default_model_is_that_of_laptop():
    assert guiderail.get_model().config == shipped("laptop", "hanabi").model[0]
    assert guiderail.get_model().config.name == DEFAULT_MODEL


def test_a_guide_refuses_what_would_give_wrong_scores(served, tmp_path):
    model = guiderail.get_model(**served)
    (prompt := tmp_path / "prompt.txt").write_text("Which of {{ actions }}?")
    for wrong, message in [
        (lambda: guide_of(**served).scores("the sign"), "should be a list of texts"),
        (lambda: guide_of(**served).scores([3]), "should hold texts, but has 3"),
        (lambda: guiderail.ModelGuide(model, "Obey.", ["a", "a"]), "two or more distinct"),
        (lambda: guiderail.ModelGuide("gpt-4o", "Obey.", ACTIONS), r"get_model\('gpt-4o'\)"),
        (lambda: guiderail.ModelGuide(model, "Go.", ACTIONS, prompt).scores(SITUATIONS), "never"),
        (lambda: guiderail.scrambled(guide_of(**served), []), "should hold some situations"),
    ]:
        with pytest.raises(GuiderailError, match=message):
            wrong()


def test_scrambled_gives_the_same_answers_in_any_order(served, server):
    guide, orders = guide_of(**served), set()
    own = guide.scores(SITUATIONS)
    for seed in range(40):
        control = guiderail.scrambled(guide, SITUATIONS * 2, seed=seed)
        scores = control.scores(SITUATIONS)
        order = scores.argmax(axis=1)
        assert (scores == own[order]).all()
        assert sorted(order) == [0, 1, 2]
        assert (
            guiderail.scrambled(guide, SITUATIONS[::-1], seed).scores(SITUATIONS) == scores
        ).all()
        unseen = control.scores(["a new sign"] * 2)
        assert unseen.tolist() in [[row, row] for row in own.tolist()]
        orders.add(tuple(order))
    assert (len(orders), len(server.seen), control.actions) == (6, 3, tuple(ACTIONS))


def test_scrambling_ignores_visits_and_the_blind_answer_is_weighted_by_them(served):
    guide, visits = guide_of(**served), dict(zip(SITUATIONS, (6, 3, 1), strict=True))
    twins = (guiderail.scrambled(guide, visits, seed) for seed in range(1000))
    givers = np.array([twin.scores([*SITUATIONS, "new"]).argmax(axis=1) for twin in twins])
    shares = [np.bincount(column, minlength=3) / 1000 for column in givers.T]
    assert np.array(shares) == pytest.approx(1 / 3, abs=0.05)
    mean = np.array([0.6, 0.3, 0.1]) @ guide.scores(SITUATIONS)
    assert blind(guide, visits).scores([*SITUATIONS, "new"]) == pytest.approx(np.tile(mean, (4, 1)))


def test_the_measures_of_guidance():
    scores = [[0.5, 0.5, 0], [0.2, 0.3, 0.5], [0.1, 0.8, 0.1]]
    assert top_choice_share(scores, [0, 1, 1]) == pytest.approx(1 / 3)
    assert top_choice_share(scores, [0, 1, 1], [[True, True, False]], [2, 1, 1]) == 0.5
    assert alike([[0.9, 0.1], [0.87, 0.13]])
    assert not alike(scores)
    assert len({tuple(exchanged("abcd", np.random.default_rng(n))) for n in range(299)}) == 24
    either = [[True, True, False], [False, True, False], [False, True, True]]
    assert (top_choice_share(scores, either), constant_share(either)) == (2 / 3, 1)


@pytest.mark.parametrize(
    ("answers", "right", "luck"),
    [
        ([0, 1, 2, 3, 4], [0, 1, 2, 3, 4], 1 / 120),
        ([0, 0, 1, 1], [0, 0, 1, 1], 1 / 6),
        ([0, 0, 0, 0], [0, 0, 0, 1], 1),
        ([0, 1] * 20, [0, 1] * 20, 1 / 2000),
    ],
)
def test_the_luck_of_a_fidelity_is_the_share_of_orders_that_reach_it(answers, right, luck):
    found = fidelity_luck(lambda order: np.mean(np.array(answers)[order] == right), len(answers))
    assert found == pytest.approx(luck)


TABLE = pd.DataFrame(
    [
        (arm, seed, gain + seed / 8)
        for arm, gain in (("unguided", 0), ("NA", 2))
        for seed in range(4)
    ],
    columns=["arm", "seed", "score"],
)


def test_compare_takes_a_frame_or_a_file(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    given = (TABLE, TABLE.set_index(["arm", "seed"]), str(tmp_path / "table.csv"))
    first, *others = (guiderail.compare(t, metric="score", baseline="unguided") for t in given)
    assert first[["arm", "difference", "verdict"]].to_numpy().tolist() == [["NA", 2, "better"]]
    assert all(first.equals(other) for other in others)
    lower = guiderail.compare(TABLE, metric="score", baseline="unguided", lower_is_better=True)
    assert lower["verdict"].tolist() == ["worse"]


def test_compare_speaks_of_arguments_and_rows():
    both = pd.concat([TABLE.assign(env="a"), TABLE.assign(env="b", score=-TABLE["score"])])
    with pytest.raises(GuiderailError, match=r"the table: the column 'env' .* `task='env'`"):
        guiderail.compare(both, metric="score", baseline="unguided")
    verdicts = guiderail.compare(both, metric="score", baseline="unguided", task="env")
    assert verdicts["verdict"].tolist() == ["better", "worse"]
    holed = TABLE.assign(score=TABLE["score"].mask(TABLE.index == 5))
    with pytest.raises(GuiderailError, match="the table, row 5: 'score' is empty"):
        guiderail.compare(holed, metric="score", baseline="unguided")
