"""One copy of the user's environment, behind checks that explain what is wrong with it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
from gymnasium.spaces import Discrete
from jaxtyping import Bool, Float

from guiderail.envs.adapters.actions import actions_in, with_names
from guiderail.envs.adapters.drivers import MASK, Result
from guiderail.envs.adapters.goals import Goals
from guiderail.envs.adapters.hangs import warn_of_hangs
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.making import make_driver
from guiderail.envs.adapters.score import recorded_score
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError

Phase = Literal["sample", "train", "test", "validation"]
PHASES = get_args(Phase)


@dataclass(slots=True)
class Agent:
    """What one agent sees, and what the last step brought it."""

    inputs: Float[np.ndarray, "inputs"]  # the observation, for the network
    legal: Bool[np.ndarray, "names"]
    observation: Any = None
    info: Mapping[str, Any] = field(default_factory=dict)
    active: bool = False  # it is to act
    reward: float = 0.0
    truncated: bool = False  # time ran out, and the task would have gone on
    seen: Any = None  # the observation, with the goals that are achieved, if there are any
    holds: Any = None  # for each goal, whether its test is true now
    achieved: Any = False  # whether it has been true in this episode
    taken_over: bool = False  # a guide takes its next step
    life_lost: bool = False  # for a learner the episode ended here, though the game goes on

    def become(self, other: "Agent") -> None:
        """In place, since learners keep their agents from one episode to the next."""
        for part in fields(self):
            setattr(self, part.name, getattr(other, part.name))


class CheckedEnv(AbstractContextManager["CheckedEnv"]):
    """One copy of a user's environment, as `guiderail.rl.learn` takes it. Use it in a `with`.

    It has a list of `agents`, each with its `observation`, `info` and `legal` actions. Its
    `reward_sum` is the mean of what they were paid. Its `episode_return` is the score that the
    environment records, or else that sum. What breaks the interface's contract gives a message.

    Args:
        spec: Which environment.
    """

    steps: int  # of this episode
    reward_sum: float
    episode_return: float
    over: bool

    def __init__(self, spec: EnvSpec) -> None:
        warn_of_hangs()
        self.spec, self._subject = spec, f"`environment`: {spec.environment}:"
        self._driver = driver = make_driver(spec, self._subject)
        self.backend, self.space = driver.backend, driver.observation_space
        self._goals = Goals(spec.goals, self.space) if spec.goals else None
        self.space = self._goals.space if self._goals else self.space
        self.encoder = Encoder(self.space, spec.flatten)
        named = with_names(spec, driver.action_space)
        self.names, self.actions = named.actions, actions_in(driver.action_space, named)
        self.num_actions, self.points = len(self.names), self.actions.points
        own = spec.MAX_EPISODE if driver.has_time_limit else spec.LONGEST
        self.limit = spec.max_episode_steps or own
        self._all, blank = np.ones(self.num_actions, bool), np.zeros(self.encoder.size, np.float32)
        self._absent = Agent(blank, self._all)
        self.agents = [Agent(blank, self._all) for _ in range(driver.agents)]
        self._has_own_score = self._has_lacked_score = False  # in some episode

    def __exit__(self, *_: object) -> None:
        self._driver.close()

    @contextmanager
    def copies(self, count: int) -> Iterator[list["CheckedEnv"]]:
        """New ones, which are closed afterwards.

        Args:
            count: How many.
        """
        with ExitStack() as stack:
            made = [stack.enter_context(CheckedEnv(self.spec)) for _ in range(count)]
            if len({id(env._driver.env) for env in (self, *made)}) <= count:
                raise self._fault("gave the same object twice; it must make a new one in each call")
            yield made

    @cached_property
    def jitted(self) -> Any:
        """If it is written in JAX, its pure `init` and `step`. Otherwise None."""
        if self.backend != "jax" or self._goals:  # their tests are plain Python
            return None
        from guiderail.envs.adapters.jitted import JittedEnv

        return JittedEnv(self._driver.env, self.encoder, self.actions, self.spec.masks, self.limit)

    @property
    def endless(self) -> bool:
        """This episode was cut off by guiderail's own limit."""
        return self.steps >= self.limit and not self.spec.max_episode_steps

    @property
    def changes(self) -> dict[str, float]:
        """What made a finished episode differ from the plain task, as columns for its row.

        Only those that apply are there: `masked_steps`, `lives_lost`, the `reward_sum` if the
        return is another, and the keys of `cut`.
        """
        counts = {"masked_steps": self._masked_steps, "lives_lost": self._lives_lost}
        found: dict[str, float] = {name: count for name, count in counts.items() if count}
        if self._score_differs:
            found["reward_sum"] = self.reward_sum
        if any(agent.truncated for agent in self.agents):
            found |= self.cut(self.steps)
        return found

    def cut(self, steps: int) -> dict[str, float]:
        """Which limit truncated an episode, with its length.

        It is `cut_at` for `max_episode_steps`, `endless_at` for guiderail's own limit, and
        `truncated_at` if the environment did not wait for `max_episode_steps`.

        Args:
            steps: The episode's length.
        """
        if self.spec.max_episode_steps:
            return {"cut_at" if steps >= self.limit else "truncated_at": steps}
        return {"endless_at": steps} if steps >= self.limit else {}

    @property
    def _score_differs(self) -> bool:
        """By more than a sum in single precision could."""
        return abs(self.episode_return - self.reward_sum) > 1e-4 * self._turnover

    @staticmethod
    def seed_of(phase: Phase, seed: int, episode: int) -> int:
        """What the environment is seeded with.

        Args:
            phase: `sample`, `train`, `validation` or `test`. Each has episodes of its own.
            seed: The run's.
            episode: Its number in the run.
        """
        entropy = np.random.SeedSequence([PHASES.index(phase), seed, episode])
        return int(entropy.generate_state(1)[0]) // 2

    def reset(self, phase: Phase, seed: int, episode: int) -> None:
        """Begin an episode. Every arm gets the same ones.

        Args:
            phase: As in `seed_of`.
            seed: Likewise.
            episode: Likewise.
        """
        self.steps = self._masked_steps = self._lives_lost = 0
        self.reward_sum = self._turnover = 0.0
        for agent in self.agents:
            agent.become(self._absent)
        self._see(self._driver.reset(self.seed_of(phase, seed, episode)))
        if self.over:
            raise self._fault("an episode began with no agent to act")

    def step(self, choices: Sequence[np.ndarray] | np.ndarray) -> None:
        """Act. The episode may then be `over`.

        Args:
            choices: For each agent, the place of a named action or, if they are continuous, a
                point from -1 to 1.
        """
        self.steps += 1
        self._see(self._driver.step([*map(self.actions.for_environment, choices)]))
        self.agents[0].life_lost = self._driver.life_lost and not self.over
        self._lives_lost += self._driver.life_lost
        if self.over and self._driver.score is None:
            self._read_score()

    def _read_score(self) -> None:
        """From the last info, where the environment writes it there by itself."""
        scores = [recorded_score(agent.info) for agent in self.agents]
        if known := [score for score in scores if score is not None]:
            self.episode_return = sum(known) / len(known)
        self._has_own_score |= self._score_differs
        self._has_lacked_score |= not known
        if self._has_own_score and self._has_lacked_score:
            raise self._fault(
                'some of its episodes end with a score in `info["episode"]["r"]` that is not the '
                "sum of their rewards, and others with none, so they cannot be compared. Record "
                "it with Gymnasium's `RecordEpisodeStatistics`, below any wrapper that changes "
                "rewards or ends episodes"
            )

    def cut_short(self) -> None:
        """After a step: end the episode, as a time limit would."""
        for agent in self.agents:
            agent.truncated, agent.active = agent.truncated or agent.active, False
        self.over = True

    def named_choice(self, place: int) -> np.ndarray:
        """A named action, as `step` takes it.

        Args:
            place: In `names`.
        """
        return np.array(place) if self.points is None else self.points[place]

    def random_choice(
        self, agent: Agent, random: np.random.Generator, *, named: bool
    ) -> np.ndarray:
        """A legal action, as `step` takes it.

        Args:
            agent: One of `agents`.
            random: Draws it.
            named: Whether a continuous action is one of the named ones, or anywhere in its range.
        """
        if self.points is not None and not (named and self.spec.actions):
            return random.uniform(-1, 1, (len(self.points[0]),))
        legal = np.flatnonzero(agent.legal)
        return self.named_choice(legal[random.integers(len(legal))])

    def _see(self, results: Sequence[Result]) -> None:
        self.over, masked = True, False
        for agent, result in zip(self.agents, results, strict=True):
            if result is None:
                agent.active, agent.reward, agent.truncated = False, 0.0, False
                continue
            observation, reward, terminated, truncated, agent.info = result
            try:
                agent.reward = reward if type(reward) is float else np.asarray(reward, float).item()
                alive = not terminated
                agent.truncated = alive and bool(truncated or self.steps >= self.limit)
            except (TypeError, ValueError):
                raise self._fault(
                    "step should give one number as the reward, and true or false as terminated "
                    f"and truncated, not {brief(result[1:4])}"
                ) from None
            if not math.isfinite(agent.reward):
                raise self._fault(f"gave a reward of {agent.reward}")
            agent.active = alive and not agent.truncated
            if alive or observation is not None:
                self._observe(agent, observation)
            agent.legal = self._mask(agent) if agent.active and self.spec.masks else self._all
            masked |= agent.legal is not self._all and not agent.legal.all()
            self.reward_sum += agent.reward / len(self.agents)
            self._turnover += abs(agent.reward)
            self.over &= not agent.active
        self._masked_steps += masked
        self.episode_return = self.reward_sum if self._driver.score is None else self._driver.score

    def _observe(self, agent: Agent, observation: Any) -> None:
        agent.observation = agent.seen = observation
        try:
            if self._goals:
                agent.holds = self._goals.holding(observation, agent.info)
                agent.achieved = agent.achieved | agent.holds
                agent.seen = self._goals.shown(observation, agent.achieved)
            agent.inputs = self.encoder(agent.seen)
            if np.count_nonzero(np.isfinite(agent.inputs)) == len(agent.inputs):  # `all` is slower
                return
        except (AttributeError, LookupError, TypeError, ValueError):
            pass
        space = self._driver.observation_space
        raise self._fault(f"gave {brief(observation)}, which is not in {brief(space)}")

    def _mask(self, agent: Agent) -> np.ndarray:
        """In the info or in the observation: libraries differ."""
        seen = agent.observation
        mask = agent.info.get(MASK, seen.get(MASK) if isinstance(seen, dict) else None)
        if mask is None:
            return self._all
        space = self.actions.space
        if not isinstance(space, Discrete) or np.shape(mask) != (space.n,):
            raise self._fault(
                f"its action mask {brief(mask)} should have one value for each Discrete action; "
                "`masks: false` ignores it"
            )
        legal = np.array(mask, bool)[self.actions.places]
        if not legal.any():
            raise self._fault(f"its mask allows none of `actions` at {brief(seen)}")
        return legal

    def _fault(self, message: str) -> GuiderailError:
        return GuiderailError(f"{self._subject} {message}")
