"""Preferences: the model says which situations are further along, and that shapes (Motif, ONI)."""

import zlib
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from guiderail.envs.adapters.user.reader import Reading
from guiderail.errors import GuiderailError
from guiderail.guidance.advice_table import AdviceTable
from guiderail.guidance.fidelity import agreement_in_rank, alike, luck_in_rank
from guiderail.guidance.mechanism import Advice, Mechanism, Review, StudentKeys
from guiderail.guidance.scrambling import exchanged, random_for
from guiderail.guidance.shaping import Scale, Shaped, Shaping, ShapingKeys
from guiderail.guidance.students.student import Student
from guiderail.guidance.visits import VisitCounts
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.rl.interfaces import Array, State, Step
from guiderail.rl.scaling.outliers import winsorised
from guiderail.stats.terms import Fidelity

RATINGS = ("none", "little", "half", "most", "all")
SIDES = ("first", "second")
ALL_PAIRS = 20  # descriptions, up to which every pair is asked about
PARTNERS = 8  # of each description beyond that, and of one that is met later
RIDGE = 0.05
SHOWN = 10  # descriptions at each end of a ranking
LEVELS = 32  # of a student's score, which stand in for descriptions where visits are counted
THIRDS = ("early", "middle", "late")


def pairs_among(count: int) -> list[tuple[int, int]]:
    """They are linked in a shuffled ring, with some longer hops across it."""
    if count <= ALL_PAIRS:
        return list(combinations(range(count), 2))
    ring = np.random.default_rng(0).permutation(count).tolist()
    hops = np.geomspace(1, count // 2 - 1, PARTNERS // 2).round().astype(int)
    return [(ring[at], ring[(at + hop) % count]) for hop in hops for at in range(count)]


def bradley_terry(
    pairs: Sequence[tuple[int, int]], wins: np.ndarray, count: int, fixed: Sequence[float] = ()
) -> np.ndarray:
    """Scores whose gaps are the log odds of `wins`. Those that are `fixed` follow the `count`."""
    from scipy.optimize import minimize  # planning does without SciPy
    from scipy.special import expit

    first, second = np.array(pairs, int).reshape(-1, 2).T

    def loss(free: np.ndarray) -> tuple[float, np.ndarray]:
        scores = np.r_[free, fixed]
        gaps = scores[first] - scores[second]
        errors, size = expit(gaps) - wins, len(scores)
        grads = np.bincount(first, errors, size) - np.bincount(second, errors, size)
        total = (np.logaddexp(0, gaps) - wins * gaps).sum() + RIDGE * (free**2).sum() / 2
        return float(total), grads[:count] + RIDGE * free

    fit = minimize(loss, np.zeros(count), jac=True, method="L-BFGS-B", tol=1e-10)
    return np.asarray(fit.x).round(4)


class Ranked(Shaping):
    """The potential is a situation's score, from the model's table or the scripted `progress`.

    The bonus is Motif's: a score above the usual, less and less at each visit in an episode.
    """

    def __init__(self, ranking: "Preferences", advice: Advice, strength: float, seed: int) -> None:
        super().__init__(strength, ranking.problem.gamma, ranking.keys.bonus)
        self._scale, reader = Scale(*advice["scale"]), ranking.task.reader
        self._progress = None if "scores" in advice else reader.functions["progress"]
        score = ranking.scorer(advice, seed) if "scores" in advice else lambda _: 0.0

        def advise(readings: Sequence[Reading]) -> list[tuple[float, int]]:
            """With a hash of each text, short enough for single precision."""
            return [(score(text), zlib.crc32(text.encode()) >> 8) for text, _ in readings]

        self._table: Any = None
        if examples := ranking.problem.examples:
            self._table = Student(ranking.task.scales, examples, ranking.labels(advice, seed))
        elif self.bonus or not self._progress:
            self._table = AdviceTable(reader, advise, 2)

    def init(self, step: Step) -> Shaped:
        visits = VisitCounts.empty(step) if self.bonus else None
        return super().init(step)._replace(inner=(self._table and self._table.init(step), visits))

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        (lookup, visits), scale = inner, self._scale
        if self._table:
            lookup, advice = self._table.look_up(lookup, step, rows)
        score = step.map(self._progress, rows) if self._progress else advice[:, 0]
        if not self.bonus:
            return (lookup, visits), scale.potential(score)
        has_hash, level = advice.shape[1] > 1, abs(score - scale.low) / scale.spread * LEVELS
        visits, counts = visits.visit(step, (advice[:, 1] if has_hash else level).astype(np.uint32))
        above = step.xp.maximum(score - scale.mean, 0) * (score >= np.float32(scale.median))
        return (lookup, visits), above / scale.deviation / (1.0 * counts) ** 3

    def ask(self, start: Shaped, end: Shaped) -> Shaped | None:
        lookup = self._table and self._table.ask(start.inner[0], end.inner[0])
        return start._replace(inner=(lookup, start.inner[1])) if lookup else None


class PreferencesKeys(ShapingKeys, StudentKeys):
    """Those of `preferences`."""


class Preferences(Mechanism):
    Options = PreferencesKeys
    needs = ("describe",)
    reads = ("picture",)
    script = "progress"
    strength = 0.5
    method = (
        "Preferences: the potential is the guide's score for how far along a situation is. A "
        "small model rates each description, and a large one compares pairs in both orders, for "
        "a Bradley-Terry fit. A scrambled arm permutes those scores. Fidelity is the share of "
        "pairs of descriptions that are ordered as the scripted `progress` orders them."
    )

    def _rating(self, text: str) -> Question:
        return self.problem.question(RATINGS, description=text)

    def _both_orders(self, pairs: Sequence[tuple[str, str]]) -> list[Question]:
        orders = (order for one, other in pairs for order in ((one, other), (other, one)))
        return [self.problem.question(SIDES, first=one, second=other) for one, other in orders]

    def _rated(self, texts: Sequence[str]) -> np.ndarray:
        answers = self.problem.asked.choose([*map(self._rating, texts)])
        chances = np.array([answer.probabilities for answer in answers])
        return np.asarray(chances @ np.linspace(0, 1, len(RATINGS))).round(6)

    def _compared(self, pairs: Sequence[tuple[str, str]]) -> np.ndarray:
        """The chance that the first of a pair is further along, in each of the two orders."""
        answers = self.problem.asked.choose(self._both_orders(pairs))
        firsts = np.array([answer.probabilities[0] for answer in answers]).reshape(-1, 2)
        return np.column_stack([firsts[:, 0], 1 - firsts[:, 1]])

    @cached_property
    def _texts(self) -> list[str]:
        return sorted(self.task.situations.descriptions)

    def questions(self) -> list[Question]:
        texts = self._texts
        if self.problem.simple:
            return [*map(self._rating, texts)]
        return self._both_orders([(texts[i], texts[j]) for i, j in pairs_among(len(texts))])

    @cached_property
    def _played(self) -> list[tuple[str, float]]:
        """With no outliers."""
        texts, values = zip(*self.task.progress_met, strict=True)
        return list(zip(texts, winsorised(values).tolist(), strict=True))

    @cached_property
    def _right(self) -> dict[str, float]:
        """The mean of `progress` for each description, if there is such a function."""
        if not (self.task.progress and self.task.progress_met):
            return {}
        totals, visits = Counter[str](), Counter(text for text, _ in self._played)
        for text, progress in self._played:
            totals[text] += progress  # type: ignore[assignment]
        return {text: totals[text] / visits[text] for text in sorted(visits)}

    def scripted(self) -> Advice:
        values = [progress for _, progress in self._played]
        if not np.ptp(values):
            raise GuiderailError(
                "`progress`: it is constant in random play, so its scale is unknown. Let it tell "
                "the first steps apart too, or raise `samples`"
            )
        return {"scale": Scale.of(values)} | (
            {"scores": self._right} if self.problem.examples else {}
        )

    def ask(self) -> Advice:
        texts, measures = self._texts, {}
        if self.problem.simple:
            scores = self._rated(texts)
        else:
            pairs = pairs_among(len(texts))
            wins = self._compared([(texts[i], texts[j]) for i, j in pairs])
            scores = bradley_terry(pairs, wins.mean(axis=1), len(texts))
            agree = (wins - 0.5).prod(axis=1) > 0
            measures = {"order_agreement": float(agree.mean())} if pairs else {}
        visits = self.task.situations.descriptions
        scale = Scale.of(np.repeat(scores, [visits[text] for text in texts]))
        by_text = dict(zip(texts, scores.tolist(), strict=True))
        return {"scores": by_text, "scale": scale, "measures": measures}

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """Shuffled answers would fit flat scores, which is only the unguided arm."""
        scores = exchanged(list(advice["scores"].values()), np.random.default_rng(seed))
        permuted = dict(zip(advice["scores"], scores, strict=True))
        return {"scores": permuted, "scale": advice["scale"], "scrambled": True}

    def scorer(self, advice: Advice, seed: int) -> Callable[[str], float]:
        """Gives the score of any description. One that is new is a question."""
        known: dict[str, float] = advice["scores"]
        ranked = sorted(known, key=lambda text: (known[text], text))
        places = np.linspace(0, len(ranked) - 1, PARTNERS).round().astype(int)
        anchors = list(dict.fromkeys(ranked[place] for place in places))

        def score(text: str) -> float:
            if text in known:
                return known[text]
            if advice.get("scrambled"):
                return known[ranked[random_for(text, seed).integers(len(ranked))]]
            if self.problem.simple:
                return float(self._rated([text])[0])
            wins = self._compared([(text, anchor) for anchor in anchors]).mean(axis=1)
            pairs = [(0, 1 + at) for at in range(len(anchors))]
            return float(bradley_terry(pairs, wins, 1, [known[a] for a in anchors])[0])

        return score

    def labels(self, advice: Advice, seed: int) -> np.ndarray:
        """The score of each of the task's situations."""
        score = self.scorer(advice, seed)
        return np.array([[score(one.description)] for one in self.task.situations.seen])

    def guidance(self, advice: Advice, strength: float, seed: int) -> Ranked:
        return Ranked(self, advice, strength, seed)

    def review(self, advice: Advice, seed: int) -> Review:
        right = self._right
        scores: dict[str, float] = advice.get("scores", right)
        both = [text for text in scores if text in right]
        share, measures, luck = None, dict[str, float](), None
        if both:
            given, wanted = ([by[text] for text in both] for by in (scores, right))
            share, measures = agreement_in_rank(given, wanted)
            luck = None if advice.get("scrambled") else luck_in_rank(given, wanted)
        fidelity = Fidelity(
            share=share,
            covers="how it orders pairs of sampled situations, beside `progress`",
            in_sample=True,
            alike=alike(list(scores.values())),
            luck=luck,
            constant=None if share is None else 0.5,
            measures=measures | advice.get("measures", {}),
        )
        return Review(fidelity, self.cases(advice, seed), _ranking(scores))

    def cases(self, advice: Advice, seed: int) -> list[Case]:
        """Where each description lies in the guide's ranking, and where in that of `progress`."""
        score = self.scorer(advice, seed) if "scores" in advice else self._right.__getitem__
        visits = self.task.situations.descriptions
        own, rules = _thirds({text: score(text) for text in self._texts}), _thirds(self._right)
        cases = [Case(text, own[text], rules.get(text, ""), visits=visits[text]) for text in own]
        if self.problem.model and self.problem.prompt:
            cases = [case.answering(*self._about(case.situation)) for case in cases]
        return cases

    def _about(self, text: str) -> list[Question]:
        """A comparison bears on two descriptions, so it is marked by neither."""
        return [self._rating(text)] if self.problem.simple else []


def _thirds(scores: Mapping[str, float]) -> dict[str, str]:
    """Where each lies in the ranking. Those that tie lie together."""
    ordered = np.sort(list(scores.values()))
    ranks = (ordered.searchsorted(ordered, "left") + ordered.searchsorted(ordered, "right")) / 2
    places = {
        score: THIRDS[int(3 * rank / len(ranks))]
        for score, rank in zip(ordered, ranks, strict=True)
    }
    return {text: places[score] for text, score in scores.items()}


def _ranking(scores: Mapping[str, float]) -> str:
    lines = [f"{scores[t]:7.3g}  {t}" for t in sorted(scores, key=lambda text: -scores[text])]
    if len(lines) > 2 * SHOWN + 1:
        lines[SHOWN:-SHOWN] = [f"         ({len(lines) - 2 * SHOWN:,} more lie between)"]
    return "\n".join(["From the furthest along to the least:", *lines])
