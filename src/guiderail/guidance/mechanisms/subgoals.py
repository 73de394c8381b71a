"""Subgoals: the model orders the user's goals, and the learner is shaped along them (LLM-TALE)."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, create_model

from guiderail.errors import GuiderailError
from guiderail.guidance.fidelity import fidelity_luck
from guiderail.guidance.mechanism import Advice, Mechanism, Review
from guiderail.guidance.scrambling import exchanged
from guiderail.guidance.shaping import Shaped, Shaping, ShapingKeys
from guiderail.guidance.skills import NO_SKILL, Skills
from guiderail.io.settings import OneOrMore, Text
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.rl.interfaces import Array, Context, Guidance, State, Step, where
from guiderail.stats.terms import Fidelity

DONE, MAX_GOALS = "done", 32
RESIDUAL = 0.4  # a fifth of the range, as a policy's points go from -1 to 1


class SubgoalKeys(ShapingKeys):
    """Those of `subgoals`.

    Attributes:
        plan: The scripted guide of `subgoals`: goals in order.
    """

    plan: Annotated[tuple[Text, ...], Field(max_length=MAX_GOALS), OneOrMore] = ()


class Follower(Shaping):
    """The potential is the share of the plan that has been achieved, in order. A goal may recur.

    The bonus is each rise in that share. Its inner state is the number of goals that are done.
    """

    def __init__(self, subgoals: "Subgoals", plan: Sequence[str], strength: float) -> None:
        super().__init__(strength, subgoals.problem.gamma)
        self._pays_each = subgoals.keys.bonus
        self._tests = [subgoals.goals.index(goal) for goal in plan]

    def init(self, step: Step) -> Shaped:
        return super().init(step)._replace(inner=0 * step.time)

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        done, holds = inner * ~(rows & step.first), step.holds & rows[:, None]
        for place, test in enumerate(self._tests):
            done = done + ((done == place) & holds[:, test])
        return done, done / len(self._tests)

    def reward(self, state: Shaped, step: Step, next_step: Step) -> tuple[Shaped, Array]:
        if not self._pays_each:
            return super().reward(state, step, next_step)
        done, share = self.measure(state.inner, next_step, step.active)
        return Shaped(share, done), self.strength * (share - state.potential)


class SkilledFollower(Follower):
    def __init__(self, subgoals: "Subgoals", plan: Sequence[str], strength: float) -> None:
        super().__init__(subgoals, plan, strength)
        self._skills = Skills(subgoals.task, plan)

    def planned(self, state: Shaped, step: Step) -> tuple[Array, Array]:
        """The next goal's skill's choice, if it makes one. After the plan, the last goes on."""
        place = step.xp.minimum(state.inner, len(self._tests) - 1)
        return self._skills.act(step, step.xp.where(step.active, place, NO_SKILL))


class Residual(SkilledFollower):
    """The policy corrects the skill. Where the skill has ended, it acts alone."""

    def adjust(self, state: Shaped, step: Step, action: Array) -> Array:
        planned, made = self.planned(state, step)
        return where(made, planned + RESIDUAL * action.clip(-1, 1), action)


class PlanAlone(SkilledFollower):
    def act(self, state: Shaped, step: Step, context: Context) -> tuple[Shaped, Array, Array]:
        return state, *self.planned(state, step)


class Subgoals(Mechanism):
    Options = SubgoalKeys
    needs = ("goals",)
    reads = ("skills",)
    script = "plan"
    acts = True
    asks_in_training = False
    method = (
        "Subgoals: the potential is the share of the guide's plan that has been achieved in order. "
        "Its arms, and their unguided control, see which goals are achieved, and never the plan. "
        "A scrambled arm has a random plan of the same length. Fidelity is the overlap, in order, "
        "with the scripted plan."
    )

    @property
    def goals(self) -> tuple[str, ...]:
        return tuple(self.task.goals)

    def _next_goal(self, plan: Sequence[str]) -> Question:
        goals = self.goals
        choices = [goal for goal in goals if goal not in plan] + [DONE] * bool(plan)
        return self.problem.question(choices, goals=goals, plan=plan)

    def questions(self) -> list[Question]:
        """Each depends on the last answer, so these are as many as there can be."""
        goals = self.goals
        if self.problem.simple:
            return [self._next_goal(goals[:count]) for count in range(len(goals))]
        return [self.problem.question(goals=goals, plan=())]

    def scripted(self) -> Advice:
        return {"plan": list(self.keys.plan)}

    def ask(self) -> Advice:
        goals, model = self.goals, self.problem.asked
        if not self.problem.simple:
            steps = list[Literal[goals]], Field(min_length=1)  # type: ignore[valid-type]
            (answer,) = model.fill(self.questions(), create_model("Plan", plan=steps))
            return {"plan": answer.model_dump()["plan"] if answer else []}
        plan, chances = list[str](), []
        while len(plan) < len(goals):
            (scores,) = model.choose([question := self._next_goal(plan)])
            chances.append(round(max(scores.probabilities), 6))
            choice = question.choices[int(np.argmax(scores.probabilities))]
            if choice == DONE or not scores.usable:
                break
            plan.append(choice)
        return {"plan": plan, "chances": chances}

    def scramble(self, advice: Advice, seed: int) -> Advice:
        order = exchanged(range(len(self.goals)), np.random.default_rng(seed))
        return {"plan": self._renamed(advice["plan"], order)}

    def _renamed(self, plan: Sequence[str], order: Iterable[int]) -> list[str]:
        """With the goals permuted."""
        goals = self.goals
        others = dict(zip(goals, (goals[at] for at in order), strict=True))
        return [others[goal] for goal in plan]

    def review(self, advice: Advice, seed: int) -> Review:
        plan, right = advice["plan"], list(self.keys.plan)

        def overlap(order: Iterable[int]) -> float:
            return SequenceMatcher(None, self._renamed(plan, order), right, autojunk=False).ratio()

        count = len(self.goals)
        share, luck = (
            (overlap(range(count)), fidelity_luck(overlap, count)) if right else (None, None)
        )
        rows = zip_longest([*plan, DONE], [*right, DONE] * bool(right), advice.get("chances", ()))
        cases = [
            Case(f"step {step} of the plan", own or DONE, (rule or DONE) * bool(right), chance)
            for step, (own, rule, chance) in enumerate(rows, 1)
        ]
        if self.problem.model and self.problem.prompt:
            cases = [case.answering(*self._behind(plan, at)) for at, case in enumerate(cases)]
        text = "\n".join(f"{step}. {goal}" for step, goal in enumerate(plan, 1))
        text = text or "The model gave no usable plan, so this arm has no guidance."
        covers = "its plan's overlap with the scripted one, in order"
        fidelity = Fidelity(share=share, covers=covers, in_sample=True, alike=not plan, luck=luck)
        return Review(fidelity, cases, text)

    def _behind(self, plan: Sequence[str], step: int) -> list[Question]:
        """The question that gave a step of the plan, if one did."""
        if not self.problem.simple:
            return self.questions()
        was_asked = step <= len(plan) and step < len(self.goals)
        return [self._next_goal(plan[:step])] if was_asked else []

    @property
    def _has_skills(self) -> bool:
        covered = self.task.goals.keys() <= self.task.skills.keys()
        if covered and self.task.env.actions.points is None:
            raise GuiderailError("`skills`: a skill for each goal needs continuous actions")
        return covered

    def guidance(self, advice: Advice, strength: float, seed: int) -> Guidance:
        kind = Residual if self._has_skills else Follower
        return kind(self, advice["plan"], strength) if advice["plan"] else Guidance()

    def alone(self, advice: Advice, seed: int) -> Guidance | None:
        return PlanAlone(self, advice["plan"], 0) if self._has_skills and advice["plan"] else None
