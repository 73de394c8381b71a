"""A mechanism whose guide is asked about a budget of situations, as in Motif and RL-VLM-F."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from guiderail.envs.adapters.random_play import random_actor
from guiderail.guidance.mechanism import Advice, Mechanism, Problem, Review
from guiderail.guidance.students.examples import ARRAYS, Examples, Player, sample_of
from guiderail.guidance.students.pictures import Showing
from guiderail.guidance.students.student import agreement
from guiderail.llm.question import Question
from guiderail.rl.interfaces import Guidance

QUESTIONS = 300  # where there is a `picture`, unless the user says
# Questions come in rounds, which end at the same counts whatever the budget. So a smaller budget
# asks only what a larger one does.
FIRST_ROUND, GROWTH = 40, 3
SHARE = 4  # each player of a round takes one step in so many of `samples`


class Taught(Mechanism):
    """The mechanism of that `kind` sees only the situations that are asked about.

    The first round's are from random play. Each later one adds those of a learner that has trained
    briefly with the student so far, and of that student playing alone.
    """

    def __init__(self, problem: Problem, kind: type[Mechanism]) -> None:
        super().__init__(problem)
        self._kind, self._budget = kind, problem.keys.questions or QUESTIONS
        self._showing: Any = Showing(problem.model)

    def _on(self, examples: Examples) -> Any:
        model = self.problem.model and self._showing
        task = self.task.having_met(examples.asked)
        return self._kind(replace(self.problem, task=task, model=model, examples=examples))

    def _of(self, advice: Advice) -> Any:
        return self._on(Examples.of(advice))

    def _rounds(self) -> Iterator[tuple[int, int]]:
        """The end of each, and how far it really goes."""
        end = FIRST_ROUND
        while end < self._budget:
            yield end, end
            end *= GROWTH
        yield end, self._budget

    def _players(self, advice: Advice | None, seed: int) -> Iterator[Player]:
        random = np.random.default_rng(seed)
        at_random = random_actor(self.task.env, lambda step: [random] * len(step.over))
        yield Player(at_random)
        if advice and (practice := self.problem.practice):
            yield practice(self.guidance(advice, self._kind.strength, 0))
        if advice and (alone := self.alone(advice, 0)):
            yield Player(at_random, alone)

    def _gathered(self, advise: Callable[[Mechanism], Advice]) -> Advice:
        examples, advice = Examples(), None
        for end, total in self._rounds():
            steps, wanted = max(self.task.samples // SHARE, end), total - len(examples.asked)
            players = enumerate(self._players(advice, end), end)
            samples = [sample_of(self.task, one, steps, wanted, seed) for seed, one in players]
            examples = examples.with_more(samples, total, self._showing.add)
            advice = advise(self._on(examples)) | examples.as_advice()
        return advice or {}

    def scripted(self) -> Advice:
        return self._gathered(lambda mechanism: mechanism.scripted())

    def ask(self) -> Advice:
        return self._gathered(lambda mechanism: mechanism.ask())

    def questions(self) -> list[Question]:
        (player,), total = self._players(None, 0), self._budget
        sample = sample_of(self.task, player, max(self.task.samples, total), total, 0)
        examples = Examples().with_more([sample], total, self._showing.add)
        return [*map(self._showing.with_pictures, self._on(examples).questions())]

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """The answers are permuted before the student is fitted to them."""
        return _with_examples_of(advice, self._of(advice).scramble(advice, seed))

    def blind(self, advice: Advice) -> Advice:
        return _with_examples_of(advice, self._of(advice).blind(advice))

    def review(self, advice: Advice, seed: int) -> Review:
        """Fidelity is that of the guide's own answers. The student's agreement stands beside it."""
        mechanism, found = self._of(advice), {}
        review: Review = mechanism.review(advice, seed)
        if not advice.keys() & {"scrambled", "blind"}:
            labels = mechanism.labels(advice, seed)
            found = agreement(self.task.scales, mechanism.problem.examples, labels)
        fidelity = review.fidelity.model_copy(update={"measures": review.fidelity.measures | found})
        return review._replace(
            fidelity=fidelity, cases=[*map(self._showing.relinked, review.cases)]
        )

    def guidance(self, advice: Advice, strength: float, seed: int) -> Guidance:
        return self._of(advice).guidance(advice, strength, seed)  # type: ignore[no-any-return]

    def alone(self, advice: Advice, seed: int) -> Guidance | None:
        return self._of(advice).alone(advice, seed)  # type: ignore[no-any-return]


def _with_examples_of(advice: Advice, twin: Advice) -> Advice:
    return twin | {key: advice[key] for key in ("asked", ARRAYS)}
