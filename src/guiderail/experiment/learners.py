"""The two learners: guiderail's PPO, and a trainer of the user's own."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
import yaml

from guiderail.envs import Task
from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.user.trainer import Trainer, UserPolicy
from guiderail.errors import GuiderailError
from guiderail.io.settings import changed
from guiderail.io.shipped import shipped
from guiderail.rl import curves
from guiderail.rl.external.trainer_env import TrainerEnv, Training
from guiderail.rl.interfaces import Actor, Guidance, RunContext, State, Step
from guiderail.rl.settings import NetworkSettings, PpoSettings

GUIDES_SHARE = 0.1  # of the budget. A trainer cannot count a guide's steps, so it gets the rest.


class Trained(NamedTuple):
    policy: Any  # a `guiderail.rl.Policy`, or what a user's trainer gave
    curve: pd.DataFrame
    steps: int  # that were really taken, with a guide's


class Learner(Protocol):
    """Whatever trains a policy. It is a dataclass."""

    @property
    def steps(self) -> int:
        """Its budget."""

    @property
    def gamma(self) -> float:
        """Its discount, which shaping must share."""

    def train(self, task: Task, guidance: Guidance, run: RunContext) -> Trained:
        """Train one seed."""


@dataclass(frozen=True)
class PPO:
    """guiderail's own. `PPO.usual` makes one from the defaults.

    Attributes:
        steps: In all copies together. It is rounded up to whole iterations.
        ppo: Its settings.
        network: The size of the actor, and of the critic.
    """

    steps: int
    ppo: PpoSettings
    network: NetworkSettings

    @classmethod
    def usual(cls, steps: int, network: dict[str, Any] | None = None, **ppo: Any) -> Self:
        """With the defaults of `guiderail.run`, and any changes to its `network` and `ppo`."""
        usual = yaml.safe_load(shipped("config/studies/gymnasium.yaml").read_text("utf-8"))
        layers = changed(NetworkSettings(**usual["network"]), network or {})
        return cls(steps, changed(PpoSettings(**usual["ppo"]), ppo), layers)

    @property
    def gamma(self) -> float:
        return self.ppo.gamma

    def train(self, task: Task, guidance: Guidance, run: RunContext) -> Trained:
        """Train one seed. It resumes from any checkpoint that the run has."""
        from guiderail.rl.learner import learn  # a user's own trainer does without JAX
        from guiderail.rl.policy.actor_critic import Architecture, Policy, actor_critic

        env, scales = task.env, task.scales
        sizes = env.encoder.size, len(env.names), env.actions.points
        architecture = Architecture.of(self.network, scales, *sizes)
        given: dict[str, Any] = {
            "steps": self.steps,
            "settings": self.ppo,
            "reward_unit": scales.value,
        }
        params, curve = learn(run, env, actor_critic(architecture), guidance, **given)
        return Trained(Policy(architecture, params), curve, int(curve["step"].max()))


@dataclass(frozen=True)
class OwnTrainer:
    """A user's function `(env, seed, steps)`, which gives a function from observation to action.

    The `env` that it gets has the log of any prior in `info["guidance"]`, and its weight in
    `info["guidance_weight"]`. If a guide takes over, a tenth of `steps` is set aside for that.

    Attributes:
        steps: Its budget.
        trainer: That function.
        gamma: Its discount.
        pays_prior: Whether the weighted log prior of each action, less its recent mean, joins the
            reward.
        folder: Keeps what the function saves in its own argument `folder`.
    """

    steps: int
    trainer: Trainer | Callable[..., Any]
    gamma: float = 0.99
    pays_prior: bool = True
    folder: Path | None = None

    def _call(
        self, env: TrainerEnv, seed: int, steps: int, folder: Path | None = None
    ) -> UserPolicy:
        named = (
            self.trainer if isinstance(self.trainer, Trainer) else Trainer(function=self.trainer)
        )
        return named(env, seed, steps, folder)

    def train(self, task: Task, guidance: Guidance, run: RunContext) -> Trained:
        """Train one seed, by calling the function on an environment that holds the guidance."""
        env, steps, takes_over = task.env, self.steps, guidance.overrides("act")
        require_one_agent(env)
        allowance = self._guides_allowance(env, run.seed) if takes_over else 0
        with ExitStack() as stack:
            training = Training(guidance, run.seed, steps, task.scales.value, stack, allowance)
            training.pays_prior = self.pays_prior
            policy = self._call(TrainerEnv(training, env), run.seed, steps - allowance, self.folder)
            taken = training.steps
            share = training.taken_over / max(taken, 1) if takes_over else None
            for copy in training.copies:
                policy.reset()
                copy.finish(users_actor(policy, env))
        if not training.episodes:
            raise GuiderailError(
                "`trainer`: it played no episode in the `env` that it was given, which alone holds "
                "the guidance. Train on that one, or on `env.spawn()` for more copies"
            )
        width = -(-steps // curves.POINTS)
        end = steps if taken < steps + width else taken // width * width  # if it went on for longer
        episodes, unit = np.array(training.episodes), training.reward_unit or training.first_reward
        return Trained(policy, curves.learning_curve(episodes, end, width, share, unit), taken)

    def _guides_allowance(self, env: Environment, seed: int) -> int:
        """A tenth of `steps`, rounded up as the trainer rounds. A brief, discarded run tells.

        A trainer that takes whole rollouts would otherwise round its own part up to the full
        budget, and the guide's steps would come on top.
        """
        if not (share := int(GUIDES_SHARE * self.steps)):
            return 0
        with ExitStack() as stack:
            brief = Training(Guidance(), seed, self.steps, 1.0, stack, keeps=False)
            self._call(TrainerEnv(brief, env), seed, share)
        if brief.steps >= self.steps:
            raise GuiderailError(
                f"`trainer`: asked for {share:,} steps, it took {brief.steps:,}, which leaves none "
                f"of the {self.steps:,} `steps` for a guide that takes over. Make it stop nearer "
                "to its argument `steps`, as with shorter rollouts, or raise `steps`"
            )
        return max(share, brief.steps)


def require_one_agent(env: Environment) -> None:
    if env.agents > 1:
        raise GuiderailError(
            f"`trainer`: it takes an environment with one agent, and {env.spec.title} has "
            f"{env.agents}. Leave it out, and they share one policy of guiderail's"
        )


def users_actor(policy: UserPolicy, env: Environment) -> Actor:
    """For a batch of one. A lost life clears its memory too, as in training its episode ended."""

    def act(carry: State, step: Step) -> tuple[State, np.ndarray]:
        if step.first[0] or step.terminated[0]:
            policy.reset()
        return carry, env.actions.from_trainer(policy(env.shown(step, 0)))[None]

    return act
