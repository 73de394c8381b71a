"""Vector environments as they come: Gymnasium's in each mode, EnvPool's and Craftax."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers.vector import NormalizeReward, RecordEpisodeStatistics

from guiderail import GuiderailError
from guiderail.envs import Task, minigrid
from guiderail.envs.adapters.contract import doubts
from guiderail.envs.adapters.random_play import random_play
from guiderail.experiment import PPO, Arm, OwnTrainer, run_arm
from guiderail.experiment.episodes import play_episodes
from guiderail.rl.rollout import play
from support.given import always, killed_and_resumed
from support.toys import Signs, toy

DOOR_KEY = "envpool:MiniGrid-DoorKey-5x5-v0"


class Counter(gymnasium.Env):
    """It shows its step, and pays 1 for each. Every other episode runs out of time at step 3."""

    observation_space, action_space = gymnasium.spaces.Discrete(9), gymnasium.spaces.Discrete(2)
    episodes = 0

    def reset(self, *, seed=None, options=None):
        self.time, self.episodes = 0, self.episodes + 1
        return 0, {"action_mask": np.array([1, 0], np.int8)}

    def step(self, action):
        self.time += 1
        limited = self.episodes % 2 == 0
        ends = self.time == 2 and not limited, self.time == 3
        return self.time, 1.0, *ends, {"is_success": ends[0]}


def vector_of(make, mode, wrapped=False, num_envs=3):
    vector = SyncVectorEnv([make] * num_envs, autoreset_mode=mode)
    return gymnasium.vector.VectorWrapper(vector) if wrapped else vector


KINDS = pytest.mark.parametrize(
    "kind",
    [{"mode": mode, "wrapped": wrapped} for mode in AutoresetMode for wrapped in (False, True)],
    ids=lambda kind: f"{kind['mode'].value}-{kind['wrapped']}",
)


@KINDS
def test_each_mode_gives_whole_episodes_with_their_own_first_and_last_observations(kind):
    task = toy(partial(vector_of, Counter, **kind))
    with task.env.batch(3, "test", 0) as envs:
        steps = list(play(envs, always(0), episodes=6))
    for env in range(3):
        seen = [
            (one.step.obs[env], one.next_step.obs[env], one.next_step.truncated[env])
            for one in steps
            if one.step.active[env]
        ]
        assert seen == [(0, 1, False), (1, 2, False), (0, 1, False), (1, 2, False), (2, 3, True)]
    table = play_episodes(task, always(0), 6, seed=0, copies=3)
    assert table["return"].tolist() == [2, 2, 2, 3, 3, 3]
    assert table["success"].tolist() == [1, 1, 1, 0, 0, 0]
    assert table["masked_steps"].tolist() == [1] * 6


@KINDS
def test_a_run_in_a_vector_learns_and_resumes_to_the_same_bytes(kind, tmp_path):
    task = toy(partial(vector_of, partial(Signs, length=5), **kind))
    learner = PPO.usual(2048, {"width": 8, "layers": 1}, num_envs=8, num_steps=16, lr=0.01)
    assert doubts(task.env) == []
    result = killed_and_resumed(partial(run_arm, task, Arm(), learner), tmp_path)
    assert result.test(10, greedy=True)["return"].tolist() == [5] * 10


def test_a_vector_of_a_fixed_size_takes_the_same_steps_in_an_iteration():
    task = toy(lambda: gymnasium.make_vec("CartPole-v1", 4), samples=50)
    assert task.env.backend == "gymnasium_vector"
    assert run_arm(task, Arm(), PPO.usual(64, num_steps=4)).steps == 64
    with pytest.raises(GuiderailError, match=r"its 4 copies do not divide .* `num_envs`"):
        run_arm(task, Arm(), PPO.usual(6, num_envs=3, num_steps=2, minibatches=1))
    with pytest.raises(GuiderailError, match="`trainer`: it gets single environments"):
        run_arm(task, Arm(), OwnTrainer(10, lambda *_: int))


@pytest.mark.parametrize(
    ("wrapper", "keys", "message"),
    [
        (NormalizeReward, {}, "wrapped in NormalizeReward"),
        (RecordEpisodeStatistics, {"max_episode_steps": 5}, "cannot reset one of its copies"),
    ],
)
def test_what_a_vector_cannot_do_is_refused(wrapper, keys, message):
    with pytest.raises(GuiderailError, match=message):
        _ = toy(lambda: wrapper(gymnasium.make_vec("CartPole-v1", 2)), **keys).env


def test_envpool_resumes_to_the_same_bytes_under_a_takeover(tmp_path):
    words = {"actions": minigrid.ACTIONS, "describe": minigrid.describe, "rule": minigrid.rule}
    task, learner = toy(DOOR_KEY, **words), PPO.usual(1024, num_envs=8, num_steps=32)
    result = killed_and_resumed(
        partial(run_arm, task, Arm("scripted", "takeover"), learner), tmp_path
    )
    assert (task.env.backend, result.curve["taken_over"].min() > 0) == ("envpool", True)
    assert result.test(3).equals(result.test(3))


@pytest.mark.parametrize("id", [DOOR_KEY, "envpool:BabyAI-PickupLoc-v0"])
def test_minigrids_rule_solves_envpools_tasks(id):
    task = toy(id, actions=minigrid.ACTIONS, describe=minigrid.describe, rule=minigrid.rule)
    assert all(text.startswith("Your mission: ") for text in task.situations.descriptions)
    mechanism = (arm := Arm("scripted")).mechanism_on(task)
    guide = mechanism.alone(arm.advise(mechanism, 0), 0)
    assert (play_episodes(task, always(6), 40, seed=0, guidance=guide)["return"] > 0).mean() > 0.8


def test_envpools_babyai_knows_where_the_agent_began():
    """A step forward adds one cell along the heading, which the turns so far give."""
    moves = 0
    for one in random_play(toy("envpool:BabyAI-GoToLocal-v0", minigrid.ACTIONS).env, 500):
        for row in np.flatnonzero(one.step.active):
            *before, turns = one.step.info[row]["from_start"]
            assert one.step.time[row] or (*before, turns) == (0, 0, 0)
            if (moved := np.subtract(one.next_step.info[row]["from_start"][:2], before)).any():
                assert tuple(moved) == minigrid.HEADINGS[turns]
                moves += 1
    assert moves > 20


def test_envpool_takes_a_time_limit_and_names_a_mistyped_id():
    short = toy(DOOR_KEY, minigrid.ACTIONS, max_episode_steps=7)
    assert play_episodes(short, always(0), 3, seed=0)["cut_at"].tolist() == [7] * 3
    with pytest.raises(GuiderailError, match="did you mean 'CartPole-v1'"):
        _ = toy("envpool:CartPole-v9").env


@pytest.mark.slow
def test_craftax_trains_in_one_program_with_a_new_world_for_each_episode():
    task = Task(environment="craftax:Craftax-Classic-Symbolic-v1", max_episode_steps=4, samples=64)
    firsts = [t.step.inputs for t in random_play(task.env, 128) if t.step.first.all()]
    assert len(np.unique(np.concatenate(firsts), axis=0)) == 32
    result = run_arm(task, Arm(), PPO.usual(128, num_steps=8))
    assert (task.env.backend, len(result.curve), result.steps) == ("jax", 1, 128)


def test_a_view_that_envpool_would_write_past_is_refused():
    task = Task(environment="envpool:MiniGrid-Empty-5x5-v0", options={"agent_view_size": 3})
    with pytest.raises(GuiderailError, match="minigrid:MiniGrid-Empty-5x5-v0"):
        _ = task.env
