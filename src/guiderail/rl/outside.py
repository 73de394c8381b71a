"""Training with a user's own learner, which is lent an environment that holds the guide."""

from collections.abc import Callable
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import gymnasium
import numpy as np
import pandas as pd
from scipy.special import logsumexp

from guiderail.errors import GuiderailError
from guiderail.io.progress import report_progress
from guiderail.rl import curves
from guiderail.rl.coaching import CoachedEnv, Coaching
from guiderail.rl.interfaces import Agent, Env, Prior
from guiderail.rl.monitors import OuterMonitors
from guiderail.rl.playing import Player
from guiderail.rl.prototypes import prior_width
from guiderail.rl.replay import StoredRewards
from guiderail.rl.schedule import ramp

PROGRESS_STEPS = 1000
RECENT = 256  # steps
GUIDES_SHARE = 0.1  # of the budget. A trainer cannot count a guide's steps, so it gets the rest.
MAX_UNSEEN = 1000  # episodes in a row that a guide may play to their end

Trainer = Callable[[Any, int, int], Callable[[Any], Any]]


@dataclass
class Training:
    """What the copies of one run share."""

    env: Env
    seed: int
    budget: float
    prior: Prior | None
    reward_scale: float  # the unit of reward, or 0 if random play earned nothing
    stack: ExitStack
    coaching: Coaching | None = None
    allowance: float = np.inf  # the steps that a guide may take
    keeps: bool = True  # its episodes, for a learning curve
    pays_prior: bool = True  # as reward
    first_reward: float = 0.0  # its size
    copies: list["LentEnv"] = field(default_factory=list)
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
        return reward if self.reward_scale else reward / (self.first_reward or 1)


