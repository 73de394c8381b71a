"""The simulators pass the checks of PettingZoo and Gymnasium, and other tools can use them."""

from functools import partial

import gymnasium
import numpy as np
import pettingzoo.test
import pytest
from gymnasium.utils.env_checker import check_env

from guiderail import GuiderailError, envs
from guiderail.envs.manipulation.backends.installed import missing
from guiderail.envs.manipulation.tasks import TASKS
from support.project import lacking

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # advice on Dict and Box spaces

wildfire = partial(envs.make, "wildfire", num_maps=2)
excavation = partial(envs.make, "excavation", num_maps=2)


@pytest.mark.parametrize("name", ["say_select", "hanabi"])
def test_pettingzoo_accepts_the_card_games(name):
    pettingzoo.test.api_test(envs.make(name), num_cycles=200)
    pettingzoo.test.seed_test(partial(envs.make, name), num_cycles=50)
    pettingzoo.test.render_test(partial(envs.make, name))


def test_pettingzoo_accepts_wildfire():
    pettingzoo.test.parallel_api_test(wildfire(), num_cycles=1000)
    pettingzoo.test.parallel_seed_test(wildfire, num_cycles=50)
    pettingzoo.test.api_test(pettingzoo.utils.parallel_to_aec(wildfire()), num_cycles=300)


def test_a_plane_that_crashes_leaves_and_the_others_fly_on():
    env = wildfire(render_mode="rgb_array")
    env.reset(seed=0)
    first, crashes = env.render(), []
    while env.agents:
        _, rewards, terminated, _, _ = env.step(dict.fromkeys(env.agents, (0, 0)))
        crashes += [(round(rewards[a]), len(rewards)) for a in rewards if terminated[a]]
    assert crashes == [(-100, 3), (-100, 2), (-100, 1)]
    assert (first != env.render()).any()
    with pytest.raises(GuiderailError, match="no episode is under way"):
        env.step({})


def test_both_players_of_hanabi_are_paid_the_score():
    env, totals, scores = envs.make("hanabi", render_mode="ansi"), np.zeros(2), []
    env.reset(seed=1)
    for agent in env.agent_iter():
        seen, reward, over, *_ = env.last()
        totals[env.possible_agents.index(agent)] += reward
        scores.append(int(env.render().split()[1].strip(",")))
        game = env._stepper.state.game  # it cheats, to score
        colours, ranks = np.divmod(np.asarray(game.hands.cards[0]), 5)
        playable = (np.asarray(game.stacks)[colours] == ranks) & (seen["action_mask"][5:10] > 0)
        safe = np.flatnonzero(seen["action_mask"] * (np.arange(20) // 5 != 1))
        env.step(None if over else 5 + playable.argmax() if playable.any() else safe[0])
    assert totals.tolist() == [scores[-1]] * 2
    assert scores[-1] > 10


def test_a_wrong_action_is_named():
    env = envs.make("hanabi")
    with pytest.raises(GuiderailError, match="call `reset`"):
        env.step(0)
    env.reset(seed=0)
    for action in (20, -1, 1.5, None, [1]):
        with pytest.raises(GuiderailError, match=r"is not in Discrete\(20\)"):
            env.step(action)
    env.step(0)
    assert env.infos["player_0"] == {"illegal_action": True}
    assert all(env.terminations.values())
    env = wildfire()
    env.reset()
    with pytest.raises(GuiderailError, match="plane_1 was given no action"):
        env.step({"plane_0": [0, 0]})
    with pytest.raises(GuiderailError, match="is not in Box"):
        env.step(dict.fromkeys(env.agents, (np.nan, 0)))
    with pytest.raises(GuiderailError, match="should be one of: rgb_array"):
        wildfire(render_mode="ansi")


def test_gymnasium_accepts_excavation_and_its_mask_is_true():
    check_env(excavation(render_mode="rgb_array").unwrapped)
    env = gymnasium.make("guiderail.envs.gym:guiderail/Excavation-v0", num_maps=2)
    (before, info), masked = env.reset(seed=0), 0
    for action in np.random.default_rng(0).integers(7, size=200):
        allowed = info["action_mask"][action]
        assert env.unwrapped.action_masks()[action] == allowed
        after, _, _, _, info = env.step(action)
        assert (after["agent"] != before["agent"]).any() == allowed
        before, masked = after, masked + (not allowed)
    assert masked


@pytest.mark.parametrize(
    "task", [pytest.param(task, marks=[pytest.mark.slow] * (task != "pick_cube")) for task in TASKS]
)
def test_gymnasium_accepts_manipulation(task):
    if lack := missing("maniskill"):
        lacking(lack)
    with envs.make("manipulation", task=task) as env:
        check_env(env.unwrapped, skip_render_check=True)
        assert (env.reset(seed=0)[1]["backend"] == "sapien_stand_in") == TASKS[task].from_rlbench
        ends = [env.step(np.zeros(7))[2:4] for _ in range(TASKS[task].horizon)]
    assert ends == [(False, False)] * (len(ends) - 1) + [(False, True)]


def test_stable_baselines_trains_on_excavation_as_it_comes():
    from stable_baselines3 import PPO

    agent = PPO("MultiInputPolicy", excavation(max_steps=20), n_steps=64, n_epochs=1, seed=0)
    before = agent.policy.action_net.weight.clone()
    agent.learn(128)
    assert [episode["l"] for episode in agent.ep_info_buffer] == [20] * 6
    assert (agent.policy.action_net.weight != before).any()
