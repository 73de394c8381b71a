from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
import torch

from guiderail.envs.manipulation.episode import Ending
from guiderail.envs.manipulation.tasks import Problem
from guiderail.errors import GuiderailError
from guiderail.rl import loop
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from guiderail.studies.manipulation.learning import cloning
from guiderail.studies.manipulation.learning import training as course
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes
from guiderail.studies.manipulation.learning.control.trials import with_policy
from guiderail.studies.manipulation.learning.learner import Transition
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.learning.ppo import PpoLearner, agent_for
from guiderail.studies.manipulation.learning.settings import Budget
from guiderail.studies.manipulation.learning.td3 import Td3Learner

SMALL = {
    "ppo": {"widths": (16, 16), "rollout": 48, "lr": 3e-3, "lr_factor": 0.999},
    "td3": {"widths": (32,), "warm_up": 40, "batch": 32, "normalise": True, "target_noise": 0.1},
    "clone": {"widths": (64,), "epochs": 150, "batch": 32},
}


@pytest.fixture
def small(laptop):
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield lambda kind, **more: getattr(laptop.training, kind).model_copy(update=SMALL[kind] | more)
    torch.set_num_threads(threads)


def place(folder):
    return SimpleNamespace(seed=1, checkpoints=folder / "checkpoints", events=folder / "events")


def row(values):
    return torch.tensor(np.reshape(values, (1, -1)))


def test_ppo_learns_just_what_skrls_own_loop_would(small):
    settings, rng = small("ppo", minibatches=1), np.random.default_rng(0)  # so none is drawn
    ours, theirs = PpoLearner(settings, 5), agent_for(settings, 5)
    theirs.policy.load_state_dict(ours.agent.policy.state_dict())
    first = theirs.policy.mean.weight.clone()
    for step in range(2 * settings.rollout):
        seen, after = rng.normal(2, 3, (2, 5)).astype(np.float32)
        clock = {"states": None, "timestep": step, "timesteps": 0}
        with torch.no_grad():
            action, outputs = theirs.act(row(seen), **clock)
            assert ours.policy.act(seen) == pytest.approx(outputs["mean_actions"][0], abs=1e-4)
            ends = step % 7 == 6, step % 7 == 3
            moment = Transition(seen, action[0].numpy(), seen[0], after, *ends)
            names = ("observations", "actions", "rewards", "next_observations")
            given = dict(zip((*names, "terminated", "truncated"), map(row, moment), strict=True))
            theirs.record_transition(**given, next_states=None, infos={}, **clock)
        theirs.post_interaction(timestep=step, timesteps=0)
        ours.learn(moment, step)
    torch.testing.assert_close(
        ours.agent.policy.state_dict(), theirs.policy.state_dict(), atol=1e-4, rtol=0
    )
    assert (theirs.policy.mean.weight - first).abs().max() > 0.01


def test_numpy_acts_and_values_as_td3s_networks_do(small, tmp_path):
    learner, rng = Td3Learner(small("td3"), 5, 60), np.random.default_rng(0)
    for step, seen in enumerate(rng.normal(2, 3, (60, 5)).astype(np.float32)):
        learner.learn(
            Transition(seen, learner.explore(seen, step, rng), 1, seen, False, False), step
        )
    learner.policy.save(tmp_path)
    policy, agent = Policy.load(tmp_path), learner.agent
    with torch.no_grad():
        inputs = {"observations": agent.checkpoint_modules["observation_preprocessor"](row(seen))}
        action, _ = agent.policy.act(inputs)
        value, _ = agent.critic_1.act(inputs | {"taken_actions": action})
    assert [*policy.act(seen), policy.value(seen)] == pytest.approx(
        [*action[0].tolist(), value.item()], 1e-4
    )
    policy.arrays["actor.0.bias"][0] = np.nan
    with pytest.raises(GuiderailError, match="its training diverged"):
        policy.require_finite()


class Doors(GuidedEpisodes):
    """One step. The second mode can succeed, if the action's first number is above 0.2."""

    def __init__(self):
        self.problem, self.plan = Problem("put_box", "rlbench"), scripted_plan("put_box")

    def reset(self, case, choose):
        self.ending, self.views = None, np.eye(2, dtype=np.float32)
        self.mode = choose(0, self.views)
        return self.views[self.mode]

    def step(self, action):
        won = self.mode == 1 and action[0] > 0.2
        self.ending = Ending("success" if won else "tipped", 1, False, (self.mode,))
        return self.views[self.mode], 0


@pytest.mark.parametrize("kind", ["ppo", pytest.param("td3", marks=pytest.mark.slow)])
def test_a_learner_finds_the_mode_and_the_correction_that_work(small, tmp_path, kind):
    modes = small(kind).modes.model_copy(update={"uniform_episodes": 200})
    budget = Budget(steps=600, test_every=200, test_episodes=1)
    learner, history = course.learn(place(tmp_path), Doors(), small(kind, modes=modes), budget)
    assert [row["step"] for row in history] == [0, 200, 400, 600]
    assert history[1]["chance/0/1"] == pytest.approx(0.5, abs=0.01)
    assert history[-1]["chance/0/1"] > 0.9
    assert (history[0]["success"], history[-1]["success"]) == (0, 1)
    assert next(with_policy(Doors(), learner.policy, [0])).modes == (1,)


@pytest.mark.parametrize("kind", ["ppo", pytest.param("td3", marks=pytest.mark.slow)])
def test_stopped_training_resumes_to_the_same_weights(small, tmp_path, kind):
    def learn(folder):
        budget = Budget(steps=150, test_every=65, test_episodes=1)
        learner, history = course.learn(place(tmp_path / folder), Doors(), small(kind), budget)
        return {name: array.tolist() for name, array in learner.policy.arrays.items()}, history

    whole_loop = loop.train
    with (
        mock.patch.multiple(loop, MIN_SAVE_SECONDS=0, SAVE_SHARE=np.inf),
        mock.patch.object(loop, "train", lambda *given: whole_loop(*given[:3], 2)),
    ):
        assert len(learn("stopped")[1]) == 2
    assert learn("stopped") == learn("unbroken")


@pytest.mark.slow
def test_a_clone_imitates_episodes_whose_pick_was_finished(small, opened, tmp_path):
    problem, scene = opened("pick_cube")
    plan = scripted_plan("pick_cube")
    shown = cloning.demonstrations(GuidedEpisodes(problem, scene, plan), 0, 10)
    assert (shown.inputs.shape[1], set(shown.episode)) == (28, set(range(10)))
    clone, history = cloning.imitate(place(tmp_path), shown, small("clone"))
    error = np.mean((np.array([*map(clone.act, shown.inputs)]) - shown.commands) ** 2)
    assert error < shown.commands.var(axis=0).mean() / 3
    assert history[-1]["held_out_error"] < history[0]["held_out_error"]
    episodes = GuidedEpisodes(problem, scene, plan, clone.act)
    episodes.reset(0, None)
    wanted = clone.act(episodes.clone_input(episodes.now))[:6] + 0.3
    episodes.step(np.full(7, 0.3))
    assert episodes.commands[0] == pytest.approx([*wanted, 1])
