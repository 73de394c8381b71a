"""Tests: whole episodes, played by a trained policy or by any function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from guiderail.rl.interfaces import Agent, Env, Phase

COPIES = 10  # that a trained policy plays in at once

# From some environments and a generator for each, to their agents' choices.
Team = Callable[[Sequence[Env], Sequence[np.random.Generator]], Any]


def _play(
    envs: Sequence[Env], team: Team, phase: Phase, seed: int, episodes: int, flag: str | None
) -> pd.DataFrame:
    rows = []
    for first in range(0, episodes, len(envs)):
        playing = dict(zip(range(first, episodes), envs, strict=False))
        randoms = [np.random.default_rng([seed, first + at]) for at in range(len(envs))]
        for episode, env in playing.items():
            env.reset(phase, seed, episode)
        while not all(env.over for env in playing.values()):
            for env, choices in zip(playing.values(), team(envs, randoms), strict=False):
                if not env.over:
                    env.step(choices)
        for episode, env in playing.items():
            rows.append({"episode": episode, "return": env.episode_return, "steps": env.steps})
            if flag:
                rows[-1]["success"] = float(np.mean([bool(a.info.get(flag)) for a in env.agents]))
    return pd.DataFrame(rows)


def play(
    choose: Callable[[Agent, np.random.Generator], Any],
    env: Env,
    *,
    seed: int,
    episodes: int,
    phase: Phase = "test",
    flag: str | None = None,
) -> pd.DataFrame:
    """As `evaluate`, for a guide, random play or a policy that is not guiderail's.

    Args:
        choose: Takes one of `env.agents` and a generator. Gives a choice, as `env.step` takes it.
        env: As in `evaluate`.
        seed: Likewise.
        episodes: Likewise.
        phase: Likewise.
        flag: Likewise.
    """
    idle = np.array(0) if env.points is None else env.points[0]

    def team(_: Sequence[Env], randoms: Sequence[np.random.Generator]) -> Any:
        return [[choose(agent, randoms[0]) if agent.active else idle for agent in env.agents]]

    return _play([env], team, phase, seed, episodes, flag)


def evaluate(
    policy: Any,
    env: Env,
    *,
    seed: int,
    episodes: int,
    greedy: bool,
    phase: Phase = "test",
    flag: str | None = None,
) -> pd.DataFrame:
    """Play episodes that training never saw. Gives each one's `episode`, `return` and `steps`.

    Args:
        policy: A `Policy`, from `learn`. It acts alone, with no guide.
        env: A `guiderail.envs.CheckedEnv`.
        seed: Picks the episodes. Every policy gets the same ones.
        episodes: How many.
        greedy: Whether it takes its likeliest action, or else draws one.
        phase: `test` or, for other episodes on which to make a choice, `validation`.
        flag: A key of the last step's info, which is then given as `success`.
    """
    from guiderail.rl import actor_critic, jitted  # `play` does without JAX

    architecture, params = policy
    if env.jitted:
        seeds = [env.seed_of(phase, seed, episode) for episode in range(episodes)]
        lengths, returns = jitted.play(env, architecture, params, seeds, greedy)
        return pd.DataFrame({"episode": range(episodes), "return": returns, "steps": lengths})
    net, size = actor_critic.compiled(architecture), len(env.agents)

    def team(envs: Sequence[Env], randoms: Sequence[np.random.Generator]) -> Any:
        noise = np.concatenate([actor_critic.draw_noise(architecture, r, size) for r in randoms])
        actions = net.act(params, [a for env in envs for a in env.agents], noise * (not greedy))
        return actions.reshape(len(envs), size, *actions.shape[1:])

    with env.copies(min(episodes, COPIES)) as envs:
        return _play(envs, team, phase, seed, episodes, flag)
