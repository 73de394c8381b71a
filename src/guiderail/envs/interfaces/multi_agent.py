"""PettingZoo's two interfaces, for a pure environment with several players."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import Space, spaces
from pettingzoo import AECEnv, ParallelEnv

from guiderail.envs.core import JaxEnv
from guiderail.envs.interfaces.stepper import Stepper
from guiderail.errors import GuiderailError


class _Common:
    def __init__(self, env: JaxEnv, render_mode: str | None = None) -> None:
        self._stepper, self._random = Stepper(env, render_mode), np.random.default_rng()
        self.metadata, self.render_mode = self._stepper.metadata, render_mode
        self.possible_agents, self.agents = list(env.agents), list[str]()
        self._numbers = {agent: at for at, agent in enumerate(env.agents)}
        self.action_spaces = {agent: env.action_space() for agent in env.agents}
        self.observation_spaces = {agent: self._observed(env) for agent in env.agents}

    def _observed(self, env: JaxEnv) -> Space[Any]:
        return env.observation_space()

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def render(self) -> Any:
        return self._stepper.render()

    def close(self) -> None:
        """It holds nothing that needs closing."""

    def _begin(self, seed: int | None) -> None:
        self._random = self._random if seed is None else np.random.default_rng(seed)
        self._stepper.reset(self._random)
        self.agents = list(self.possible_agents)

    def _require_agents(self) -> None:
        if not self.agents:
            raise GuiderailError(f"{self._stepper.env.name}: no episode is under way; call `reset`")

    def _outcome(self) -> tuple[dict[str, float], dict[str, bool], dict[str, bool]]:
        """Each agent's reward, termination and truncation."""
        timestep, at = self._stepper.timestep, self._numbers
        ended = {agent: bool(timestep.terminated[at[agent]]) for agent in self.agents}
        return (
            {agent: float(timestep.rewards[at[agent]]) for agent in self.agents},
            ended,
            {agent: bool(timestep.truncated) and not ended[agent] for agent in self.agents},
        )


class TurnBasedEnv(_Common, AECEnv):  # type: ignore[misc]
    """As in PettingZoo's own card games, an observation holds the mask."""

    def _observed(self, env: JaxEnv) -> Space[Any]:
        mask = spaces.Box(0, 1, (spaces.flatdim(env.action_space()),), np.int8)
        return spaces.Dict(observation=env.observation_space(), action_mask=mask)

    def observe(self, agent: str) -> dict[str, Any]:
        player = self._numbers[agent]
        mask = self._stepper.timestep.masks[player].copy()
        return {"observation": self._stepper.observation(player), "action_mask": mask}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> None:
        self._begin(seed)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._take_in()

    def step(self, action: Any) -> None:
        self._require_agents()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        move = self._stepper.checked(action)
        illegal = not self._stepper.timestep.masks[self._numbers[agent], move]
        self._stepper.step(move)
        self._cumulative_rewards[agent] = 0.0
        self._take_in()
        self.infos[agent] |= {"illegal_action": True} if illegal else {}
        self._accumulate_rewards()

    def _take_in(self) -> None:
        self.rewards, self.terminations, self.truncations = self._outcome()
        self.infos: dict[str, dict[str, Any]] = {agent: {} for agent in self.agents}
        self.agent_selection: str = self.possible_agents[self._stepper.timestep.current_player]


class SimultaneousEnv(_Common, ParallelEnv):  # type: ignore[misc]
    """Actions are continuous. `info["mask"]` says which of their parts would have an effect."""

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        self._begin(seed)
        return self._observations(), self._infos()

    def step(self, actions: Mapping[str, Any]) -> tuple[Any, Any, Any, Any, Any]:
        self._require_agents()
        if missing := [agent for agent in self.agents if agent not in actions]:
            raise GuiderailError(f"{self._stepper.env.name}: {missing[0]} was given no action")
        given = {agent: self._stepper.checked(actions[agent]) for agent in self.agents}
        idle = 0 * given[self.agents[0]]
        self._stepper.step(np.array([given.get(agent, idle) for agent in self.possible_agents]))
        rewards, terminated, truncated = self._outcome()
        result = self._observations(), rewards, terminated, truncated, self._infos()
        self.agents = [
            agent for agent in self.agents if not (terminated[agent] or truncated[agent])
        ]
        return result

    def _observations(self) -> dict[str, Any]:
        return {agent: self._stepper.observation(self._numbers[agent]) for agent in self.agents}

    def _infos(self) -> dict[str, Any]:
        masks = self._stepper.timestep.masks
        return {agent: {"mask": masks[self._numbers[agent]]} for agent in self.agents}
