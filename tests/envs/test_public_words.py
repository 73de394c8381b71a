"""The words, rules and features for Taxi, LunarLander, Pendulum, CartPole and Craftax-Classic."""

import gymnasium
import numpy as np
import pytest

from guiderail.envs import cart_pole, craftax_classic, lunar_lander, pendulum, taxi
from guiderail.guidance.formulas.expression import Expression


def played(id, module, seed):
    env, steps, over = gymnasium.make(id), [], False
    seen, _ = env.reset(seed=seed)
    while not over:
        action = np.ravel(module.rule(seen))[0]
        after, reward, *ends, _ = env.step(module.ACTIONS.index(action))
        steps.append((seen, reward))
        seen, over = after, any(ends)
    return steps


def formula_of(module, seen):
    features = {name: np.array([value]) for name, value in module.features(seen).items()}
    return Expression.parse(module.FORMULA, features).values(features)[0]


def test_the_taxis_roads_are_those_of_the_environment():
    env = gymnasium.make("Taxi-v4").unwrapped
    for state in range(500):
        roads = taxi.describe(state).partition(".")[0]
        mask = env.action_mask(state)[:4].astype(bool).tolist()
        assert [move.split()[1] in roads for move in taxi.ACTIONS[:4]] == mask


@pytest.mark.parametrize("seed", range(10))
def test_the_taxi_delivers_and_each_step_is_progress(seed):
    steps = played("Taxi-v4", taxi, seed)
    assert [reward for _, reward in steps] == [-1] * (len(steps) - 1) + [20]
    progress = [taxi.progress(seen) for seen, _ in steps]
    assert progress == sorted(set(progress)) == [formula_of(taxi, seen) for seen, _ in steps]


def test_the_lander_lands():
    episodes = [played("LunarLander-v3", lunar_lander, seed) for seed in range(10)]
    assert np.median([sum(reward for _, reward in steps) for steps in episodes]) > 200
    first, last = episodes[0][0][0], episodes[0][-1][0]
    assert "Legs on the ground: 0" in lunar_lander.describe(first)
    assert lunar_lander.progress(first) < lunar_lander.progress(last)
    assert lunar_lander.progress(last) == pytest.approx(formula_of(lunar_lander, last))


@pytest.mark.parametrize("seed", range(5))
def test_the_pendulum_swings_up_and_its_words_say_which_way_a_torque_turns_it(seed):
    env = gymnasium.make("Pendulum-v1")
    seen, _ = env.reset(seed=seed)
    for _ in range(200):
        seen, *_ = env.step(pendulum.ACTIONS[pendulum.rule(seen)])
    assert "almost upright" in pendulum.describe(seen)
    for _ in range(10):
        seen, *_ = env.step(pendulum.ACTIONS["turn clockwise"])
    assert "on the right. It is falling" in pendulum.describe(seen)
    assert pendulum.describe(seen).endswith("moves clockwise.")


def test_the_pole_is_balanced_from_what_a_policy_could_remember():
    env = cart_pole.without_velocities()
    seen, info = env.reset(seed=0)
    for _ in range(150):
        before, action = seen, cart_pole.ACTIONS.index(cart_pole.rule(seen, info))
        seen, _, fallen, _, info = env.step(action)
        assert (seen[1], seen[3], fallen) == (0, 0, False)
        assert info["swing"] == seen[2] - before[2]
    said = cart_pole.describe([0, 0, 0.2, 0], {"swing": -0.01})
    assert said == "The pole leans far to the right. It is swinging steadily to the left."


def scene(things, **has):
    """Grass, with things at some steps down and right of a healthy player who faces right."""
    names, cells = craftax_classic.THINGS, np.zeros((7, 9, 21))
    cells[..., names.index("grass")] = 1
    for (down, right), thing in things.items():
        cells[3 + down, 4 + right] = np.eye(21)[names.index(thing)]
    has = dict.fromkeys(["health", "food", "drink", "energy"], 9) | has
    amounts = [has.get(name.replace(" ", "_"), 0) / 10 for name in craftax_classic.AMOUNTS]
    return np.r_[cells.ravel(), amounts, 0, 1, 0, 0, 1, 0]


@pytest.mark.parametrize(
    ("seen", "words", "action"),
    [
        (scene({(0, 1): "tree"}), "In front of you: tree.", "interact"),
        (scene({(-2, 0): "tree"}), "For tree, go up.", "go up"),
        (scene({(0, -3): "water"}, drink=2), "You are thirsty.", "go left"),
        (scene({}, wood=3), "You have much wood.", "place table"),
        (scene({(1, 1): "table"}, wood=1), "You are by a table.", "make wood pickaxe"),
        (scene({(0, 1): "stone"}), "You have nothing.", None),
        (scene({(0, 1): "stone"}, wood_pickaxe=1), "a wood pickaxe", "interact"),
    ],
)
def test_craftax_in_words(seen, words, action):
    assert words in craftax_classic.describe(seen)
    assert craftax_classic.rule(seen) == action
    assert craftax_classic.progress(seen) == pytest.approx(formula_of(craftax_classic, seen))


@pytest.mark.slow
def test_craftax_names_things_and_actions_in_its_own_order():
    from craftax.craftax_classic.constants import Action, BlockType

    blocks = [block.name.lower().removeprefix("crafting_").replace("_", " ") for block in BlockType]
    assert list(craftax_classic.BLOCKS[2:]) == blocks[2:]
    actions = [action.name.lower().replace("_", " ") for action in Action]
    ours = [name.removeprefix("go ") for name in craftax_classic.ACTIONS]
    assert [{"noop": "wait", "do": "interact"}.get(name, name) for name in actions] == ours
