"""Tests: whole episodes, played by a trained policy or by any function."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from guiderail.rl.interfaces import Agent, Env, Phase

COPIES = 10  # that a trained policy plays in at once

# From some environments and a generator for each, to their agents' choices.
Team = Callable[[Sequence[Env], Sequence[np.random.Generator]], Any]


class _Flag:
    """A key of one agent's info. It is a success to turn it true, or to end with it true."""

    def __init__(self, agent: Agent, key: str) -> None:
        self._agent, self._key = agent, key
        self.now, self._turned_true = bool(agent.info.get(key)), False

    def look(self) -> None:
        before, self.now = self.now, bool(self._agent.info.get(self._key))
        self._turned_true |= self.now and not before

    @property
    def success(self) -> bool:
        return self._turned_true or self.now


def _play(
    envs: Sequence[Env], team: Team, phase: Phase, seed: int, episodes: int, flag: str | None
) -> pd.DataFrame:
    rows = []
    for first in range(0, episodes, len(envs)):
        playing = dict(zip(range(first, episodes), envs, strict=False))
        randoms = [np.random.default_rng([seed, first + at]) for at in range(len(envs))]
        for episode, env in playing.items():
            env.reset(phase, seed, episode)
        flags = {n: [_Flag(a, flag) for a in env.agents if flag] for n, env in playing.items()}
        while not all(env.over for env in playing.values()):
            for (episode, env), choices in zip(playing.items(), team(envs, randoms), strict=False):
                if not env.over:
                    env.step(choices)
                    for watched in flags[episode]:
                        watched.look()
        for episode, env in playing.items():
            row = {"episode": episode, "return": env.episode_return, "steps": env.steps}
            if flag:
                row["success"] = float(np.mean([watched.success for watched in flags[episode]]))
                row["success_at_end"] = float(np.mean([watched.now for watched in flags[episode]]))
            rows.append(row | env.changes)
    return pd.DataFrame(rows)


class Player:
    """A function from an observation to an action, as `play` takes it.

    Args:
        policy: Its method `reset`, if it has one, is called as each episode begins.
        env: A `guiderail.envs.CheckedEnv`, whose actions it takes.
    """

    def __init__(self, policy: Callable[[Any], Any], env: Env) -> None:
        self._policy, self._actions = policy, env.actions

    def reset(self) -> None:
        """Clear the policy's memory."""
        if reset := getattr(self._policy, "reset", None):
            reset()

    def __call__(self, agent: Agent, _: object = None) -> np.ndarray:
        if agent.life_lost:  # in training, its episode ended here
            self.reset()
        return np.asarray(self._actions.from_trainer(self._policy(agent.seen)))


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
            Its method `reset`, if it has one, is called as each episode begins.
        env: A `guiderail.envs.CheckedEnv`.
        seed: Picks the episodes.
        episodes: How many.
        phase: `test` or `validation`.
        flag: A key of the info that marks success, as in `evaluate`.
    """
    idle = np.array(0) if env.points is None else env.points[0]

    def team(_: Sequence[Env], randoms: Sequence[np.random.Generator]) -> Any:
        if env.steps == 0 and hasattr(choose, "reset"):
            choose.reset()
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

    The environment's `changes` are further columns, where they apply.

    Args:
        policy: A `Policy`, from `learn`. It acts alone, with no guide.
        env: A `guiderail.envs.CheckedEnv`.
        seed: Picks the episodes. Every policy gets the same ones.
        episodes: How many.
        greedy: Whether it takes its likeliest action, or else draws one.
        phase: `test` or, for other episodes on which to make a choice, `validation`.
        flag: A key of the info. `success` then says if it turned true at some step or was true at
            the last, and `success_at_end` says only the latter.
    """
    from guiderail.rl import actor_critic, jitted  # `play` does without JAX

    architecture, params = policy
    if env.jitted:
        seeds = [env.seed_of(phase, seed, episode) for episode in range(episodes)]
        lengths, returns = jitted.play(env, architecture, params, seeds, greedy)
        table = pd.DataFrame({"episode": range(episodes), "return": returns, "steps": lengths})
        return table.join(pd.DataFrame([env.cut(n) if n >= env.limit else {} for n in lengths]))
    net, size = actor_critic.compiled(architecture), len(env.agents)

    def team(envs: Sequence[Env], randoms: Sequence[np.random.Generator]) -> Any:
        noise = np.concatenate([actor_critic.draw_noise(architecture, r, size) for r in randoms])
        actions = net.act(params, [a for env in envs for a in env.agents], noise * (not greedy))
        return actions.reshape(len(envs), size, *actions.shape[1:])

    with env.copies(min(episodes, COPIES)) as envs:
        return _play(envs, team, phase, seed, episodes, flag)
