"""Rollouts in environments that run on the host, which can be taken up again after a kill."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from guiderail.rl import actor_critic
from guiderail.rl.actor_critic import Architecture
from guiderail.rl.coaching import CoachedEnv
from guiderail.rl.interfaces import Env, Prior


class Bookmark(NamedTuple):
    """An environment cannot be saved. Its episode's seed and actions bring it back."""

    episodes: Int[np.ndarray, "envs"]
    lengths: Int[np.ndarray, "envs"]
    choices: np.ndarray  # the actions of one environment after another
    tallies: np.ndarray | None = None  # of coached ones, as each episode began


class Rollout(NamedTuple):
    """Time comes first, and then the agents of one environment after another."""

    inputs: Any
    legal: Any
    action: Any
    active: Any  # the learner chose this step's action
    reward: Any
    done: Any
    bootstrap: Any  # where time ran out or a guide took over, the value of what came next


class Collected(NamedTuple):
    rollout: Rollout
    last_value: Any
    probs: Float[np.ndarray, "time agents names"] | None  # the prior's
    # Of those that ended: the place among the rollout's steps, the length, the return and, with a
    # coach, the sum of its shaping. Those in which a guide might take over are left out.
    episodes: Float[np.ndarray, "episodes measures"]
    shaping: Float[np.ndarray, "time agents"] | float = 0.0  # in units of reward


class Collector:
    def __init__(
        self, envs: Sequence[Env], architecture: Architecture, seed: int, prior: Prior | None
    ) -> None:
        self._envs, self._seed, self._prior = envs, seed, prior
        self._architecture, self._net = architecture, actor_critic.compiled(architecture)
        self._agents = [agent for env in envs for agent in env.agents]
        self._episodes = list(range(len(envs)))
        self._actions: list[list[Any]] = [[] for _ in envs]
        self._coached = [env for env in envs if isinstance(env, CoachedEnv)]

    @property
    def bookmark(self) -> Bookmark:
        actions = np.array([action for own in self._actions for action in own])
        lengths, began = [*map(len, self._actions)], [e.tally_at_reset for e in self._coached]
        tallies = np.array(began) if began else None
        return Bookmark(np.array(self._episodes), np.array(lengths), actions, tallies)

    @property
    def taken_over(self) -> float:
        """The share of steps so far."""
        _, steps, taken_over, _ = np.sum([env.tally for env in self._coached], axis=(0, 1))
        return float(taken_over / steps)

    def go_to(self, bookmark: Bookmark) -> None:
        for at, env in enumerate(self._coached):
            env.tally = np.array(bookmark.tallies[at])  # type: ignore[index]
        parts = np.split(bookmark.choices, np.cumsum(bookmark.lengths)[:-1])
        for at, (episode, actions) in enumerate(zip(bookmark.episodes, parts, strict=True)):
            self._reset(at, int(episode))
            for action in actions:
                self._step(at, action)
                # Only a stochastic environment that ignores its seed can end sooner this time.
                if self._envs[at].over:
                    self._reset(at, int(episode))
                    break

    def _reset(self, at: int, episode: int) -> None:
        self._episodes[at], self._actions[at] = episode, []
        self._envs[at].reset("train", self._seed, episode)

    def _step(self, at: int, choices: Any) -> None:
        self._actions[at].append(choices)
        self._envs[at].step(choices)

    def _by_env(self, actions: np.ndarray) -> Any:
        split = actions.reshape(len(self._envs), -1, *actions.shape[1:])
        return split if self._coached or self._architecture.points else split.tolist()  # quicker

    def _values(self, params: Any) -> np.ndarray:
        return np.asarray(self._net.value(params, np.array([a.inputs for a in self._agents])))

    def _ended(self, at: int, time: int) -> list[tuple[float, ...]]:
        env = self._envs[at]
        row = time * len(self._envs) + at, env.steps, env.episode_return
        if not self._coached:
            return [row]
        coached = self._coached[at]
        return [] if coached.helped else [(*row, coached.shaping_return)]

    def _table(self, episodes: list[tuple[float, ...]]) -> np.ndarray:
        return np.array(episodes, float).reshape(-1, 3 + bool(self._coached))

    def collect(self, params: Any, noise: np.ndarray) -> Collected:
        """As many steps as `noise` has rows."""
        envs, agents, prior = self._envs, self._agents, self._prior
        rows, probs, episodes, flat = [], [], [], np.ones(self._architecture.names)
        shaping = np.zeros(noise.shape[:2])
        for time, drawn in enumerate(noise):
            seen = np.array([a.inputs for a in agents]), np.array([a.legal for a in agents])
            actions = np.asarray(self._net.choose(params, *seen, drawn))
            active = [agent.active and not agent.taken_over for agent in agents]
            if prior:
                probs.append(
                    [prior.probs(a.observation, a.info) if a.active else flat for a in agents]
                )
            for at, choices in enumerate(self._by_env(actions)):
                self._step(at, choices)
            if self._coached:
                shaping[time] = [extra for env in self._coached for extra in env.shaping]
            # A hand-over is cut like a time limit, or the learner would be paid to get stuck.
            late = np.array([a.truncated or a.taken_over for a in agents], np.float32)
            done = [not a.active or a.taken_over or a.life_lost for a in agents]
            outcome = [a.reward for a in agents], done
            bootstrap = late * self._values(params) if np.count_nonzero(late) else late
            rows.append((*seen, actions, active, *outcome, bootstrap))
            for at, env in enumerate(envs):
                if env.over:
                    episodes += self._ended(at, time)
                    self._reset(at, self._episodes[at] + len(envs))
        rollout = Rollout(*map(np.array, zip(*rows, strict=True)))
        priors = np.array(probs) if prior else None
        return Collected(rollout, self._values(params), priors, self._table(episodes), shaping)

    def finish(self, params: Any, random: np.random.Generator) -> np.ndarray:
        """Plays out the episodes that are under way. Gives them as `collect` does."""
        envs, episodes, time = self._envs, [], 0
        playing = [at for at, env in enumerate(envs) if env.steps]
        while playing:
            noise = actor_critic.draw_noise(self._architecture, random, len(self._agents))
            choices = self._by_env(self._net.act(params, self._agents, noise))
            for at in playing:
                envs[at].step(choices[at])
                if envs[at].over:
                    episodes += self._ended(at, time)
            playing, time = [at for at in playing if not envs[at].over], time + 1
        return self._table(episodes)
