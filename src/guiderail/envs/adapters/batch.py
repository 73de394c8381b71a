"""What every batch of environments does with its results, on the host and under `jit` alike."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from guiderail.rl.interfaces import Array, Step, where

if TYPE_CHECKING:
    from guiderail.envs.adapters.environment import Environment


class Results(NamedTuple):
    """What the environments gave, with a row for each agent."""

    obs: Any
    info: Any
    present: Array  # it has a result. The other rows get no reward, and keep their observation.
    reward: Array
    terminated: Array
    truncated: Array
    mask: Array  # over the environment's own actions, or None


class Batch:
    """Counts steps and returns, applies the time limit and the masks, and makes the inputs."""

    def __init__(self, env: "Environment", num_envs: int) -> None:
        self.env, self.num_envs, self.agents = env, num_envs, env.agents
        self._rows = num_envs * env.agents
        self._all_legal = np.ones((self._rows, len(env.names)), bool)

    def _blank_step(self, obs: Any, info: Any, xp: Any) -> Step:
        no, zero = xp.zeros(self._rows, bool), xp.zeros(self._rows, xp.asarray(0.0).dtype)
        goals = xp.zeros((self._rows, len(self.env.spec.goals)), bool) if self.env.goals else None
        episode = xp.arange(self._rows) // self.agents - self.num_envs
        inputs = xp.zeros((self._rows, self.env.encoder.size), np.float32)
        seen = obs, info, inputs, xp.asarray(self._all_legal), zero
        return Step(*seen, no, no, no, no, ~no, 0 * episode, episode, zero, goals, goals)

    def _of_team(self, values: Array, reduction: str) -> Array:
        """Reduce over each environment's agents, and give each of them the result."""
        if self.agents == 1:
            return values
        return getattr(values.reshape(-1, self.agents), reduction)(axis=1).repeat(self.agents)

    def _restarted(self, step: Step, results: Results, rows: Array, episode: Array) -> Step:
        kept, first = ~rows, rows & results.present
        step = step._replace(
            reward=step.reward * kept,
            first=step.first | first,
            active=(step.active & kept) | first,
            terminated=step.terminated & kept,
            truncated=step.truncated & kept,
            over=step.over & kept,
            time=step.time * kept,
            episode=step.xp.where(rows, episode, step.episode),
            score=step.xp.where(rows, 0.0, step.score),
            achieved=step.achieved & kept[:, None] if self.env.goals else None,
        )
        return self._observed(step, results, first)

    def _stepped(self, step: Step, results: Results) -> Step:
        time, terminated = step.time + ~step.over, results.present & results.terminated
        alive = results.present ^ terminated
        truncated = alive & (results.truncated | (time >= self.env.limit))
        active = alive ^ truncated
        step = step._replace(
            reward=results.reward,
            first=active & ~step.active,
            active=active,
            terminated=terminated,
            truncated=truncated,
            over=self._of_team(~active, "all"),
            time=time,
            score=step.score + self._of_team(results.reward, "mean"),
        )
        return self._observed(step, results, results.present)

    def _observed(self, step: Step, results: Results, rows: Array) -> Step:
        """With the observations, which are new in these rows."""
        env, xp, holds, achieved = self.env, step.xp, None, None
        if env.goals:
            seen = step._replace(obs=results.obs, info=results.info)
            holds = where(rows, env.goals.holding(seen, rows), step.holds)
            achieved = step.achieved | (holds & rows[:, None])
        legal = xp.asarray(self._all_legal)
        if results.mask is not None:
            legal = results.mask[:, env.actions.places] | ~step.active[:, None]
        inputs = self._inputs(results.obs, achieved)
        if self.agents > 1:  # one that is absent shows nothing of an earlier episode
            inputs = inputs * (step.active | step.truncated)[:, None]
        return Step(results.obs, results.info, inputs, legal, *step[4:-3], holds, achieved)

    def _inputs(self, obs: Any, achieved: Array) -> Array:
        raise NotImplementedError

    def cut(self, step: Step, rows: Array) -> Step:
        cut = self._of_team(rows | ~step.active, "all")
        truncated = step.truncated | (step.active & cut)
        return step._replace(active=step.active & ~cut, truncated=truncated, over=step.over | cut)
