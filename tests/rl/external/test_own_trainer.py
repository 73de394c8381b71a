"""Guidance under a user's own trainer, with the real Stable-Baselines3 and Gymnasium's vectors."""

import copy
from dataclasses import replace
from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.vector import AsyncVectorEnv, SyncVectorEnv
from gymnasium.wrappers import RecordEpisodeStatistics
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.monitor import Monitor, load_results
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecMonitor

import guiderail
from guiderail.errors import GuiderailError
from guiderail.experiment import Arm, OwnTrainer, run_arm
from support import hall
from support.scripted import hall_task, scripted_arm
from support.toys import toy

POLE = {"guide": "scripted", "instruction": "Balance.", "actions": ["left", "right"], "steps": 200}
POLE |= {"describe": lambda _: "a pole", "rule": lambda _: "left", "samples": 100}
SMALL = {"policy_kwargs": {"net_arch": [4]}, "seed": 0, "device": "cpu"}
forks = pytest.mark.filterwarnings("ignore:.*fork", "ignore:.*ERROR")


def pole():
    return gymnasium.make("CartPole-v1")


def guided_pole(env=None, **keys):
    return guiderail.GuidedEnv(env or pole(), **POLE | keys)


def weights_in(vector, steps):
    """The prior's, at each step of a vector of Stable-Baselines3's."""
    vector.reset()
    actions = np.zeros(vector.num_envs, int)
    return np.array([vector.step(actions)[3][0]["guidance_weight"] for _ in range(steps)])


def test_a_prior_fades_over_the_steps_of_all_copies_and_anew_in_the_next_training():
    vectors = [
        make_vec_env(pole, 4, wrapper_class=guiderail.GuidedEnv, wrapper_kwargs=POLE)
        for _ in range(2)
    ]
    for vector in vectors:
        assert weights_in(vector, 51)[[0, 24, 37, 50]] == pytest.approx([0.5, 0.5, 0.255, 0])


@forks
def test_a_prior_fades_in_processes_that_are_told_their_number():
    make = partial(guided_pole, num_envs=2)
    vector = SubprocVecEnv([make] * 2, start_method="fork")
    weights = weights_in(vector, 100)
    vector.close()
    assert weights[[49, 74, 99]] == pytest.approx([0.5, 0.25, 0])


@forks
@pytest.mark.parametrize("spawned", [False, True])
def test_a_copy_in_another_process_asks_for_that_number(spawned):
    first = guided_pole()
    make = (lambda: first.spawn(pole())) if spawned else guided_pole
    vector = AsyncVectorEnv([make] * 2, context="fork")
    with pytest.raises(GuiderailError, match="Give it `num_envs`"):
        vector.reset()
    vector.close(terminate=True)
    with pytest.raises(GuiderailError, match="give it `num_envs`"):
        copy.deepcopy(first)


def test_a_monitor_inside_logs_only_training(tmp_path):
    counted = RecordEpisodeStatistics(pole())
    monitor = Monitor(counted, str(tmp_path))
    env = guided_pole(gymnasium.Wrapper(monitor))
    assert (monitor.total_steps, counted.episode_count, len(load_results(tmp_path))) == (0, 0, 0)
    env.reset(seed=0)
    env.step(0)
    assert monitor.total_steps == counted.episode_lengths == 1


def test_the_monitor_that_stable_baselines3_adds_logs_true_returns():
    """In CartPole, an episode's return is its length."""
    agent = PPO("MlpPolicy", guided_pole(), n_steps=128, n_epochs=1, **SMALL).learn(128)
    assert (agent.rollout_buffer.rewards != 1).any()
    assert [e["r"] for e in agent.ep_info_buffer] == [e["l"] for e in agent.ep_info_buffer] != []


