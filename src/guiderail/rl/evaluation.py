"""Whole episodes as a table, played by a trained policy or by any other actor."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from guiderail.rl.interfaces import Actor, Envs, Guidance, State, Step
from guiderail.rl.rollout import play

ROUNDING = 1e-4  # of a sum in single precision, as a share of the rewards' sizes


def episode_randoms(seed: int, agents: int) -> Callable[[Step], list[np.random.Generator]]:
    """Gives a generator for each environment's episode, which no other episode draws from."""
    randoms: dict[int, np.random.Generator] = {}

    def of(step: Step) -> list[np.random.Generator]:
        episodes = step.episode[::agents].tolist()
        for episode in episodes:
            if episode not in randoms:
                randoms[episode] = np.random.default_rng([seed, abs(episode)])
        return [randoms[episode] for episode in episodes]

    return of


def evaluate(
    envs: Envs,
    actor: Actor,
    guidance: Guidance | None = None,
    *,
    episodes: int,
    seed: int = 0,
    flag: str | None = None,
) -> pd.DataFrame:
    """A row for each episode, with its `return`, its `steps` and whether it was `truncated`.

    Where they apply, it also has `masked_steps`, `lives_lost`, and the `reward_sum` if the return
    is another.

    Args:
        seed: Of the guidance's chance.
        flag: A key of the info. `success` then says if it turned true at some step or was true at
            the last, and `success_at_end` says only the latter.
    """
    size = envs.num_envs * envs.agents
    totals, rows = np.zeros((4, size)), []
    flagged, turned_true = np.zeros((2, size), bool)

    def flags(infos: Sequence[Any]) -> np.ndarray:
        return np.array([bool(info.get(flag)) for info in infos])

    def watched(carry: State, step: Step) -> tuple[State, np.ndarray]:
        """The first info is read before the step, which may change it in place."""
        if flag:
            flagged[:] = flags(step.info)
        return actor(carry, step)

    for transition in play(envs, watched, guidance, seed=seed, episodes=episodes):
        step, after = transition.step, transition.next_step
        masked = step.active & ~step.legal.all(axis=1)
        masked = masked.reshape(-1, envs.agents).any(axis=1).repeat(envs.agents)
        totals += after.reward, abs(after.reward), masked, after.terminated & after.active
        if flag:
            turned_true |= (now := flags(after.info)) & ~flagged & ~step.over
        for first in np.flatnonzero(after.over & ~step.over)[:: envs.agents]:
            team, score = slice(first, first + envs.agents), float(after.score[first])
            row = {"episode": step.episode[first], "return": score, "steps": after.time[first]}
            if flag:
                row["success"] = (turned_true | now)[team].mean()
                row["success_at_end"] = now[team].mean()
            reward_sum, turnover, masked_steps, lives_lost = totals[:, team].mean(axis=1)
            counts = {"masked_steps": int(masked_steps), "lives_lost": int(lives_lost)}
            row |= {name: count for name, count in counts.items() if count}
            if abs(score - reward_sum) > ROUNDING * turnover:
                row["reward_sum"] = reward_sum
            rows.append(row | {"truncated": after.truncated[team].any()})
            totals[:, team], turned_true[team] = 0, False
    return pd.DataFrame(rows).sort_values("episode", ignore_index=True)