class LentEnv(gymnasium.Env[Any, Any]):
    """It ignores the seed given to `reset`, so that every arm trains on the same episodes.

    A guide's steps are played inside `reset`. At a hand-over the trainer is told that time ran out,
    and its next `reset` goes on with the same episode, so it is paid nothing for what a guide does.

    A `wrapper` is what the trainer holds in its place. It has its own `steps_of_all`.
    """

    def __init__(self, training: Training, env: Env | None = None, wrapper: Any = None) -> None:
        self._training, self._outermost = training, wrapper or self
        self._began: int | None = None  # the step on which its episode did
        own = env or training.stack.enter_context(training.env.copies(1))[0]
        self._env: Any = CoachedEnv(own, training.coaching) if training.coaching else own
        if isinstance(self._env, CoachedEnv):
            self._env.spares = training.keeps
        self._agent, points = own.agents[0], own.points
        self._width = 0.0 if points is None else prior_width(points)
        self.observation_space = deepcopy(self._env.space)
        self.action_space = self._env.actions.trainer_space
        self.action_space.seed(training.seed + len(training.copies))
        self._log_prior: np.ndarray | None = None  # while an episode is under way
        self._stored: StoredRewards | None = None
        training.copies.append(self)

    def steps_of_all(self) -> int:
        """In all copies together, with the guide's."""
        return self._training.steps

    @property
    def _progress(self) -> float:
        return self._outermost.steps_of_all() / self._training.budget

    @property
    def _weight(self) -> float:
        prior, left = self._training.prior, max(0.0, 1 - self._progress)
        return prior.kl_weight * ramp(left, prior.decay) if prior else 0.0

    def spawn(self) -> "LentEnv":
        """Another copy, for a vector environment in this process."""
        return LentEnv(self._training)

    def __reduce__(self) -> Any:
        raise GuiderailError(
            "`trainer`: a copy of `env` would not be counted; use `env.spawn()`, in this process"
        )

    def action_masks(self) -> np.ndarray:
        return self._agent.legal.copy()

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        super().reset(seed=seed)
        self._monitors, self._is_first_step = OuterMonitors(self._outermost), True
        if not (self.paused or self._agent.life_lost):
            self.begin()
        self._agent.life_lost = False
        for _ in range(MAX_UNSEEN):
            while self.paused:
                self._advance(self._env.named_choice(0))
            if self._agent.active:
                return self._agent.seen, self._info()
            self.begin()
        raise GuiderailError(f"the guide played {MAX_UNSEEN:,} episodes in a row to their end")

    @property
    def paused(self) -> bool:
        return bool(self._agent.taken_over)

    def abandon(self) -> None:
        """The next `reset` begins a new episode."""
        self._agent.taken_over = False

    def begin(self) -> None:
        training = self._training
        if self._began is not None:  # left out, episodes that are cut short would bias the curve
            self._record(self._began, training.steps - 1)
        progress = [self._progress] if training.coaching else []
        self._limit_guide()
        self._env.reset("train", training.seed, training.begun, *progress)
        training.begun, self._began = training.begun + 1, None

    def _limit_guide(self) -> None:
        """Each copy may have one step of the guide's waiting."""
        training = self._training
        if training.coaching:
            left = training.allowance - training.taken_over
            self._env.may_take_over = left > len(training.copies)

    def _record(self, began: int, ended: int) -> None:
        env, row = self._env, (began, ended, self._env.episode_return)
        if not self._training.keeps:
            return
        if not self._training.coaching:
            self._training.episodes.append(row)
        elif not env.helped:
            self._training.episodes.append((*row, env.shaping_return))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        training, agent = self._training, self._agent
        if self._log_prior is None:
            raise GuiderailError("`trainer`: it called `step` with no episode under way")
        choice = self._env.actions.from_trainer(action)
        weight = self._weight if training.pays_prior else 0.0
        shortfall = training.centred(self._shortfall(self._log_prior, choice)) if weight else 0.0
        self._advance(choice)
        if training.steps % PROGRESS_STEPS == 0:
            report_progress(f"seed {training.seed}", min(1, training.steps / training.budget))
        paid, prior_reward = self._pay(weight, shortfall)
        terminated = agent.life_lost or not (agent.active or agent.truncated)
        truncated = agent.truncated or self.paused
        info = self._info() | {"true_reward": agent.reward, "prior_reward": prior_reward}
        return agent.seen, paid, terminated, truncated, info

    def _pay(self, weight: float, shortfall: float) -> tuple[float, float]:
        """The trainer's reward for the last step, and the prior's part of it."""
        training, agent = self._training, self._agent
        unit = training.reward_scale or 1
        shaping = unit * self._env.shaping[0] if training.coaching else 0.0
        prior_reward = -weight * unit * shortfall
        paid = training.scaled(agent.reward) + shaping + prior_reward
        self._monitors.correct(agent.reward - paid)
        if weight and self._is_first_step and not self._stored:
            self._stored = StoredRewards.find(self._outermost)
        self._is_first_step = False
        if self._stored:
            self._stored.note(paid, -unit * shortfall, weight)
        return paid, prior_reward

    def finish(self, choose: Callable[[Agent], np.ndarray]) -> None:
        while self._began is not None:
            self._advance(choose(self._agent))

    def _advance(self, choice: np.ndarray) -> None:
        training = self._training
        began = training.steps if self._began is None else self._began
        training.taken_over += self.paused
        self._limit_guide()
        self._env.step([choice])
        training.first_reward = training.first_reward or abs(self._agent.reward)
        if self._env.over:
            self._record(began, training.steps)
        training.steps, self._began = training.steps + 1, None if self._env.over else began

    def _info(self) -> dict[str, Any]:
        agent, prior = self._agent, self._training.prior
        probs = np.ones(len(agent.legal))
        if prior and agent.active:
            probs = np.asarray(prior.probs(agent.observation, agent.info))
        log_prior = np.log(probs / probs.sum())
        self._log_prior = log_prior if agent.active and not self.paused else None
        return {
            **agent.info,
            "guidance": log_prior.copy(),
            "guidance_weight": self._weight,
        }

    def _shortfall(self, log_prior: np.ndarray, choice: np.ndarray) -> float:
        """In log prior, from the guide's top choice."""
        if (points := self._env.points) is None:
            return max(0.0, float(log_prior[self._agent.legal].max() - log_prior[choice]))
        gaps = (np.vstack([choice, points])[:, None] - points) / self._width
        densities = logsumexp(log_prior - (gaps**2).sum(axis=-1) / 2, axis=-1)
        return float(densities.max() - densities[0])


