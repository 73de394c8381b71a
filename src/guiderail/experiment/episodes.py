"""Test episodes as a table, and the players that learn nothing: random, constant, a guide alone."""

from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs import Task
from guiderail.envs.adapters.random_play import random_actor
from guiderail.envs.success import Success
from guiderail.rl.evaluation import episode_randoms, evaluate
from guiderail.rl.interfaces import Actor, Guidance, Phase, State, Step, where

COPIES = 10  # that play at once
TRIAL = 50  # episodes, shared among the actions, on which the best constant one is chosen


def play_episodes(
    task: Task,
    actor: Actor,
    episodes: int,
    *,
    seed: int,
    guidance: Guidance | None = None,
    success: Success = None,
    phase: Phase = "test",
    copies: int = COPIES,
) -> pd.DataFrame:
    """As `evaluate`, with any `success`, and with the limit that truncated each episode.

    That is `cut_at` for `max_episode_steps`, `endless_at` for guiderail's own limit, and
    `truncated_at` if the environment did not wait for `max_episode_steps`.
    """

    def play(**flag: Any) -> pd.DataFrame:
        with task.env.batch(min(episodes, copies), phase, seed) as envs:
            return evaluate(envs, actor, guidance, episodes=episodes, seed=seed, **flag)

    table = task.usual_success.judged(play, success)
    steps = table["steps"].where(table.pop("truncated"))
    at_limit = steps >= task.env.limit
    cuts = {"cut_at": at_limit, "truncated_at": steps.notna() & ~at_limit}
    cuts = cuts if task.max_episode_steps else {"endless_at": at_limit}
    return table.assign(**{name: steps.where(cut) for name, cut in cuts.items() if cut.any()})


def at_random(task: Task, seed: int, *, named: bool = True) -> Actor:
    return random_actor(task.env, episode_randoms(seed, task.env.agents), named=named)


def always(task: Task, seed: int, place: int) -> Actor:
    """One named action. Where that is masked, it takes another at random."""
    otherwise = at_random(task, seed)

    def act(carry: State, step: Step) -> tuple[State, np.ndarray]:
        action, legal = task.env.actions.named_choices(0 * step.time + place), step.legal[:, place]
        return carry, action if legal.all() else where(legal, action, otherwise(carry, step)[1])

    return act


def best_constant(task: Task, episodes: int) -> int:
    """The place of the named action that does best everywhere, on episodes that no test has."""
    places = range(len(task.env.names))
    count = min(max(1, TRIAL // len(places)), episodes)
    trials = (
        play_episodes(task, always(task, 0, at), count, seed=0, phase="validation") for at in places
    )
    return int(np.argmax([trial["return"].mean() for trial in trials]))
