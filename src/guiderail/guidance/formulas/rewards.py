"""How a formula reaches the learner: as a potential, or as a reward of its own."""

from itertools import accumulate
from typing import TYPE_CHECKING, Any

import numpy as np

from guiderail.guidance.formulas.expression import Expression
from guiderail.guidance.formulas.features import actions_as_rows, irregular
from guiderail.guidance.formulas.graph import reached
from guiderail.guidance.mechanism import Advice, Problem
from guiderail.guidance.shaping import Scale, Shaped, Shaping
from guiderail.rl.interfaces import Array, State, Step

if TYPE_CHECKING:
    from guiderail.envs import Task


def expression_of(advice: Advice) -> Expression:
    """Its formula, with any `signs` and `names` that scrambling gave it."""
    known = [*advice.get("widths", ()), *advice.get("action", ())]
    terms, names = Expression.parse(advice["formula"], known).terms, advice.get("names", {})
    for node in reached(term.node for term in terms):
        node.what = names.get(node.what, node.what)
    pairs = zip(terms, advice.get("signs", [1] * len(terms)), strict=True)
    return Expression(tuple(term._replace(sign=term.sign * sign) for term, sign in pairs))


class _Inputs:
    """Reads some features of a step, and its action, as one row of numbers."""

    def __init__(self, task: "Task", names: list[str], advice: Advice) -> None:
        self._task, self._actions = task, [n for n in names if n in advice.get("action", ())]
        widths = advice.get("widths", {})
        self._widths = {name: widths.get(name, 1) for name in names if name not in self._actions}
        self._blank = [0.0] * sum(self._widths.values())

    def _row(self, obs: Any, info: Any) -> list[Any]:
        features, row = self._task.reader.functions["features"](obs, info), list[Any]()
        for name, width in self._widths.items():
            value = features.get(name, [])
            numbers = value if isinstance(value, list) else [value]
            if len(numbers) != width:
                raise irregular(name)
            row += numbers
        return row

    def table(self, step: Step, rows: Array, no_action: float = 0.0) -> Array:
        table = step.map(self._row, rows, self._blank)
        if not self._actions:
            return table
        if step.action is None:
            action = step.xp.full((len(table), self._task.env.actions.named[0].size), no_action)
        else:
            action = actions_as_rows(self._task, step.action)
        return step.xp.concatenate([table, action], axis=1)

    def by_name(self, table: Array) -> dict[str, Array]:
        ends = zip(self._widths.items(), accumulate(self._widths.values()), strict=True)
        features = {name: table[:, end - width : end] for (name, width), end in ends}
        return features | dict.fromkeys(self._actions, table[:, len(self._blank) :])


class FormulaReward(Shaping):
    """The formula is of the state that a step reaches, and of the action that led there.

    As a potential, it is scaled by its spread. As a reward, it keeps its sign, and is divided by
    its own typical return. Where it is not finite, either is 0.
    """

    def __init__(self, problem: Problem, advice: Advice, strength: float) -> None:
        self._is_potential = problem.keys.reward == "shape"
        super().__init__(strength, problem.gamma, problem.keys.bonus or not self._is_potential)
        self.replaces_reward = problem.keys.reward == "replace"
        self._formula, self._scale = expression_of(advice), Scale(*advice["scale"])
        self._inputs = _Inputs(problem.task, sorted(self._formula.names), advice)
        self._unit = advice.get("unit", 1.0)

    def reward(self, state: Shaped, step: Step, next_step: Step) -> tuple[Shaped, Array]:
        next_step = next_step._replace(action=step.action)
        if self._is_potential:
            return super().reward(state, step, next_step)
        # Unlike a potential, it is paid for an episode's last step too.
        return state, self.strength * self.measure(None, next_step, step.active)[1]

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        xp = step.xp
        values = self._formula.values(self._inputs.by_name(self._inputs.table(step, rows)), xp)
        if not self._is_potential:
            return inner, xp.where(xp.isfinite(values), values / self._unit, 0.0)
        return inner, self._scale.potential(xp.where(xp.isfinite(values), values, self._scale.low))


class NotingInputs(FormulaReward):
    """It keeps the inputs that a brief training meets. They are read as a prior would be."""

    def __init__(self, problem: Problem, advice: Advice, strength: float) -> None:
        super().__init__(problem, advice, strength)
        self._met: list[np.ndarray] = []

    def situations(self, step: Step) -> Array:
        return self._inputs.table(step, step.active, no_action=np.nan)

    def log_prior(self, situations: np.ndarray, active: np.ndarray) -> None:
        self._met.append(situations[active])

    @property
    def met(self) -> dict[str, Array]:
        """The action is NaN under a user's trainer, which chooses it only afterwards."""
        return self._inputs.by_name(np.concatenate(self._met))
