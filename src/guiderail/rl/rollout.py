"""One step of guided play, and the rollout that repeats it on the host."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from guiderail.rl.interfaces import (
    Actor,
    Array,
    Context,
    Envs,
    Guidance,
    HostEnvs,
    State,
    Step,
    where,
)

UNHELPED = 4  # in training, no guide takes over in one episode of so many
ENDLESS = 2**31 - 1  # as a number of episodes
GUIDANCE_NOISE = 2  # numbers for each row and step


class Carry(NamedTuple):
    """All that one step hands to the next."""

    env: State
    step: Step
    policy: State
    guidance: State

    @classmethod
    def blank(cls, envs: Envs, guidance: Guidance, policy: State = ()) -> "Carry":
        state, step = envs.blank()
        return cls(state, step, policy, guidance.init(step))


class Transition(NamedTuple):
    """What happened in one step. A part that the guidance has no hand in is None."""

    step: Step
    memory: State  # with which the policy met it
    action: Array  # the policy's own
    played: Array  # what the guidance made of it
    taken_over: Array
    situations: State
    shaping: Array  # in units of reward
    record: State
    next_step: Step


class Play:
    """A batch of environments with guidance in it.

    Args:
        training: Only in training are episodes cut short, and are some spared all help. Which
            ones is fixed beforehand, so that they are a fair sample for the learning curve.
    """

    def __init__(self, envs: Envs, guidance: Guidance, *, training: bool) -> None:
        self.envs, self.guidance, self._training = envs, guidance, training
        self.takes_over, self._adjusts = guidance.overrides("act"), guidance.overrides("adjust")
        self._begins, self.shapes = guidance.overrides("begin"), guidance.overrides("reward")
        self.attends = guidance.overrides("attend")
        self._cuts = training and guidance.overrides("cuts_short")

    def transition(
        self, carry: Carry, actor: Actor, progress: Any, noise: Array, episodes: Any = ENDLESS
    ) -> tuple[Carry, Transition]:
        """Begin episodes that are due and numbered below `episodes`, and take one step."""
        carry = self.restart(carry, episodes)
        return self.step(self.attend(carry) if self.attends else carry, actor, progress, noise)

    def restart(self, carry: Carry, episodes: Any) -> Carry:
        return Carry(*self.envs.restart(carry.env, carry.step, episodes), *carry[2:])

    def attend(self, carry: Carry) -> Carry:
        return carry._replace(guidance=self.guidance.attend(carry.guidance, carry.step))

    def step(
        self, carry: Carry, actor: Actor, progress: Any, noise: Array
    ) -> tuple[Carry, Transition]:
        env, step = carry.env, carry.step
        may_act = step.active
        if self.takes_over and self._training and self.guidance.spares_episodes:
            may_act = may_act & (step.episode % UNHELPED > 0)
        state, guided, taken = self.consult(carry.guidance, step, Context(progress, noise, may_act))
        memory = () if isinstance(carry.policy, tuple) else carry.policy * ~step.first[:, None]
        policy, action = actor(memory, step)
        return self.advance(Carry(env, step, policy, state), action, guided, taken, memory)

    def consult(self, state: State, step: Step, context: Context) -> tuple[State, Array, Array]:
        """Before the policy acts: the guidance's state, its actions, and the rows that it takes."""
        if self._begins and step.may_have(step.first):
            state = self.guidance.begin(state, step, context)
        if not self.takes_over:
            return state, None, None
        state, action, taken_over = self.guidance.act(state, step, context)
        return state, action, taken_over & context.may_act

    def advance(
        self, carry: Carry, action: Array, guided: Array, taken_over: Array, memory: State = ()
    ) -> tuple[Carry, Transition]:
        """Step the environments, given what the policy and the guide chose."""
        guidance, (env, step, policy, state) = self.guidance, carry
        played = guidance.adjust(state, step, action) if self._adjusts else None
        if self.takes_over:
            played = where(taken_over, guided, action if played is None else played)
        acting = Step._make((*step[:-1], action if played is None else played))
        situations, shaping = guidance.situations(acting), None
        env, next_step = self.envs.step(env, step, acting.action)
        if self.shapes:
            state, shaping = guidance.reward(state, acting, next_step)
            shaping = step.xp.where(step.active, shaping, 0.0)
        if self._cuts:
            next_step = self.envs.cut(next_step, guidance.cuts_short(state, next_step))
        after = shaping, guidance.record(state, next_step), next_step
        transition = Transition(step, memory, action, played, taken_over, situations, *after)
        return Carry(env, next_step, policy, state), transition


