"""skrl's PPO. NumPy acts, and a whole rollout is valued at once just before skrl's update."""

from typing import Any

import numpy as np
import torch
from skrl.agents.torch.ppo import PPO
from skrl.memories.torch import RandomMemory
from skrl.models.torch import GaussianMixin, Model
from skrl.resources.preprocessors.torch import RunningStandardScaler
from torch import nn

from guiderail.envs.manipulation.episode import ACTIONS
from guiderail.envs.manipulation.geometry import Array
from guiderail.studies.manipulation.learning import learner
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.learning.settings import Ppo

SUCCESS = 10


class _Network(GaussianMixin, Model):  # type: ignore[misc]
    def __init__(self, settings: Ppo, observations: int) -> None:
        Model.__init__(self, **learner.spaces(observations))
        GaussianMixin.__init__(self, max_log_std=0)
        self.trunk = learner.layers([observations, *settings.widths], nn.ELU)
        self.mean, self.value = (nn.Linear(settings.widths[-1], size) for size in (ACTIONS, 1))
        self.log_std = nn.Parameter(torch.full((ACTIONS,), settings.log_std))
        self._last: tuple[Any, Any] = None, None

    def act(self, inputs: dict[str, Any], *, role: str = "") -> Any:
        if role == "policy":
            return GaussianMixin.act(self, inputs, role=role)
        return self.value(self._features(inputs["observations"])), {}

    def compute(self, inputs: dict[str, Any], role: str = "") -> Any:
        return self.mean(self._features(inputs["observations"])), {"log_std": self.log_std}

    def _features(self, observations: torch.Tensor) -> Any:
        """skrl asks each head in turn about the same batch."""
        if observations is not self._last[0]:
            self._last = observations, self.trunk(observations)
        return self._last[1]


def agent_for(settings: Ppo, observations: int) -> Any:
    network = _Network(settings, observations)
    agent = PPO(
        models={"policy": network, "value": network},
        memory=RandomMemory(memory_size=settings.rollout, device="cpu"),
        cfg={
            "rollouts": settings.rollout,
            "learning_epochs": settings.epochs,
            "mini_batches": settings.minibatches,
            "discount_factor": settings.gamma,
            "gae_lambda": settings.gae_lambda,
            "learning_rate": settings.lr,
            "learning_rate_scheduler": torch.optim.lr_scheduler.ExponentialLR,
            "learning_rate_scheduler_kwargs": {"gamma": settings.lr_factor},
            "ratio_clip": settings.clip,
            "value_clip": settings.value_clip,
            "value_loss_scale": settings.value_weight,
            "grad_norm_clip": settings.max_gradient_norm,
            "time_limit_bootstrap": True,
            "observation_preprocessor": RunningStandardScaler,
            "observation_preprocessor_kwargs": {"size": observations, "device": "cpu"},
            "value_preprocessor": RunningStandardScaler,
            "value_preprocessor_kwargs": {"size": 1, "device": "cpu"},
            "experiment": learner.QUIET,
        },
        **learner.spaces(observations),
    )
    agent.init()
    agent.enable_training_mode(True)
    return agent


class PpoLearner:
    def __init__(self, settings: Ppo, observations: int) -> None:
        self.settings, self.agent = settings, agent_for(settings, observations)
        learner.fuse([self.agent.optimizer])
        memory = self.agent.memory
        memory.create_tensor("next_observations", size=observations, dtype=torch.float32)
        memory.filled = True
        self._rollout = [memory.tensors_view[name] for name in learner.TENSORS]
        self._columns = [tensor.numpy() for tensor in self._rollout]
        self.resume(0)

    def explore(self, observation: Array, step: int, rng: np.random.Generator) -> Array:
        noise: Array = self._spread * rng.standard_normal(ACTIONS)
        return self.policy.act(observation) + noise

    def pay(self, steps_to_spare: int, haste: float) -> float:
        return SUCCESS + haste * steps_to_spare

    def learn(self, transition: learner.Transition, step: int) -> None:
        for column, value in zip(self._columns, transition, strict=True):
            column[step % self.settings.rollout] = value
        if (step + 1) % self.settings.rollout == 0:
            self._value_rollout()
            self.agent.update(timestep=step, timesteps=0)
            self.agent.tracking_data.clear()
            self.resume(step + 1)

    def resume(self, step: int) -> None:
        settings, network = self.settings, self.agent.policy
        epochs = step // settings.rollout * settings.epochs
        self.agent.optimizer.param_groups[0]["lr"] = settings.lr * settings.lr_factor**epochs
        self._spread = network.log_std.detach().clamp(max=0).exp().numpy()
        actor = learner.arrays_of("actor", network.trunk, network.mean)
        critic = learner.arrays_of("critic", network.trunk, network.value)
        self.policy = Policy("ppo", actor | critic | learner.moments_of(self.agent))

    @torch.no_grad()
    def _value_rollout(self) -> None:
        """What skrl's `act` and `record_transition` would have stored, one step at a time."""
        agent, views = self.agent, self.agent.memory.tensors_view
        observations, actions, rewards, after, _, truncated = self._rollout
        standard = agent.checkpoint_modules["observation_preprocessor"]

        def values(inputs: dict[str, torch.Tensor]) -> Any:
            normalised, _ = agent.value.act(inputs, role="value")
            return agent.checkpoint_modules["value_preprocessor"](normalised, inverse=True)

        inputs = {"observations": standard(observations), "taken_actions": actions}
        views["log_prob"][:] = agent.policy.act(inputs, role="policy")[1]["log_prob"]
        views["values"][:] = values(inputs)
        rewards += self.settings.gamma * truncated * values({"observations": standard(after)})
        agent._current_next_observations = after[-1:]


def make_learner(settings: Ppo, observations: int, steps: int) -> learner.Learner:
    return PpoLearner(settings, observations)
