"""Takeover: the guide plays some of the steps (jump-start RL, HIVEX's intervention, Terra).

The learner's side is in `rl/rollout.py`: it learns nothing from those steps, and a hand-over is
cut like a time limit.
"""

from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from guiderail.guidance.mechanism import Advice, Problem
from guiderail.guidance.mechanisms.prior import ActionScores, Advisor
from guiderail.guidance.novelty import Visited, resolution
from guiderail.guidance.situations import Situation
from guiderail.guidance.skills import skills_choice
from guiderail.rl.coaching import Coach, CoachedEnv, Coaching, History

FADED = 0.5  # the share of training by which help at the start has ended
# In units of the guide's median episode: the first horizon, and the learner's try after it.
REACH, TRY = 2, 5
TRIAL = 10  # episodes that give the guide's median length
PATIENCE, TURN, REST = 20, 5, 20  # steps
MOST = 0.1  # of all steps, that a guide takes from a learner who is stuck


class Player(Coach):
    """The guide. It draws an action by its scores, or a skill, which then acts until it ends."""

    def __init__(self, problem: Problem, advisor: Advisor, random: np.random.Generator) -> None:
        self._problem, self._advisor, self._random = problem, advisor, random
        self._skill = ""

    def stop(self) -> None:
        self._skill = ""

    def go_on(self, agent: Any) -> np.ndarray | None:
        """With the skill that is under way, if one is."""
        choice = skills_choice(self._problem, self._skill, agent) if self._skill else None
        self._skill = "" if choice is None else self._skill
        return choice

    def act(self, agent: Any) -> np.ndarray | None:
        """None, if it draws a skill that has nothing to do."""
        if (choice := self.go_on(agent)) is not None:
            return choice
        own, names = self._problem, self._advisor.names
        legal = np.ones(len(names), bool)
        if names[0] not in own.skills:
            legal[: len(agent.legal)] = agent.legal
        scores = self._advisor.scores(*own.reader.read(agent.observation, agent.info)) * legal
        edges = np.cumsum(scores if scores.any() else legal)
        place = int(edges.searchsorted(self._random.random() * edges[-1], "right"))
        if names[place] not in own.skills:
            return own.env.named_choice(place)
        self._skill = names[place]
        return self.go_on(agent)


class AtStart(Coach):
    """The guide plays the first h steps. h is uniform up to a horizon, which falls to zero.

    Until it has, the learner gets a short try. Episodes that it fails are otherwise so much longer
    than the guide's that few would be helped.
    """

    def __init__(self, player: Player, history: History, length: float, strength: float) -> None:
        top = strength * REACH * length * max(0.0, 1 - history.progress / FADED)
        self._player, self._left = player, int(history.random.random() * (top + 1))
        self._try = TRY * length if top else np.inf

    def cuts_short(self) -> bool:
        return -self._left >= self._try

    def act(self, agent: Any) -> np.ndarray | None:
        self._left -= 1
        return self._player.act(agent) if self._left >= 0 else None


class WhenStuck(Coach):
    """The guide plays a short turn, finishes any skill, and rests."""

    def __init__(
        self,
        player: Player,
        history: History,
        most: float,
        stuck: Callable[..., bool] | None,
        visited: Visited,
    ) -> None:
        self._player, self._most, self._users_test = player, most, stuck
        self._steps, self._taken, self._earned = history.steps, history.taken_over, history.earned
        self._visited, self._rewards = visited, deque[float](maxlen=PATIENCE)
        self._left, self._rest, self._playing = 0, 0, False
        self._idle = True  # the learner has had no reward and no cost in this episode

    def reward(self, agent: Any) -> float:
        self._steps, self._taken = self._steps + 1, self._taken + agent.taken_over
        self._earned += agent.reward
        self._rewards.append(agent.reward)
        self._idle &= agent.taken_over or not agent.reward
        return 0.0

    def act(self, agent: Any) -> np.ndarray | None:
        if self._visited.is_new(agent.inputs):
            self._rewards.clear()
        self._rest -= 1
        if not self._playing and self._rest <= 0 and self._affords(TURN) and self._stuck(agent):
            self._playing, self._left = True, TURN
        if not self._playing:
            return None
        self._left -= 1
        play = self._player.act if self._left >= 0 else self._player.go_on
        if (choice := play(agent) if self._affords(1) else None) is None:
            self._playing, self._rest = False, REST
            self._player.stop()
        return choice

    def _affords(self, steps: int) -> bool:
        return self._taken + steps <= self._most * (self._steps + steps)

    def _stuck(self, agent: Any) -> bool:
        """Many steps brought no new observation, and no more than the usual reward.

        Where moving has a cost, doing nothing earns more than is usual. That is stuck too.
        """
        if self._users_test:
            return self._users_test(agent.observation, agent.info)
        if len(self._rewards) < PATIENCE:
            return False
        recent, usual = sum(self._rewards) / PATIENCE, self._earned / self._steps
        return self._idle or recent <= usual + 1e-9 * abs(usual)


class Takeover(ActionScores):
    reads = ("noise", "calibration", "when", "stuck", "skills")
    acts = True
    method = (
        "Takeover: the guide plays some steps, drawing by its scores. They count against the "
        "budget, and the learner learns nothing from them. Learning curves come from the one "
        "training episode in four that is fixed beforehand to have no help."
    )

    @property
    def names(self) -> tuple[str, ...]:
        """A model picks among the skills, if there are any. A rule may name either kind."""
        own = self.problem
        scripted = not (own.model or own.prompt)
        return (*own.actions, *own.skills) if scripted else own.skills or own.actions

    def situations(self) -> Sequence[Situation]:
        own, names = self.problem, self.names
        if not own.skills:
            return super().situations()
        every = (*own.actions, *own.skills)  # as the rule numbers them

        def among_names(ruled: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(names.index(every[at]) for at in ruled if every[at] in names)

        return [
            one.model_copy(update={"legal": None, "ruled": among_names(one.ruled)})
            for one in own.situations.seen
        ]

    def scripted(self) -> Advice:
        return self._with_timing(super().scripted())

    def ask(self) -> Advice:
        """Its twins keep the horizon or the resolution, and so have the same timing."""
        return self._with_timing(super().ask())

    def _with_timing(self, advice: Advice) -> Advice:
        from guiderail.rl.playing import play  # planning does without pandas

        if self.keys.when == "stuck":
            if "stuck" in self.problem.reader.functions:
                return advice
            return advice | {"resolution": resolution(self.problem.env, self.problem.samples)}
        env: Any = CoachedEnv(self.problem.env, self.alone(advice, seed=0))
        idle = partial(env.random_choice, named=True)
        lengths = play(idle, env, seed=0, episodes=TRIAL, phase="validation")["steps"]
        return advice | {"horizon": float(lengths.median())}

    def coaching(self, advice: Advice, strength: float, seed: int) -> Coaching:
        advisor, stuck = self.advisor(advice, seed), self.problem.reader.functions.get("stuck")

        def begin(_: Any, history: History) -> Coach:
            player = Player(self.problem, advisor, history.random)
            if self.keys.when == "start":
                return AtStart(player, history, advice["horizon"], strength)
            visited = Visited(**advice.get("resolution", {}))
            return WhenStuck(player, history, strength * MOST, stuck, visited)

        return Coaching(begin, takes_over=True)

    def alone(self, advice: Advice, seed: int) -> Coaching:
        player = partial(Player, self.problem, self.advisor(advice, seed))
        return Coaching(lambda _, history: player(history.random), takes_over=True)