def play(
    envs: Envs,
    actor: Actor,
    guidance: Guidance | None = None,
    *,
    seed: int = 0,
    episodes: int = ENDLESS,
    steps: float = np.inf,
) -> Iterator[Transition]:
    """Whole episodes on the host, outside training.

    Args:
        seed: Of the guidance's chance.
        episodes: How many.
        steps: No episode begins once so many have been taken.
    """
    game = Play(envs, guidance or Guidance(), training=False)
    carry, random = Carry.blank(envs, game.guidance), np.random.default_rng([seed, 1])
    while True:
        last, shape = episodes if steps > 0 else 0, (len(carry.step.over), GUIDANCE_NOISE)
        if carry.step.over.all() and carry.step.episode.min() + envs.num_envs >= last:
            return
        noise = random.random(shape) if guidance else None
        carry, transition = game.transition(carry, actor, 0.0, noise, last)
        steps -= np.count_nonzero(~transition.step.over) / envs.agents
        yield transition


class Rollout(NamedTuple):
    """What a learner keeps of its transitions, with time as the first axis."""

    inputs: Array
    legal: Array
    memory: State
    active: Array
    episode: Array
    action: Array
    played: Array
    taken_over: Array
    situations: State
    reward: Array
    shaping: Array
    terminated: Array
    truncated: Array
    bootstrap: Array  # where time ran out, the value of what came next
    over: Array
    time: Array
    score: Array
    record: State

    @classmethod
    def row(cls, transition: Transition, bootstrap: Array) -> "Rollout":
        step, memory, action, played, taken_over, situations, shaping, record, after = transition
        return cls(
            *(step.inputs, step.legal, memory, step.active, step.episode),
            *(action, played, taken_over, situations, after.reward, shaping),
            *(after.terminated, after.truncated, bootstrap, after.over, after.time, after.score),
            record,
        )


class Noise(NamedTuple):
    """All the chance of a rollout, with time as the first axis."""

    policy: Array
    guidance: Array


def on_host(memory: State) -> State:
    """NumPy clears a few rows far faster than JAX does outside `jit`."""
    return () if isinstance(memory, tuple) else np.asarray(memory)


def _stacked(steps: tuple[Any, ...]) -> Any:
    import jax  # `play` does without it

    if isinstance(steps[0], np.ndarray):
        return np.array(steps)
    return jax.tree.map(lambda *leaves: np.array(leaves), *steps)


class HostRollouts:
    """Steps the batch from Python, with one compiled call of the policy for each step.

    Args:
        act: From weights, the policy's carry, inputs, legal actions and noise, to carry and action.
        value: From weights, that carry and inputs.
    """

    def __init__(self, game: Play, act: Callable[..., Any], value: Callable[..., Array]) -> None:
        self.game, self._act, self._value = game, act, value

    def collect(
        self, carry: Carry, params: Any, noise: Noise, progress: float, episodes: int = ENDLESS
    ) -> tuple[Carry, Rollout]:
        """As many steps as `noise` has. It stops early if no episode is left to play."""

        def actor(noise: Array, policy: State, step: Step) -> tuple[State, Array]:
            policy, action = self._act(params, policy, step.inputs, step.legal, noise)
            return on_host(policy), np.asarray(action)

        rows, nothing = [], np.zeros(len(carry.step.over), np.float32)
        for own, guides in zip(*noise, strict=True):
            carry, transition = self.game.transition(
                carry, partial(actor, own), progress, guides, episodes
            )
            step, bootstrap = carry.step, nothing
            if step.may_have(step.truncated):
                value = self._value(params, carry.policy, step.inputs)
                bootstrap = step.truncated * np.asarray(value)
            rows.append(Rollout.row(transition, bootstrap))
            if not episodes and step.over.all():
                break
        return carry, Rollout._make(map(_stacked, zip(*rows, strict=True)))

    @property
    def _envs(self) -> HostEnvs:
        return self.game.envs  # type: ignore[return-value]

    def save(self, carry: Carry) -> State:
        return self._envs.save(carry.env, carry.step), carry.policy, carry.guidance

    def restore(self, saved: State) -> Carry:
        return Carry(*self._envs.restore(saved[0]), *saved[1:])
