"""Playing a user's environment with an actor of the test's own."""

from types import SimpleNamespace
from unittest import mock

import jax
import numpy as np
import pytest

from guiderail.experiment.episodes import play_episodes
from guiderail.rl import checkpoint, loop
from guiderail.rl.rollout import play


def always(action):
    return lambda carry, step: (carry, np.full(len(step.active), action))


def played(task, action=0, episodes=2, **keys):
    """The table of test episodes, in one copy that always takes one action."""
    return play_episodes(task, always(action), episodes, seed=0, copies=1, **keys)


def transitions(task, actor, episodes=1, guidance=None):
    """Those of test episodes, in one copy on the host."""
    with task.env.batch(1, "test", 0) as envs:
        return list(play(envs, actor, guidance, episodes=episodes))


def jitted_steps(task, action):
    """Each step of the first training episode, in one copy under `jit`."""
    envs = task.env.jax_batch(1, 0)
    state, step = jax.jit(envs.restart)(*envs.blank(), 1)
    steps, advance = [step], jax.jit(envs.step)
    while not step.over.all():
        state, step = advance(state, step, np.full(len(step.over), action))
        steps.append(step)
    return steps


def run_in(folder, seed=0):
    """A run that keeps its checkpoints, and so resumes."""
    folder.mkdir(exist_ok=True)
    return SimpleNamespace(seed=seed, checkpoints=folder, events=folder / "events")


def killed_and_resumed(train, folder):
    """`train` takes a run. Asserts that a kill after its second iteration changes nothing."""

    def save_and_die(place, point):
        if point.iterations == 2:
            save(place, point)
            raise KeyboardInterrupt

    whole, save = train(run_in(folder / "whole")), checkpoint.save
    with (
        mock.patch.multiple(loop, MIN_SAVE_SECONDS=0, SAVE_SHARE=np.inf),
        mock.patch.object(checkpoint, "save", save_and_die),
        pytest.raises(KeyboardInterrupt),
    ):
        train(run_in(folder / "killed"))
    resumed = train(run_in(folder / "killed"))
    assert jax.tree.all(jax.tree.map(np.array_equal, whole.policy.params, resumed.policy.params))
    assert resumed.curve.equals(whole.curve)
    return resumed