def _guides_allowance(trainer: Trainer, env: Env, seed: int, steps: int) -> int:
    """A tenth of `steps`, rounded up as the trainer rounds. A brief run that is thrown away tells.

    A trainer that takes whole rollouts would otherwise round its own part up to the full budget,
    and the guide's steps would come on top.
    """
    share = int(GUIDES_SHARE * steps)
    if not share:
        return 0
    with ExitStack() as stack:
        brief = Training(env, seed, steps, None, 1.0, stack, keeps=False)
        trainer(LentEnv(brief), seed, share)
    if brief.steps >= steps:
        raise GuiderailError(
            f"`trainer`: asked for {share:,} steps, it took {brief.steps:,}, which leaves none of "
            f"the {steps:,} `steps` for a guide that takes over. Make it stop nearer to its "
            "argument `steps`, as with shorter rollouts, or raise `steps`"
        )
    return max(share, brief.steps)


def learn_with(
    trainer: Trainer,
    env: Env,
    *,
    seed: int,
    steps: int,
    prior: Prior | None = None,
    reward_scale: float = 1.0,
    coaching: Coaching | None = None,
    pays_prior: bool = True,
) -> tuple[Callable[[Agent, Any], np.ndarray], pd.DataFrame, int]:
    """As `learn`, with another learner. Gives a player for `play`, the curve, and the steps taken.

    The steps are those that the environment took, with a guide's. The environment that the trainer
    is lent has the log of the prior in `info["guidance"]`, and its weight in
    `info["guidance_weight"]`. The curve is of the environment's own reward.

    Args:
        trainer: Takes an environment, the seed and the steps. Gives a function from an
            observation to an action.
        env: A `guiderail.envs.CheckedEnv` with one agent.
        seed: The run's.
        steps: The trainer's budget.
        prior: A guide's advice, if there is one.
        reward_scale: The unit in which guidance joins the reward, as `Scales.value`. If it is 0,
            the first reward is the unit, and the trainer's rewards are divided by that.
        coaching: Guidance inside the episodes. If a guide takes over, a tenth of `steps` is set
            aside for it, in whole rollouts. The trainer first runs briefly, to show their size.
        pays_prior: Whether the weighted log prior of each action, less its recent mean, joins the
            reward.
    """
    takes_over = bool(coaching and coaching.takes_over)
    allowance = _guides_allowance(trainer, env, seed, steps) if takes_over else 0
    with ExitStack() as stack:
        training = Training(env, seed, steps, prior, reward_scale, stack, coaching, allowance)
        training.pays_prior = pays_prior
        policy = trainer(LentEnv(training), seed, steps - allowance)

        choose = Player(policy, env)
        taken = training.steps
        share = training.taken_over / max(training.steps, 1) if takes_over else None
        for copy in training.copies:
            choose.reset()
            copy.finish(choose)
    if not training.episodes:
        raise GuiderailError(
            "`trainer`: it played no episode in the `env` that it was given, which alone holds the "
            "guidance. Train on that one, or on `env.spawn()` for more copies"
        )
    width = -(-steps // curves.POINTS)
    end = steps if taken < steps + width else taken // width * width  # where it went on for longer
    unit = reward_scale or training.first_reward
    curve = curves.learning_curve(np.array(training.episodes, float), end, width, share, unit)
    return choose, curve, taken
