"""Takeover: the guide plays some of the steps (jump-start RL, HIVEX's intervention, Terra).

The learner's side is in `rl/learner.py`: it learns nothing from those steps, and a hand-over is
cut like a time limit.
"""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple

import numpy as np

from guiderail.envs.adapters.random_play import random_actor
from guiderail.guidance.action_scores import ActionScores
from guiderail.guidance.mechanism import Advice, StudentKeys
from guiderail.guidance.player import GuideAlone, Player, Playing
from guiderail.guidance.visits import ExactNovelty, NearNovelty, resolution
from guiderail.io.settings import AnyCase
from guiderail.rl.interfaces import Array, Context, Guidance, State, Step
from guiderail.rl.rollout import play

if TYPE_CHECKING:
    from guiderail.envs.situations import Situation

FADED = 0.8  # the share of training by which help at the start has ended
# In units of the guide's median episode: the first horizon, and the learner's try after it.
REACH, TRY = 1.5, 1
TRIAL = 10  # episodes that give the guide's median length
PATIENCE, TURN, REST = 20, 5, 20  # steps
MOST = 0.1  # of all steps, that a guide takes from a learner who is stuck
ROUNDING = 1e-5  # of a mean reward


class TakeoverKeys(StudentKeys):
    """Those of `takeover`.

    Attributes:
        when: For `takeover`: whether the guide plays the start of an episode, or when the learner
            is stuck.
    """

    when: Annotated[Literal["start", "stuck"], AnyCase] = "start"


