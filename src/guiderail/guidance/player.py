"""A guide that plays: it draws an action by its scores, or a skill, which acts until it ends."""

from typing import Any, NamedTuple

from guiderail.guidance.action_scores import ActionScores
from guiderail.guidance.mechanism import Advice
from guiderail.guidance.skills import NO_SKILL, Skills
from guiderail.rl.interfaces import Array, Context, Guidance, Step, where


class Playing(NamedTuple):
    lookup: Any  # the table's
    skill: Array  # the number of the one that is under way


class Player:
    """If `greedy`, it takes its top choice among the legal ones, and chance only breaks a tie."""

    def __init__(
        self, guide: ActionScores, advice: Advice, seed: int, *, greedy: bool = False
    ) -> None:
        task, names = guide.task, guide.names
        self._table: Any = guide.table(advice, seed)
        skills = [name for name in names if name in task.skills]  # they come after any actions
        self._skills = Skills(task, skills) if skills else None
        self._actions, self._greedy, self._plain = (
            task.env.actions,
            greedy,
            len(names) - len(skills),
        )

    def init(self, step: Step) -> Playing:
        return Playing(self._table.init(step), 0 * step.time + NO_SKILL)

    def ask(self, start: Playing, end: Playing) -> Playing | None:
        lookup = self._table.ask(start.lookup, end.lookup)
        return start._replace(lookup=lookup) if lookup else None

    def act(
        self, state: Playing, step: Step, noise: Array, rows: Array, may_draw: Array
    ) -> tuple[Playing, Array, Array]:
        """In some rows, go on with a skill or else, where it may, draw. It says where it acted.

        It does not act where it draws a skill that has nothing to do.
        """
        xp, (lookup, skill) = step.xp, state
        if not self._skills:
            lookup, place = self._draw(lookup, step, noise, rows := rows & may_draw)
            return Playing(lookup, skill), self._actions.named_choices(place), rows
        skill = xp.where(rows & ~step.first, skill, NO_SKILL)
        continued, goes_on = self._skills.act(step, skill)
        lookup, place = self._draw(lookup, step, noise, draws := rows & may_draw & ~goes_on)
        is_plain = place < self._plain
        drawn = xp.where(draws & ~is_plain, place - self._plain, NO_SKILL)
        begun, begins = self._skills.act(step, drawn)
        plain = self._actions.named_choices(place * is_plain)
        skill = xp.where(goes_on, skill, xp.where(begins, drawn, NO_SKILL))
        action = where(goes_on, continued, where(begins, begun, plain))
        return Playing(lookup, skill), action, goes_on | begins | (draws & is_plain)

    def _draw(self, lookup: Any, step: Step, noise: Array, rows: Array) -> tuple[Any, Array]:
        if not step.may_have(rows):
            return lookup, 0 * step.time
        xp, legal, (lookup, scores) = step.xp, step.legal, self._table.look_up(lookup, step, rows)
        if self._skills:
            always = xp.ones((len(legal), scores.shape[1] - self._plain), bool)
            legal = xp.concatenate([legal[:, : self._plain], always], axis=1)
        weights = scores * legal
        if self._greedy:
            weights = legal & (weights == weights.max(axis=1, keepdims=True))
        edges = where(weights.any(axis=1), weights, legal).cumsum(axis=1)
        return lookup, (edges > noise[:, None] * edges[:, -1:]).argmax(axis=1)


class GuideAlone(Guidance):
    """The guide plays every step."""

    def __init__(self, player: Player) -> None:
        self._player = player

    def init(self, step: Step) -> Playing:
        return self._player.init(step)

    def act(self, state: Playing, step: Step, context: Context) -> tuple[Playing, Array, Array]:
        return self._player.act(state, step, context.noise[:, 0], context.may_act, context.may_act)
