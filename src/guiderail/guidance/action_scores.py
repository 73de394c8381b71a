"""What a prior and a takeover share: the guide scores each named action, in each situation."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from guiderail.envs.adapters.user.reader import Reading
from guiderail.errors import GuiderailError
from guiderail.guidance.advice_table import AdviceTable
from guiderail.guidance.calibration import calibrated
from guiderail.guidance.fidelity import alike, constant_share, fidelity_luck, top_choice_share
from guiderail.guidance.guides import Guide, ModelGuide, action_question
from guiderail.guidance.mechanism import Advice, Mechanism, Problem, Review
from guiderail.guidance.scrambling import blind, scrambled, with_actions_permuted
from guiderail.guidance.students.student import Student
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.stats.terms import Fidelity

if TYPE_CHECKING:
    import pandas as pd

    from guiderail.envs.situations import Situation

COVERS = "its top allowed action beside the rule's, in the situations sampled before training"


class Advisor:
    """Scores for some names, from the model, a control made of it or the rule, with any noise."""

    def __init__(self, problem: Problem, names: tuple[str, ...], advice: Advice, seed: int) -> None:
        self.names, self._noise, self._seed = names, problem.noise, seed
        self._asked: ModelGuide | None = None
        self._guide: Guide | None = None
        self._asks = not advice.keys() & {"scrambled", "blind"}
        if problem.model:
            self._asked = ModelGuide(problem.model, problem.instruction, names, problem.prompt)
            self._asked.answers = dict(advice["answers"])
            self._guide = calibrated(self._asked, advice["answers"], advice.get("calibration", 0))
            self.sample = self._guide.scores(advice["answers"])
            if "scrambled" in advice:
                self._guide = scrambled(self._guide, advice["answers"], seed)
            elif "blind" in advice:
                self._guide = blind(self._guide, advice["blind"])

    @property
    def is_model(self) -> bool:
        """Whether these are a model's own answers, each where it was meant."""
        return bool(self._asked and self._asks and not self._noise)

    def scores(self, readings: Sequence[Reading]) -> np.ndarray:
        """A row for each. New descriptions are asked about together, if that changes no answer.

        Any job may be the first to ask, so answers that move with the batch are asked singly.
        """
        if (asked := self._asked) and self._asks:
            new = [text for text, _ in readings if text not in asked.answers]
            if new and asked.ignores_batch:
                asked.scores(new)
        return np.array([self._scores(*reading) for reading in readings])

    def _scores(self, description: str, ruled: tuple[int, ...]) -> np.ndarray:
        if self._guide:
            (own,) = self._guide.scores([description])
        else:
            chosen = [not ruled or place in ruled for place in range(len(self.names))]
            if not any(chosen):
                raise GuiderailError("`rule`: it named a skill, and a prior is over the actions")
            own = np.divide(chosen, sum(chosen))
        return with_actions_permuted(own, description, self._noise, self._seed)