class Helping(Guidance):
    """Its state has the guide's, as `playing`."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def ask(self, start: State, end: State) -> State | None:
        playing = self._player.ask(start.playing, end.playing)
        return start._replace(playing=playing) if playing else None


class Start(NamedTuple):
    playing: Playing
    hand_over: Array  # the time at which the learner gets the episode
    deadline: Array  # and that at which it is cut short


class AtStart(Helping):
    """The guide plays the first h steps. h is uniform up to a horizon, which falls to zero.

    Until it has, the learner gets a short try. Episodes that it fails are otherwise so much longer
    than the guide's that few would be helped. Each reward starts that try afresh, so that a learner
    who outlives a poor guide plays on.
    """

    fades = True

    def __init__(self, player: Player, length: float, strength: float) -> None:
        super().__init__(player)
        self._length, self._strength = length, strength

    def init(self, step: Step) -> Start:
        return Start(self._player.init(step), 0 * step.reward, 0 * step.reward + np.inf)

    def begin(self, state: Start, step: Step, context: Context) -> Start:
        xp = step.xp
        top = self._strength * REACH * self._length * xp.maximum(1 - context.progress / FADED, 0)
        hand_over = step.time + xp.floor(context.noise[:, 1] * (top + 1))
        deadline = xp.where(context.may_act & (top > 0), hand_over + TRY * self._length, np.inf)
        return Start(
            state.playing,
            xp.where(step.first, hand_over, state.hand_over),
            xp.where(step.first, deadline, state.deadline),
        )

    def act(self, state: Start, step: Step, context: Context) -> tuple[Start, Array, Array]:
        rows = context.may_act & (step.time < state.hand_over)
        noise = context.noise[:, 0]
        playing, action, acting = self._player.act(state.playing, step, noise, rows, rows)
        renewed = step.xp.maximum(state.deadline, step.time + TRY * self._length + 1)
        deadline = step.xp.where(step.reward > 0, renewed, state.deadline)
        return Start(playing, state.hand_over, deadline), action, acting

    def cuts_short(self, state: Start, step: Step) -> Array:
        return step.time >= state.deadline


class Watch(NamedTuple):
    """What tells that a learner is stuck, where the user gives no test."""

    visits: State
    rewards: Array  # the last few
    usual: Array  # the mean of all in the run
    quiet: Array  # steps since an observation was new
    idle: Array  # the learner has had no reward and no cost in this episode


class Stuck(NamedTuple):
    playing: Playing
    steps: Array  # of the run
    taken: Array  # by the guide
    acting: Array  # it took the last step
    turn_ends: Array  # times
    rest_ends: Array
    watch: Watch | None


class WhenStuck(Helping):
    """The guide plays a short turn, finishes any skill, and rests.

    Args:
        most: The share of all steps that it may take.
        test: The user's, or else what tells whether an observation is new.
    """

    def __init__(
        self, player: Player, most: float, test: Callable[..., Any] | ExactNovelty | NearNovelty
    ) -> None:
        super().__init__(player)
        self._most, self._test = most, test

    def init(self, step: Step) -> Stuck:
        zero, no, watch = 0 * step.time, step.active & False, None
        if not callable(self._test):
            rewards = step.xp.zeros((len(zero), PATIENCE))
            watch = Watch(self._test.init(step), rewards, 0 * step.reward, zero, no)
        return Stuck(self._player.init(step), zero, zero, no, zero, zero, watch)

    def act(self, state: Stuck, step: Step, context: Context) -> tuple[Stuck, Array, Array]:
        xp, going_on = step.xp, state.acting & ~step.first
        steps, rest_ends = state.steps + step.active, state.rest_ends * ~step.first

        def affords(more: int) -> Array:
            return context.may_act & (state.taken + more <= self._most * (state.steps + more))

        ready = ~going_on & (step.time >= rest_ends) & affords(TURN)
        watch, stuck = self._is_stuck(state, step, ready)
        turn_ends = xp.where(stuck, step.time + TURN, state.turn_ends)
        rows, may_draw = (going_on | stuck) & affords(1), step.time < turn_ends
        noise = context.noise[:, 0]
        playing, action, acting = self._player.act(state.playing, step, noise, rows, may_draw)
        rest_ends = xp.where((going_on | stuck) & ~acting, step.time + REST, rest_ends)
        state = Stuck(playing, steps, state.taken + acting, acting, turn_ends, rest_ends, watch)
        return state, action, acting

    def _is_stuck(self, state: Stuck, step: Step, rows: Array) -> tuple[Watch | None, Array]:
        """Many steps brought no new observation, and no more than the usual reward.

        Where moving has a cost, doing nothing earns more than is usual. That is stuck too.
        """
        if callable(self._test):
            return None, step.map(self._test, rows, False)
        watch: Any = state.watch
        visits, new = self._test.is_new(watch.visits, step)
        quiet, idle = (watch.quiet + 1) * ~new, watch.idle | step.first
        no_gain = watch.rewards.mean(axis=1) <= watch.usual + ROUNDING * abs(watch.usual)
        watch = Watch(visits, watch.rewards, watch.usual, quiet, idle)
        return watch, rows & (quiet >= PATIENCE) & (idle | no_gain)

    def reward(self, state: Stuck, step: Step, next_step: Step) -> tuple[Stuck, Array]:
        """It pays nothing, and only watches."""
        if not (watch := state.watch):
            return state, 0.0
        xp, reward = step.xp, next_step.reward
        rewards = xp.concatenate([watch.rewards[:, 1:], reward[:, None]], axis=1)
        usual = watch.usual + step.active * (reward - watch.usual) / xp.maximum(state.steps, 1)
        idle = watch.idle & (state.acting | (reward == 0))
        return state._replace(watch=Watch(watch.visits, rewards, usual, watch.quiet, idle)), 0.0


class Takeover(ActionScores):
    Options = TakeoverKeys
    reads = ("noise", "calibration", "stuck", "skills", "picture")
    acts = True
    method = (
        "Takeover: the guide plays some steps, drawing by its scores. They count against the "
        "budget, and the learner learns nothing from them. Learning curves come from the one "
        "training episode in four that is fixed beforehand to have no help."
    )

    @property
    def names(self) -> tuple[str, ...]:
        """A model picks among the skills, if there are any. A rule may name either kind."""
        scripted = not (self.problem.model or self.problem.prompt)
        return self.task.reader.names if scripted else tuple(self.task.skills) or self.task.actions

    def situations(self) -> Sequence["Situation"]:
        if not self.task.skills:
            return super().situations()
        names, every = self.names, self.task.reader.names

        def among_names(ruled: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(names.index(every[at]) for at in ruled if every[at] in names)

        return [
            one.model_copy(update={"legal": None, "ruled": among_names(one.ruled)})
            for one in self.task.situations.seen
        ]

    def scripted(self) -> Advice:
        return self._with_timing(super().scripted())

    def ask(self) -> Advice:
        """Its twins keep the horizon or the resolution, and so have the same timing."""
        return self._with_timing(super().ask())

    def _with_timing(self, advice: Advice) -> Advice:
        if self.keys.when == "stuck":
            return advice if self.task.stuck else advice | {"resolution": resolution(self.task)}
        env, random, lengths = self.task.env, np.random.default_rng(0), []
        idle = random_actor(env, lambda step: [random] * len(step.over))
        with env.batch(TRIAL if env.is_batched else 1, "validation", 0) as envs:
            for step, *_, after in play(envs, idle, self.alone(advice, seed=0), episodes=TRIAL):
                lengths += after.time[after.over & ~step.over].tolist()
        return advice | {"horizon": float(np.median(lengths))}

    def guidance(self, advice: Advice, strength: float, seed: int) -> Guidance:
        player = Player(self, advice, seed)
        if self.keys.when == "start":
            return AtStart(player, advice["horizon"], strength)
        if self.task.stuck:
            return WhenStuck(player, strength * MOST, self.task.reader.functions["stuck"])
        near = advice.get("resolution")
        novelty = NearNovelty(**near) if near else ExactNovelty()
        return WhenStuck(player, strength * MOST, novelty)

    def alone(self, advice: Advice, seed: int) -> GuideAlone:
        return GuideAlone(Player(self, advice, seed))
