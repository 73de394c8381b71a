"""Subgoals: the model orders the user's goals, and the learner is shaped along them (LLM-TALE)."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any, Literal

import numpy as np
from pydantic import Field, create_model

from guiderail.errors import GuiderailError
from guiderail.guidance.fidelity import fidelity_luck
from guiderail.guidance.mechanism import Advice, Mechanism, Problem, Review
from guiderail.guidance.potential import Potential
from guiderail.guidance.scrambling import exchanged
from guiderail.guidance.skills import skills_choice
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.rl.coaching import Coach, Coaching
from guiderail.stats.terms import Fidelity

DONE = "done"
RESIDUAL = 0.4  # a fifth of the range, as a policy's points go from -1 to 1


class Follower(Coach):
    """The potential is the share of the plan that has been achieved, in order. A goal may recur."""

    def __init__(self, problem: Problem, plan: Sequence[str], agent: Any, beta: float) -> None:
        self._problem, self._plan, self._beta, self._done = problem, plan, beta, 0
        self._tests = [problem.goals.index(goal) for goal in plan]
        self._shaping = Potential(self._share, agent, beta, problem.gamma)

    def _share(self, agent: Any) -> float:
        while self._done < len(self._plan) and agent.holds[self._tests[self._done]]:
            self._done += 1
        return self._done / len(self._plan)

    def reward(self, agent: Any) -> float:
        if not self._problem.keys.bonus:
            return self._shaping.reward(agent)
        before = self._done / len(self._plan)
        return self._beta * (self._share(agent) - before)

    def planned(self, agent: Any) -> np.ndarray | None:
        """The choice of the next goal's skill. After the plan, the last one goes on."""
        goal = self._plan[min(self._done, len(self._plan) - 1)]
        return skills_choice(self._problem, goal, agent)


class Residual(Follower):
    """The policy corrects the skill. Where the skill has ended, it acts alone."""

    def adjust(self, agent: Any, choice: np.ndarray) -> np.ndarray:
        planned = self.planned(agent)
        return choice if planned is None else planned + RESIDUAL * choice.clip(-1, 1)


class PlanAlone(Follower):
    def act(self, agent: Any) -> np.ndarray | None:
        return self.planned(agent)


class Subgoals(Mechanism):
    needs = ("goals",)
    reads = ("form", "bonus", "skills")
    script = "plan"
    acts = True
    asks_in_training = False
    method = (
        "Subgoals: the potential is the share of the guide's plan that has been achieved in order. "
        "Its arms, and their unguided control, see which goals are achieved, and never the plan. "
        "A scrambled arm has a random plan of the same length. Fidelity is the overlap, in order, "
        "with the scripted plan."
    )

    def _next_goal(self, plan: Sequence[str]) -> Question:
        goals = self.problem.goals
        choices = [goal for goal in goals if goal not in plan] + [DONE] * bool(plan)
        return self.problem.question(choices, goals=goals, plan=plan)

    def questions(self) -> list[Question]:
        """Each depends on the last answer, so these are as many as there can be."""
        goals = self.problem.goals
        if self.problem.simple:
            return [self._next_goal(goals[:count]) for count in range(len(goals))]
        return [self.problem.question(goals=goals, plan=())]

    def scripted(self) -> Advice:
        return {"plan": list(self.keys.plan)}

    def ask(self) -> Advice:
        goals, model = self.problem.goals, self.problem.asked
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
        order = exchanged(range(len(self.problem.goals)), np.random.default_rng(seed))
        return {"plan": self._renamed(advice["plan"], order)}

    def _renamed(self, plan: Sequence[str], order: Iterable[int]) -> list[str]:
        """With the goals permuted."""
        goals = self.problem.goals
        others = dict(zip(goals, (goals[at] for at in order), strict=True))
        return [others[goal] for goal in plan]

    def review(self, advice: Advice, seed: int) -> Review:
        plan, right = advice["plan"], list(self.keys.plan)

        def overlap(order: Iterable[int]) -> float:
            return SequenceMatcher(None, self._renamed(plan, order), right, autojunk=False).ratio()

        count = len(self.problem.goals)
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
        return Review(Fidelity(share=share, in_sample=True, alike=not plan, luck=luck), cases, text)

    def _behind(self, plan: Sequence[str], step: int) -> list[Question]:
        """The question that gave a step of the plan, if one did."""
        if not self.problem.simple:
            return self.questions()
        was_asked = step <= len(plan) and step < len(self.problem.goals)
        return [self._next_goal(plan[:step])] if was_asked else []

    @property
    def _has_skills(self) -> bool:
        own = self.problem
        if (covered := set(own.goals) <= set(own.skills)) and own.env.points is None:
            raise GuiderailError("`skills`: a skill for each goal needs continuous actions")
        return covered

    def coaching(self, advice: Advice, strength: float, seed: int) -> Coaching | None:
        kind = Residual if self._has_skills else Follower
        if not (plan := advice["plan"]):
            return None
        return Coaching(
            lambda agent, _: kind(self.problem, plan, agent, strength), adjusts=self._has_skills
        )

    def alone(self, advice: Advice, seed: int) -> Coaching | None:
        if not (self._has_skills and (plan := advice["plan"])):
            return None
        return Coaching(lambda agent, _: PlanAlone(self.problem, plan, agent, 0), takes_over=True)
