"""Each mechanism inside the jitted rollout, held to what it does on the host."""

import logging
from functools import partial
from unittest import mock

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces

from guiderail.experiment import PPO, Arm, run_arm
from guiderail.guidance import Mechanism, advice_table
from guiderail.llm.question import Scores
from guiderail.rl import Guidance, jitted
from guiderail.rl.rollout import Carry, HostRollouts, Noise, Play
from support import hall
from support.given import killed_and_resumed
from support.toys import toy

LEARNER = PPO.usual(512, {"width": 8, "layers": 1}, num_envs=4, num_steps=32, epochs=1)


class PureHall:
    """The hall in gymnax's interface. It always starts in the middle, so no seed matters."""

    default_params = None

    def observation_space(self, params):
        return hall.Hall.observation_space

    def action_space(self, params):
        return spaces.Discrete(2)

    def reset(self, key, params):
        return jnp.array([3, 0]), jnp.array([3, 0])

    def step(self, key, state, action, params):
        place = jnp.clip(state[0] + 2 * action - 1, 0, hall.END)
        after = jnp.array([place, state[1] | (place == 0)])
        out = (after[1] == 1) & (place == hall.END)
        return after, after, out, out, False, {}


WORDS = {
    "instruction": "Leave.",
    "situation": lambda obs: obs,
    "describe": hall.describe,
    "rule": hall.rule,
    "progress": lambda obs: hall.END + jnp.where(obs[1], obs[0], -obs[0]),
    "features": hall.features,
    "max_episode_steps": 50,
}


class Hunches:
    """A stand-in for a model, whose answer depends on the question alone."""

    def __init__(self):
        self.asked = []

    def choose(self, questions):
        self.asked += questions
        randoms = [np.random.default_rng(list(repr(q).encode())) for q in questions]
        draws = (r.dirichlet([1] * len(q.choices)) for r, q in zip(randoms, questions, strict=True))
        return [Scores(tuple(draw)) for draw in draws]


ARMS = {
    "prior": ("model", "prior", {}),
    "takeover": ("model", "takeover", {}),
    "takeover-stuck": ("scripted", "takeover", {"when": "stuck"}),
    "subgoals": ("scripted", "subgoals", {"plan": hall.PLAN}),
    "preferences": ("model", "preferences", {"form": "simple"}),
    "preferences-scripted": ("scripted", "preferences", {}),
    "preferences-bonus": ("model", "preferences", {"form": "simple", "bonus": True}),
    "formula": ("scripted", "formula", {"formula": hall.FORMULA}),
}


def guided(name, **changes):
    goals = hall.GOALS if name == "subgoals" else {}
    task = toy(PureHall, **WORDS | {"goals": goals} | changes)
    return task, Arm(*ARMS[name], model=Hunches(), strength=3)


@pytest.mark.parametrize("name", ARMS)
def test_the_jitted_rollout_does_what_the_hosts_does(name):
    """The jitted table starts empty and small, so it is asked for, grown and played again."""
    task, arm = guided(name)
    random, found = np.random.default_rng(0), []
    actions = random.random((300, 4)) < [0.5, 0.5, 0.5, 0.1]  # the last stays at the wall
    noise = Noise(actions.astype(np.int32), random.random((300, 4, 2), np.float32))
    policy = (lambda _, carry, *given: (carry, given[-1])), (lambda _, __, x: 0 * x[:, 0])
    with task.env.batch(4, "train", 0) as host, mock.patch.object(advice_table, "LEAST_ROWS", 2):
        for envs, kind in ((host, HostRollouts), (task.env.jax_batch(4, 0), jitted.JittedRollouts)):
            guidance = arm.guidance(arm.mechanism_on(task, gamma=0.9), 0)
            rollouts = kind(Play(envs, guidance, training=True), *policy)
            _, rollout = rollouts.collect(Carry.blank(envs, guidance), None, noise, 0.1)
            rollout = jax.tree.map(np.asarray, rollout)
            prior = guidance.log_prior(rollout.situations, rollout.active)
            found.append(rollout._replace(situations=prior))
    assert any(np.any(part) for part in (prior, rollout.shaping, rollout.taken_over))
    jax.tree.map(partial(np.testing.assert_allclose, atol=1e-5, rtol=1e-5), *found)


@pytest.mark.parametrize("name", ["takeover", "preferences-bonus", "subgoals"])
def test_a_jitted_guided_run_never_steps_from_python_and_resumes_to_the_same_bytes(name, tmp_path):
    task, arm = guided(name)
    with mock.patch.object(HostRollouts, "collect", None):
        killed_and_resumed(partial(run_arm, task, arm, LEARNER), tmp_path)


def test_a_guide_that_takes_over_is_asked_only_where_it_plays():
    task, arm = guided("takeover", samples=1, max_episode_steps=1)
    mechanism = arm.mechanism_on(task)
    advice, arm.model.asked = arm.advise(mechanism, 0) | {"horizon": 0.0}, []
    longer, _ = guided("takeover")
    run_arm(longer, Arm(**vars(arm) | {"advice": advice}), LEARNER)
    assert arm.model.asked == []


class InNumPy(Guidance):
    def reward(self, state, step, next_step):
        return state, np.where(next_step.active, 0.1, 0)


class Unjittable(Mechanism):
    def guidance(self, advice, strength, seed):
        return InNumPy()


@pytest.mark.parametrize(
    ("name", "changes", "named"),
    [
        ("preferences-scripted", {"progress": hall.progress}, "`progress`: progress"),
        ("takeover", {"situation": None}, "without `situation`, `describe`: describe"),
        ("subgoals", {"goals": hall.GOALS | {"rest": lambda o: bool(o[1])}}, "`goals`: <lambda>"),
        ("prior", {}, "`mechanism`: InNumPy"),
    ],
)
def test_what_cannot_be_traced_is_named_once_and_trains_all_the_same(name, changes, named, caplog):
    jitted._warn_once.cache_clear()
    task, arm = guided(name, **changes)
    arm = arm if changes else Arm("scripted", Unjittable)
    with caplog.at_level(logging.WARNING):
        assert [run_arm(task, arm, LEARNER, seed).steps for seed in (0, 1)] == [512] * 2
    assert caplog.text.count("cannot be traced") == 1
    assert f"{named} cannot be traced" in caplog.text
