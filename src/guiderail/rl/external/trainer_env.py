"""The Gymnasium environment that a user's own learner trains on, which holds the guidance."""

from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import gymnasium
import numpy as np

from guiderail.errors import GuiderailError
from guiderail.io.progress import report_progress
from guiderail.rl.external.monitors import OuterMonitors
from guiderail.rl.external.replay import StoredRewards
from guiderail.rl.interfaces import Actor, Context, Guidance, Step
from guiderail.rl.policy.prototypes import prior_width
from guiderail.rl.rollout import GUIDANCE_NOISE, UNHELPED, Carry, Play

PROGRESS_STEPS = 1000
RECENT = 256  # steps
MAX_UNSEEN = 1000  # episodes in a row that a guide may play to their end


@dataclass
class Training:
    """What the copies of one run share."""

    guidance: Guidance
    seed: int
    budget: float
    reward_unit: float  # 0, if random play earned nothing
    stack: ExitStack
    allowance: float = np.inf  # the steps that a guide may take
    keeps: bool = True  # its episodes, for a learning curve
    pays_prior: bool = True  # as reward
    first_reward: float = 0.0  # its size
    copies: list["TrainerEnv"] = field(default_factory=list)
    episodes: list[tuple[float, ...]] = field(default_factory=list)
    steps: int = 0
    taken_over: int = 0
    begun: int = 0
    usual: float = 0.0  # the shortfall of recent steps

    def centred(self, shortfall: float) -> float:
        """A steady cost would pay the learner to end its episode, and a gain to drag it out."""
        self.usual += (shortfall - self.usual) / min(self.steps + 1, RECENT)
        return shortfall - self.usual

    def scaled(self, reward: float) -> float:
        """Guidance cannot be paid in a unit that is not yet known, so then the reward gives way."""
        return reward if self.reward_unit else reward / (self.first_reward or 1)


