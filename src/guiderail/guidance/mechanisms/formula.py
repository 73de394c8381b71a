"""Formula: the model writes a reward over some features (Eureka, Text2Reward)."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import AfterValidator, Field

from guiderail.errors import GuiderailError, suggest
from guiderail.guidance.fidelity import agreement_in_rank
from guiderail.guidance.formulas.expression import Expression
from guiderail.guidance.formulas.features import Played
from guiderail.guidance.formulas.graph import FormulaError
from guiderail.guidance.formulas.rewards import FormulaReward, NotingInputs, expression_of
from guiderail.guidance.mechanism import Advice, Mechanism, Review
from guiderail.guidance.scrambling import exchanged
from guiderail.guidance.shaping import Scale, ShapingKeys
from guiderail.io.settings import AnyCase, Text
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.llm.replies import final_answer
from guiderail.rl.interfaces import Guidance
from guiderail.rl.scaling.outliers import winsorised
from guiderail.stats.terms import Fidelity

WAYS = MORE, LESS, IRRELEVANT = "more", "less", "irrelevant"
MAX_TERMS, MAX_CANDIDATES = 6, 32
MAX_DRAWS = 200  # of a scrambled formula, until one is finite and varies
LANGUAGE = (  # its core, for a prompt
    "numbers, features, + - * /, comparisons, and the functions abs, min, max, sqrt, exp, tanh, "
    "clip, where"
)


def _parses(text: str) -> str:
    try:
        Expression.parse(text)
    except FormulaError as error:
        raise ValueError(f"it {error}") from None
    return text


class FormulaKeys(ShapingKeys):
    """Those of `formula`.

    Attributes:
        formula: The scripted guide of `formula`.
        reward: For `formula`: whether it is a potential that `shape`s the environment's reward, is
            a reward to `add` to that, or is to `replace` it. Verdicts rest on the environment's.
        meanings: For `formula`: what each feature is, for the model.
        candidates: For `formula`: how many are tried in a brief training, of which the best is
            kept.
    """

    OF_MODEL = ("form", "candidates")

    formula: Annotated[Text, AfterValidator(_parses)] | None = None
    reward: Annotated[Literal["shape", "add", "replace"], AnyCase] = "shape"
    meanings: dict[Text, Text] = Field(default_factory=dict)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)


class Formula(Mechanism):
    """Its advice is a `formula`. A scrambled one also has other `signs` and other `names`."""

    Options = FormulaKeys
    needs = ("features",)
    reads = ()
    script = "formula"
    strength = 0.5
    asks_in_training = False
    method = (
        "Formula: the guide writes a function of the features, which is scaled by its size in "
        "random play. A scrambled arm permutes the features and redraws the signs of its terms. "
        "Fidelity is the share of pairs of random steps that it orders as the scripted one does."
    )

    @cached_property
    def _played(self) -> Played:
        played = Played(self.task)
        for name in self.keys.meanings.keys() - played.values.keys():
            raise GuiderailError(
                f"`meanings`: there is no feature '{name}'; {suggest(name, played.features)}"
            )
        return played

    def _values(self, advice: Advice) -> np.ndarray:
        """The sum at every step of random play. A stray one that is not finite is an outlier."""
        values = expression_of(advice).over(self._played.values)
        with np.errstate(all="ignore"):
            return winsorised(np.where(np.isnan(values), -np.inf, values))

    def _tried(self, formula: str, **scrambling: Any) -> Advice:
        """With what it may read, and its scale in random play."""
        played = self._played
        advice = {"formula": formula, "widths": played.widths, "action": played.action_names}
        values = self._values(advice := advice | scrambling)
        if not (np.abs(values) < 1e100).all():
            raise FormulaError(
                "is not finite in random play, as with a division by zero or a huge `exp`"
            )
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            raise FormulaError("is constant in random play, so its scale is unknown")
        unit = played.typical_return(values) or float(np.abs(values).max())
        return advice | {"scale": Scale.of(values), "unit": unit}

    def scripted(self) -> Advice:
        try:
            return self._tried(self.keys.formula)
        except FormulaError as error:
            raise GuiderailError(f"`formula`: it {error}") from None

    def _described(self, name: str) -> dict[str, Any]:
        """A feature, as a prompt is told of it."""
        values = self._played.values[name]
        return {
            "name": name,
            "meaning": self.keys.meanings.get(name, name.replace("_", " ")),
            "low": f"{values.min():.3g}",
            "high": f"{values.max():.3g}",
            "length": values[0].size,
        }

    @cached_property
    def _numbers(self) -> list[dict[str, Any]]:
        """The features that are no vectors, of which one can want more or less."""
        return [self._described(name) for name, width in self._played.widths.items() if width == 1]

    def _open_question(self, earlier: Sequence[str] = (), best: Any = None) -> Question:
        played, actions = self._played, self.task.env.actions
        action = self._described(played.action_names[0]) if played.action_names else None
        if action and actions.points is None and self.task.actions:
            action["names"] = dict(zip(self.task.actions, actions.named.tolist(), strict=True))
        values: dict[str, Any] = {"features": [*map(self._described, played.features)]}
        values |= {
            "action": action,
            "language": LANGUAGE,
            "terms": MAX_TERMS,
            "reward": self.keys.reward,
        }
        return self.problem.question(earlier=earlier, best=best, **values)

    def questions(self) -> list[Question]:
        if self.problem.simple and not self._numbers:
            raise GuiderailError("`features`: all are vectors, so they need `form: open`")
        if self.problem.simple:
            return [self.problem.question(WAYS, feature=feature) for feature in self._numbers]
        count = self.keys.candidates + (self.keys.candidates > 1)
        return [self._open_question([*self._played.features][:1] * at) for at in range(count)]

    def ask(self) -> Advice:
        """With several candidates, each trains briefly, and the best is kept."""
        found = self._weighed() if self.problem.simple else self._written()
        if self.keys.candidates == 1 or not found:
            return found[0] if found else {"formula": ""}
        tried = [self._trained(advice) for advice in found]
        if not self.problem.simple:
            best = self._statistics(max(tried, key=_return))
            revised = self._write(self._open_question([one["formula"] for one in found], best))
            tried += [self._trained(revised)] if revised else []
        return _best(tried)

    def _weighed(self) -> list[Advice]:
        """The first candidate takes each feature's likeliest answer. The others draw theirs."""
        answers = self.problem.asked.choose(self.questions())
        chances = np.array([a.probabilities if a.usable else (0, 0, 1) for a in answers])
        random, found = np.random.default_rng(0), dict[str, Advice]()
        for at in range(MAX_DRAWS):
            drawn = (chances.cumsum(axis=1)[:, :-1] < random.random((len(chances), 1))).sum(axis=1)
            ways = drawn if at else chances.argmax(axis=1)
            weights = np.array([1, -1, 0])[ways] * chances[range(len(ways)), ways]
            with suppress(FormulaError):
                formula = self._sum_of(weights)
                found[formula] = found.get(formula) or self._tried(formula)
            if len(found) == self.keys.candidates or self.keys.candidates == 1:
                break
        return list(found.values())

    def _sum_of(self, weights: np.ndarray) -> str:
        """The surest features, each divided by its range."""
        names, played = [feature["name"] for feature in self._numbers], self._played.features
        surest = sorted(np.argsort(-abs(weights), kind="stable")[:MAX_TERMS])
        terms = ((weights[at] / (np.ptp(played[names[at]]) or 1), names[at]) for at in surest)
        return _joined(
            [(weight, f"{abs(weight):.3g} * {name}") for weight, name in terms if weight]
        )

    def _written(self) -> list[Advice]:
        found: dict[str, Advice] = {}
        for _ in range(self.keys.candidates):
            if advice := self._write(self._open_question(list(found))):
                found[advice["formula"]] = advice
        return list(found.values())

    def _write(self, question: Question) -> Advice | None:
        """One that fails goes back once, with its fault."""

        def fault(answer: str) -> str | None:
            try:
                self._tried(final_answer(answer))
            except FormulaError as error:
                return f"the formula {error}"
            return None

        (answer,) = self.problem.asked.write([question], fault)
        return None if answer is None else self._tried(final_answer(answer))

    def _trained(self, advice: Advice) -> Advice:
        """With its brief training's `return`. The features that it met are kept for a revision."""
        assert self.problem.trial
        tried: list[NotingInputs] = []

        def guidance(strength: float) -> Guidance:
            tried.append(NotingInputs(self.problem, advice, strength))
            return tried[0]

        return advice | {"return": self.problem.trial(guidance), "met": tried[0].met}

    def _statistics(self, advice: Advice) -> dict[str, Any]:
        """Each term's mean in the first and the last third of its training."""
        terms = []
        for term in expression_of(advice).terms:
            values = Expression((term,)).over(advice["met"])
            early, *_, late = np.array_split(np.resize(values, max(3, len(values))), 3)
            means = {"early": f"{early.mean():.3g}", "late": f"{late.mean():.3g}"}
            if np.isfinite(values).all():
                terms.append({"text": _joined([(term.sign, term.text)])} | means)
        return {"formula": advice["formula"], "score": f"{advice['return']:.3g}", "terms": terms}

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """It gets as many candidates as the model had."""
        if not advice["formula"]:
            return advice
        random, found, alike = np.random.default_rng(seed), [], defaultdict(list)
        for name, width in self._played.widths.items():
            alike[width].append(name)
        names = [name for group in alike.values() for name in group]
        count, wanted = len(expression_of(advice).terms), advice.get("tried", ())
        for _ in range(MAX_DRAWS * max(1, len(wanted))):
            order = [name for group in alike.values() for name in exchanged(group, random)]
            signs = random.choice([1, -1], count).tolist()
            with suppress(FormulaError):
                twin = {"names": dict(zip(names, order, strict=True)), "signs": signs}
                found.append(self._tried(advice["formula"], **twin))
            if len(found) >= max(1, len(wanted)):
                break
        if not found:
            raise GuiderailError(f"no scrambled form of '{advice['formula']}' is finite and varies")
        return _best([*map(self._trained, found)]) if wanted else found[0]

    def guidance(self, advice: Advice, strength: float, seed: int) -> Guidance:
        return FormulaReward(self.problem, advice, strength) if advice["formula"] else Guidance()

    def review(self, advice: Advice, seed: int) -> Review:
        right = self.scripted() if self.keys.formula else None
        own, rules = self._ways(advice), self._ways(right) if right else {}
        cases = [
            Case(f"{one['name']}: {one['meaning']}", own[one["name"]], rules.get(one["name"], ""))
            for one in self._numbers
        ]
        if self.problem.model and self.problem.prompt and self.problem.simple:
            cases = [case.answering(q) for case, q in zip(cases, self.questions(), strict=True)]
        if not advice["formula"]:
            text = "The model gave no usable formula, so this arm has no guidance."
            return Review(Fidelity(share=None, in_sample=True, alike=True), cases, text)
        share, measures = None, dict[str, float]()
        if right:
            share, measures = agreement_in_rank(self._values(advice), self._values(right))
        chance = None if share is None else 0.5
        covers = "how it orders pairs of random play's steps, beside the scripted formula"
        fidelity = Fidelity(
            share=share, covers=covers, in_sample=True, constant=chance, measures=measures
        )
        tried = [f"  {mean:.3g}  {text}" for text, mean in advice.get("tried", ())]
        heading = ["", "Each candidate's return in a brief training:"] if tried else []
        return Review(fidelity, cases, "\n".join([_in_words(advice), *heading, *tried]))

    def _ways(self, advice: Advice) -> dict[str, str]:
        """Whether the sum rises or falls, on the whole, as each feature goes from low to high."""
        ways = dict.fromkeys((feature["name"] for feature in self._numbers), IRRELEVANT)
        if not advice["formula"]:
            return ways
        formula, played = expression_of(advice), self._played.values
        for name in ways.keys() & formula.names:
            values = played[name]
            ends = (np.full_like(values, values.min() + gap) for gap in (0, np.ptp(values) or 1))
            low, high = (np.nan_to_num(formula.over(played | {name: end})) for end in ends)
            rise = np.sign(np.mean(np.sign(high - low)))
            ways[name] = {1: MORE, -1: LESS, 0: IRRELEVANT}[int(rise)]
        return ways


def _joined(terms: Sequence[tuple[float, str]]) -> str:
    parts = (f"{'-' if sign < 0 else '+'} {text}" for sign, text in terms)
    return " ".join(parts).removeprefix("+ ")


def _in_words(advice: Advice) -> str:
    if "names" not in advice:
        return str(advice["formula"])
    terms = expression_of(advice).terms
    text = _joined([(term.sign, f"({term.text})") for term in terms])
    if any(term.node.is_variable for term in terms) or "\n" in advice["formula"]:
        text = f"{advice['formula']}\n# Its terms are summed as: {text}"
    return re.sub(r"\b[A-Za-z_][\w.]*", lambda n: advice["names"].get(n[0], n[0]), text)


def _return(advice: Advice) -> float:
    return float(advice["return"])


def _best(tried: Sequence[Advice]) -> Advice:
    best = {key: value for key, value in max(tried, key=_return).items() if key != "met"}
    return best | {"tried": [(_in_words(one), one["return"]) for one in tried]}
