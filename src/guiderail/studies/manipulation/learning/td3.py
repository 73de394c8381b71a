"""skrl's TD3. NumPy acts, and skrl stores and updates."""

from typing import Any

import numpy as np
import torch
from skrl.agents.torch.td3 import TD3
from skrl.memories.torch import RandomMemory
from skrl.models.torch import DeterministicMixin, Model
from skrl.resources.noises.torch import GaussianNoise
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import nn

from guiderail.envs.manipulation.episode import ACTIONS
from guiderail.envs.manipulation.geometry import Array
from guiderail.studies.manipulation.learning import learner
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.learning.settings import Td3

SUCCESS, REWARD_SCALE = 100, 0.01
LAST_NOISE = 0.001  # as a share of the first
ROLES = ("policy", "critic_1", "critic_2")


class _Network(DeterministicMixin, Model):  # type: ignore[misc]
    def __init__(self, settings: Td3, observations: int, critic: bool) -> None:
        Model.__init__(self, **learner.spaces(observations))
        DeterministicMixin.__init__(self)
        sizes = [observations + ACTIONS * critic, *settings.widths, 1 if critic else ACTIONS]
        self.net, self._critic = learner.layers(sizes, nn.LeakyReLU)[:-1], critic
        self.weights = list(self.net.parameters())
        if settings.first_weights:
            for weight in self.weights:
                nn.init.normal_(weight, std=settings.first_weights)

    def compute(self, inputs: dict[str, Any], role: str = "") -> Any:
        if self._critic:
            return self.net(torch.cat([inputs["observations"], inputs["taken_actions"]], 1)), {}
        return self.net(inputs["observations"]).tanh(), {}

    @torch.no_grad()
    def update_parameters(self, model: "_Network", *, polyak: float = 1) -> None:
        """In one pass over the weights, where skrl's own makes three."""
        for target, online in zip(self.weights, model.weights, strict=True):
            target.lerp_(online, polyak)


class Td3Learner:
    def __init__(self, settings: Td3, observations: int, steps: int) -> None:
        self.settings, self._steps = settings, steps
        # Without replacement, skrl would shuffle the whole buffer for each batch.
        memory = RandomMemory(
            memory_size=min(settings.buffer, steps), device="cpu", replacement=True
        )
        self.agent = TD3(
            models={
                prefix + role: _Network(settings, observations, critic=role != "policy")
                for role in ROLES
                for prefix in ("", "target_")
            },
            memory=memory,
            cfg={
                "gradient_steps": settings.updates,
                "batch_size": settings.batch,
                "discount_factor": settings.gamma,
                "polyak": settings.polyak,
                "policy_delay": settings.policy_delay,
                "learning_rate": (settings.actor_lr, settings.critic_lr),
                "grad_norm_clip": settings.max_gradient_norm,
                "exploration_noise": GaussianNoise,
                "exploration_noise_kwargs": {"mean": 0, "std": settings.noise, "device": "cpu"},
                "smooth_regularization_noise": GaussianNoise,
                "smooth_regularization_noise_kwargs": {
                    "mean": 0,
                    "std": settings.target_noise,
                    "device": "cpu",
                },
                "observation_preprocessor": RunningStandardScaler if settings.normalise else None,
                "observation_preprocessor_kwargs": {"size": observations, "device": "cpu"},
                "experiment": learner.QUIET,
            },
            **learner.spaces(observations),
        )
        self.agent.init()
        learner.fuse([self.agent.policy_optimizer, self.agent.critic_optimizer])
        # skrl's TD3 keeps no `truncated`.
        self._columns = [memory.tensors_view[name].numpy() for name in learner.TENSORS[:-1]]
        self._weights = learner.arrays_of("actor", self.agent.policy)
        self._weights |= learner.arrays_of("critic", self.agent.critic_1)
        self.resume(0)

    def explore(self, observation: Array, step: int, rng: np.random.Generator) -> Array:
        if step < self.settings.warm_up:
            return rng.uniform(-1, 1, ACTIONS)
        noise = self.settings.noise * (1 - (1 - LAST_NOISE) * step / self._steps)
        return (self.policy.act(observation) + noise * rng.standard_normal(ACTIONS)).clip(-1, 1)

    def pay(self, steps_to_spare: int, haste: float) -> float:
        return SUCCESS

    def learn(self, transition: learner.Transition, step: int) -> None:
        scaled = transition._replace(reward=REWARD_SCALE * transition.reward)
        for column, value in zip(self._columns, scaled, strict=False):
            column[step % len(column)] = value
        self._holds(step + 1)
        if step >= self.settings.warm_up:
            self.agent.update(timestep=step, timesteps=self._steps)
            self.agent.tracking_data.clear()
            self.policy = Policy("td3", self._weights | learner.moments_of(self.agent))

    def resume(self, step: int) -> None:
        self._holds(step)
        self.agent._update_counter = max(0, step - self.settings.warm_up) * self.settings.updates
        self.policy = Policy("td3", self._weights | learner.moments_of(self.agent))

    def _holds(self, steps: int) -> None:
        memory = self.agent.memory
        memory.filled, memory.memory_index = steps >= memory.memory_size, steps % memory.memory_size


def make_learner(settings: Td3, observations: int, steps: int) -> learner.Learner:
    return Td3Learner(settings, observations, steps)