class ActionScores(Mechanism):
    """The model scores each named action, once for each distinct description."""

    needs = ("actions", "describe")
    script = "rule"

    @property
    def names(self) -> tuple[str, ...]:
        return self.task.actions

    def advisor(self, advice: Advice, seed: int) -> Advisor:
        return Advisor(self.problem, self.names, advice, seed)

    def labels(self, advice: Advice, seed: int) -> np.ndarray:
        """The scores in each of the task's situations."""
        readings = [(one.description, one.ruled) for one in self.situations()]
        return self.advisor(advice, seed).scores(readings)

    def table(
        self, advice: Advice, seed: int, then: Callable[[np.ndarray], np.ndarray] = np.asarray
    ) -> AdviceTable | Student:
        """The scores in any situation. Those of a rollout are passed through `then`."""
        task, problem = self.task, self.problem
        if problem.examples:
            return Student(task.scales, problem.examples, self.labels(advice, seed), then)
        scores, width = self.advisor(advice, seed).scores, len(self.names)
        return AdviceTable(task.reader, lambda at: then(scores(at)), width, ruled=not problem.model)

    def questions(self) -> list[Question]:
        return [*map(self._question, sorted(self.task.situations.descriptions))]

    def _question(self, description: str) -> Question:
        problem = self.problem
        assert problem.prompt
        asked = problem.prompt, problem.instruction, self.names, description
        return action_question(*asked, embedded=problem.embedded)

    def scripted(self) -> Advice:
        return {"answers": {}}

    def ask(self) -> Advice:
        """The answers are raw. They are calibrated where they are used."""
        problem, strength = self.problem, self.problem.calibration
        guide = ModelGuide(problem.asked, problem.instruction, self.names, problem.prompt)
        guide.scores(sorted(self.task.situations.descriptions))
        return {"answers": guide.answers} | ({"calibration": strength} if strength else {})

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """`Advisor` permutes the answers, once it has calibrated them."""
        return advice | {"scrambled": True}

    def blind(self, advice: Advice) -> Advice:
        return advice | {"blind": self.task.situations.descriptions}

    def review(self, advice: Advice, seed: int) -> Review:
        advisor, seen = self.advisor(advice, seed), self.situations()
        scores = self.labels(advice, seed)
        answers = advisor.sample if self.problem.model else scores
        fidelity = _fidelity(scores, seen, answers, with_luck=advisor.is_model)
        if advisor.is_model and advice.get("calibration") and fidelity.share is not None:
            raw = self.labels(advice | {"calibration": 0}, seed)
            measures = {"raw_fidelity": _fidelity(raw, seen, raw, with_luck=False).share}
            covers = f"{COVERS}, once calibrated. Its raw scores get {measures['raw_fidelity']:.0%}"
            fidelity = fidelity.model_copy(update={"measures": measures, "covers": covers})
        return Review(
            fidelity,
            self.cases(advice, seed),
            tables={"prior": _by_description(scores, seen, self.names)},
        )

    def cases(self, advice: Advice, seed: int) -> list[Case]:
        """The choice in each of the task's situations, beside the rule's."""
        seen, scores = self.situations(), self.labels(advice, seed)
        return list(map(self._linked, _cases(scores, seen, self.names), seen))

    def _linked(self, case: Case, situation: "Situation") -> Case:
        if not (self.problem.model and self.problem.prompt):
            return case
        return case.answering(self._question(situation.description))

    def situations(self) -> Sequence["Situation"]:
        """With `legal` and `ruled` as places in `names`."""
        seen, count = self.task.situations.seen, len(self.names)
        if not self.problem.model:
            return seen
        return [
            one.model_copy(update={"ruled": tuple(at for at in one.ruled if at < count)})
            for one in seen
        ]


def _cases(
    scores: np.ndarray, seen: Sequence["Situation"], actions: tuple[str, ...]
) -> Iterator[Case]:
    """As fidelity counts them."""
    masks = Counter(description for description, _ in {(s.description, s.legal) for s in seen})
    for own, one in zip(scores, seen, strict=True):
        legal = list(one.legal or range(len(own)))
        names = [actions[at] for at in legal]
        allowed = f" [allowed: {', '.join(names)}]" * (masks[one.description] > 1)
        right = [at for at in one.ruled if at in legal]
        case = Case.scored(one.description + allowed, names, own[legal])
        top = {at for at in legal if own[at] == own[legal].max()}
        rule = " or ".join(actions[at] for at in right)
        yield case._replace(rule=rule, visits=one.steps, sensible=top < set(right))


def _fidelity(
    scores: np.ndarray, seen: Sequence["Situation"], answers: np.ndarray, *, with_luck: bool
) -> Fidelity:
    """Agreement with the rule, on the steps where it names a legal action."""
    every = range(scores.shape[1])
    legal = np.array([np.isin(every, one.legal or every) for one in seen])
    right = np.array([np.isin(every, one.ruled) for one in seen]) & legal
    # It is in sample, since whoever wrote the instruction also wrote the descriptions.
    fidelity = partial(Fidelity, covers=COVERS, in_sample=True, alike=alike(answers))
    if not (known := right.any(axis=1)).any():
        return fidelity(share=None)
    steps = np.array([one.steps for one in seen])[known]
    right, legal, luck = right[known], legal[known], None
    if with_luck:
        texts = [one.description for one in seen]
        _, firsts, places = np.unique(texts, return_index=True, return_inverse=True)
        by_text, places = scores[firsts], places[known]
        # Each description counts once, or a few common ones would be all the evidence.
        weights = steps / np.bincount(places, steps)[places]
        luck = fidelity_luck(
            lambda order: top_choice_share(by_text[order[places]], right, legal, weights),
            len(by_text),
        )
    share = top_choice_share(scores[known], right, legal, steps)
    return fidelity(share=share, constant=constant_share(right, steps), luck=luck)


def _by_description(
    scores: np.ndarray, seen: Sequence["Situation"], actions: tuple[str, ...]
) -> "pd.DataFrame":
    import pandas as pd  # planning does without it

    steps = np.array([situation.steps for situation in seen])
    texts = pd.Index([situation.description for situation in seen], name="description")
    table = pd.DataFrame(scores * steps[:, None], texts, [f"p({name})" for name in actions])
    table = table.assign(steps=steps).groupby("description").sum()
    means = table.div(table["steps"], axis=0).assign(steps=table["steps"])
    return means.sort_values("steps", ascending=False, kind="stable").reset_index()