class TrainerEnv(gymnasium.Env[Any, Any]):
    """It ignores the seed given to `reset`, so that every arm trains on the same episodes.

    A guide's steps are played inside `reset`. At a hand-over the trainer is told that time ran out,
    and its next `reset` goes on with the same episode, so it is paid nothing for what a guide does.

    Args:
        env: A `guiderail.envs.Environment` with one agent.
        wrapper: What the trainer holds in its place. It has its own `steps_of_all`.
    """

    def __init__(self, training: Training, env: Any, wrapper: Any = None) -> None:
        self._training, self._env, self._outermost = training, env, wrapper or self
        number = len(training.copies)
        self._envs = training.stack.enter_context(env.batch(1, "train", training.seed, number))
        if not (self._envs.num_envs == 1 and self._envs.resets_at_will):
            raise GuiderailError(
                "`trainer`: it gets single environments, which this vector environment cannot "
                "give. Name the single one, and make a vector with `env.spawn`"
            )
        self._game = Play(self._envs, training.guidance, training=True)
        self._carry = Carry.blank(self._envs, training.guidance)
        self._guided, self._taken_over = None, np.zeros(1, bool)
        self._began: int | None = None  # the step on which its episode did
        self.observation_space, self.action_space = deepcopy(env.space), env.actions.trainer_space
        self.action_space.seed(training.seed + number)
        self._uniform = np.full(len(env.names), -np.log(len(env.names)))
        self._log_prior: np.ndarray | None = None  # while it is the learner's turn
        self._stored: StoredRewards | None = None
        self._life_lost = False
        training.copies.append(self)

    def steps_of_all(self) -> int:
        """In all copies together, with the guide's."""
        return self._training.steps

    @property
    def _step(self) -> Step:
        return self._carry.step

    @property
    def _progress(self) -> float:
        return self._outermost.steps_of_all() / self._training.budget

    @property
    def paused(self) -> bool:
        """The guide takes the next step."""
        return self._taken_over is not None and bool(self._taken_over[0])

    def spawn(self) -> "TrainerEnv":
        """Another copy, for a vector environment in this process."""
        return TrainerEnv(self._training, self._env)

    def __reduce__(self) -> Any:
        raise GuiderailError(
            "`trainer`: a copy of `env` would not be counted; use `env.spawn()`, in this process"
        )

    def action_masks(self) -> Any:
        return self._step.legal[0].copy()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._monitors, self._is_first_step = OuterMonitors(self._outermost), True
        if not (self.paused or self._life_lost):
            self._begin()
        self._life_lost = False
        for _ in range(MAX_UNSEEN):
            while self.paused:
                self._advance(self._guided)
            if self._step.active[0]:
                return self._env.shown(self._step, 0), self._info()
            self._begin()
        raise GuiderailError(f"the guide played {MAX_UNSEEN:,} episodes in a row to their end")

    def abandon(self) -> None:
        """The next `reset` begins a new episode."""
        self._taken_over = np.zeros(1, bool)

    def _begin(self) -> None:
        training, step = self._training, self._step
        if self._began is not None:  # left out, episodes that are cut short would bias the curve
            self._record(self._envs.cut(step, step.active), self._began, training.steps - 1)
        self._helped = not (training.keeps and training.begun % UNHELPED == 0)
        self._random = np.random.default_rng([training.seed, training.begun, 1])
        self._carry = self._carry._replace(step=self._envs.begin(step, np.array([training.begun])))
        training.begun, self._began, self._shaping = training.begun + 1, None, 0.0
        self._consult()

    def _consult(self) -> None:
        """A learner must know of a hand-over at the end of its own last step."""
        training, step = self._training, self._step
        has_room = training.allowance - training.taken_over > len(training.copies)  # a step each
        may_act = step.active & (self._helped and has_room)
        context = Context(self._progress, self._random.random((1, GUIDANCE_NOISE)), may_act)
        state, self._guided, self._taken_over = self._game.consult(self._carry[-1], step, context)
        self._carry = Carry(*self._carry[:-1], state)

    def _record(self, step: Step, began: int, ended: int) -> None:
        if self._training.keeps and not (self._game.takes_over and self._helped):
            shaping = [self._shaping] if self._game.shapes else []
            self._training.episodes.append((began, ended, step.score[0], *shaping))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        training = self._training
        if self._log_prior is None:
            raise GuiderailError("`trainer`: it called `step` with no episode under way")
        choice = self._env.actions.from_trainer(action)
        weight = training.guidance.kl_weight(self._progress) if training.pays_prior else 0.0
        shortfall = training.centred(self._shortfall(self._log_prior, choice)) if weight else 0.0
        shaping = self._advance(choice[None])
        if training.steps % PROGRESS_STEPS == 0:
            report_progress(f"seed {training.seed}", min(1, training.steps / training.budget))
        step, reward = self._step, float(self._step.reward[0])
        paid, prior_reward = self._pay(reward, shaping, weight, shortfall)
        self._life_lost = bool(step.terminated[0] and step.active[0])
        ends = bool(step.terminated[0]), bool(step.truncated[0]) or self.paused
        info = self._info() | {"true_reward": reward, "prior_reward": prior_reward}
        return self._env.shown(step, 0), paid, *ends, info

    def _pay(
        self, reward: float, shaping: float, weight: float, shortfall: float
    ) -> tuple[float, float]:
        """The trainer's reward for the last step, and the prior's part of it."""
        unit = self._training.reward_unit or 1
        prior_reward = -weight * unit * shortfall
        own = 0.0 if self._training.guidance.replaces_reward else self._training.scaled(reward)
        paid = own + unit * shaping + prior_reward
        self._monitors.correct(reward - paid)
        if weight and self._is_first_step and not self._stored:
            self._stored = StoredRewards.find(self._outermost)
        self._is_first_step = False
        if self._stored:
            self._stored.note(paid, -unit * shortfall, weight)
        return paid, prior_reward

    def finish(self, actor: Actor) -> None:
        """Play out the episode that is under way."""
        carry = ()
        while self._began is not None:
            carry, action = actor(carry, self._step)
            self._advance(action)

    def _advance(self, action: Any) -> float:
        """Gives the shaping."""
        training = self._training
        began = training.steps if self._began is None else self._began
        training.taken_over += self.paused
        self._carry, taken = self._game.advance(self._carry, action, self._guided, self._taken_over)
        shaping, over = (
            0.0 if taken.shaping is None else float(taken.shaping[0]),
            self._step.over[0],
        )
        if not np.isfinite(shaping):
            raise GuiderailError(f"`mechanism`: its guidance gave a reward of {shaping}")
        self._shaping += shaping
        training.first_reward = training.first_reward or abs(float(self._step.reward[0]))
        if over:
            self._record(self._step, began, training.steps)
        training.steps, self._began = training.steps + 1, None if over else began
        self._consult()
        return shaping

    def _info(self) -> dict[str, Any]:
        step, guidance, log_prior = self._step, self._training.guidance, self._uniform
        if step.active[0] and guidance.overrides("log_prior"):
            found = guidance.log_prior(_with_time(guidance.situations(step)), step.active[None])
            log_prior = log_prior if found is None else found[0, 0].astype(float)
        self._log_prior = log_prior if step.active[0] and not self.paused else None
        weight = guidance.kl_weight(self._progress)
        return {**step.info[0], "guidance": log_prior.copy(), "guidance_weight": weight}

    def _shortfall(self, log_prior: np.ndarray, choice: np.ndarray) -> float:
        """In log prior, from the guide's top choice."""
        if (points := self._env.actions.points) is None:
            return max(0.0, float(log_prior[self._step.legal[0]].max() - log_prior[choice]))
        gaps = (np.vstack([choice, points])[:, None] - points) / self._width
        densities = np.logaddexp.reduce(log_prior - (gaps**2).sum(axis=-1) / 2, axis=-1)
        return float(densities.max() - densities[0])

    @cached_property
    def _width(self) -> float:
        return prior_width(self._env.actions.points)


def _with_time(situations: Any) -> Any:
    if isinstance(situations, np.ndarray):
        return situations[None]
    import jax

    return jax.tree.map(lambda leaf: leaf[None], situations)