def test_every_kind_of_monitor_outside_logs_true_returns():
    first, random = guided_pole(), np.random.default_rng(0)

    def make():
        return first.spawn(pole())

    single = RecordEpisodeStatistics(make())
    singles = SyncVectorEnv([lambda: single, make])
    vector = gymnasium.wrappers.vector.RecordEpisodeStatistics(SyncVectorEnv([make] * 2))
    theirs, logged = VecMonitor(DummyVecEnv([make] * 2)), []
    for env in (singles, vector, theirs):
        env.reset()
    for actions in random.integers(2, size=(60, 2)):
        singles.step(actions), vector.step(actions)
        logged += [info["episode"] for info in theirs.step(actions)[3] if "episode" in info]
    assert [e["r"] for e in logged] == pytest.approx([e["l"] for e in logged], abs=1e-3) != []
    for monitor in (single, vector):
        assert list(monitor.return_queue) == pytest.approx(list(monitor.length_queue))
        assert monitor.return_queue


def test_a_monitor_round_a_trainers_environment_logs_true_returns(tmp_path):
    def trainer(env, seed, steps):
        weights_in(make_vec_env(env.spawn, 2, monitor_dir=str(tmp_path)), steps // 2)
        return lambda _: 0

    task = toy("CartPole-v1", describe=str, rule=lambda obs: "right" if obs[2] > 0 else "left")
    run_arm(task, scripted_arm("prior"), OwnTrainer(100, trainer))
    logged = load_results(tmp_path)
    assert logged["r"].tolist() == logged["l"].tolist() != []


@pytest.mark.parametrize("size", [100, 1000], ids=["overwritten", "kept"])
def test_guidance_fades_in_a_replay_buffer(size):
    first = guided_pole(steps=400)
    vector = make_vec_env(lambda: first.spawn(pole()), 2)
    agent = DQN("MlpPolicy", vector, buffer_size=size, learning_starts=1000, **SMALL)

    def guidance_after(steps):
        agent.learn(steps, reset_num_timesteps=False)
        return agent.replay_buffer.rewards[: agent.replay_buffer.size()] - 1

    early, later = guidance_after(200), guidance_after(96)
    assert abs(early).mean() > 1
    if size == 1000:
        assert later[:100] == pytest.approx(0.52 * early, rel=0.04, abs=1e-5)
    assert not guidance_after(112).round(5).any()


def steps_taken(steps, rollout, guided):
    """With the curve. They must be those that the halls really took in the last training."""
    counts = []

    def trainer(env, seed, steps):
        vector = make_vec_env(env.spawn, 2)
        PPO("MlpPolicy", vector, n_steps=rollout // 2, batch_size=16, n_epochs=1, **SMALL).learn(
            steps
        )
        counts.append(Counted.steps_of_all)
        return lambda _: 0

    task, arm = hall_task(Counted), scripted_arm("takeover") if guided else Arm()
    assert task.scales  # neither random play nor the guide's trial is training
    if guided:
        arm = replace(arm, advice=arm.advise(arm.mechanism_on(task), seed=0))
    counts.append(Counted.steps_of_all)
    result = run_arm(task, arm, OwnTrainer(steps, trainer))
    assert result.steps == counts[-1] - counts[-2]
    return result.steps, result.curve


class Counted(hall.Hall):
    steps_of_all = 0

    def step(self, action):
        Counted.steps_of_all += 1
        return super().step(action)


def test_a_trainer_that_goes_on_for_longer_has_its_true_steps_and_its_whole_curve():
    taken, curve = steps_taken(40, rollout=128, guided=False)
    assert taken == curve["step"].max() == 128


@pytest.mark.parametrize("steps", [256, 300])
def test_a_guides_steps_come_out_of_the_budget_of_a_trainer_that_takes_whole_rollouts(steps):
    (unguided, _), (guided, curve) = (steps_taken(steps, 32, guided) for guided in (False, True))
    assert unguided - 32 < guided <= unguided
    assert curve["taken_over"].min() > 0


def test_a_rollout_that_leaves_no_room_for_a_guide_is_named():
    with pytest.raises(GuiderailError, match="asked for 4 steps, it took 128"):
        steps_taken(40, rollout=128, guided=True)
