"""Formula: the model writes a sum of features, which shapes the reward (Eureka, Text2Reward)."""

import keyword
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import AfterValidator, Field

from guiderail.errors import GuiderailError, suggest
from guiderail.guidance.expressions import FUNCTIONS, LANGUAGE, NAME, Expression, FormulaError
from guiderail.guidance.fidelity import agreement_in_rank
from guiderail.guidance.mechanism import Advice, Mechanism, Review
from guiderail.guidance.scrambling import exchanged
from guiderail.guidance.shaping import Scale, Shaping, ShapingKeys
from guiderail.io.settings import Text
from guiderail.llm.cases import Case
from guiderail.llm.question import Question
from guiderail.llm.replies import final_answer
from guiderail.rl.interfaces import Array, Guidance, State, Step
from guiderail.rl.scaling.outliers import winsorised
from guiderail.stats.terms import Fidelity

WAYS = MORE, LESS, IRRELEVANT = "more", "less", "irrelevant"
MAX_TERMS, MAX_CANDIDATES = 6, 32
MAX_DRAWS = 200  # of a scrambled formula, until one is finite and varies

Features = Mapping[str, Any]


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
        meanings: For `formula`: what each feature is, for the model.
        candidates: For `formula`: how many are tried in a brief training, of which the best is
            kept.
    """

    OF_MODEL = ("form", "candidates")

    formula: Annotated[Text, AfterValidator(_parses)] | None = None
    meanings: dict[Text, Text] = Field(default_factory=dict)
    candidates: int = Field(1, ge=1, le=MAX_CANDIDATES)


class FormulaShaping(Shaping):
    """The potential is the scaled sum, or 0 where that is not finite."""

    def __init__(self, formula: "Formula", advice: Advice, strength: float) -> None:
        super().__init__(strength, formula.problem.gamma, formula.keys.bonus)
        self._features, self._value_of = formula.features, _expression(advice)
        used = set().union(*(term.node.names for term in _signed(advice).terms))
        self._names = sorted(advice.get("names", used))
        self._scale = Scale(*advice["scale"])

    def _columns(self, obs: Any, info: Any) -> list[Any]:
        features = self._features(obs, info)
        try:
            return [features[name] for name in self._names]
        except KeyError as name:
            raise GuiderailError(f"`features`: {name} is missing at some steps") from None

    def measure(self, inner: State, step: Step, rows: Array) -> tuple[State, Array]:
        xp, table = step.xp, step.map(self._columns, rows, [0.0] * len(self._names))
        values = self._value_of(dict(zip(self._names, table.T, strict=True)), xp)
        return inner, self._scale.potential(xp.where(xp.isfinite(values), values, self._scale.low))


class _NotingFeatures(FormulaShaping):
    """It keeps the features that a brief training meets. They are read as a prior would be."""

    def __init__(self, formula: "Formula", advice: Advice, strength: float) -> None:
        super().__init__(formula, advice, strength)
        self._met: list[np.ndarray] = []

    def situations(self, step: Step) -> Array:
        return step.map(self._columns, step.active, [0.0] * len(self._names))

    def log_prior(self, situations: np.ndarray, active: np.ndarray) -> None:
        self._met.append(situations[active])

    @property
    def met(self) -> Features:
        return dict(zip(self._names, np.concatenate(self._met).T, strict=True))


class Formula(Mechanism):
    """Its advice is a `formula`. A scrambled one also has other `signs` and other `names`."""

    Options = FormulaKeys
    needs = ("features",)
    reads = ()
    script = "formula"
    strength = 0.5
    asks_in_training = False
    method = (
        "Formula: the potential is the guide's sum over the features, scaled by its spread in "
        "random play. A scrambled arm permutes the features and redraws the signs. Fidelity is the "
        "share of pairs of random steps that it orders as the scripted formula does."
    )

    def features(self, obs: Any, info: Any) -> Features:
        return self.task.reader.functions["features"](obs, info)  # type: ignore[no-any-return]

    @cached_property
    def _played(self) -> dict[str, np.ndarray]:
        """Each feature at every step of random play, with no outliers."""
        rows = self.task.sampled(self.features)
        names = list(rows[0])
        for name in names:
            if not NAME.fullmatch(name) or keyword.iskeyword(name) or name in FUNCTIONS:
                raise GuiderailError(
                    f"`features`: {name!r:.60} cannot stand in a formula. Use up to 32 letters, "
                    "digits and '_', and no word that Python or the formulas keep for themselves"
                )
        for row in rows:
            _require_same_names(row, names)
        for name in self.keys.meanings.keys() - {*names}:
            raise GuiderailError(
                f"`meanings`: there is no feature '{name}'; {suggest(name, names)}"
            )
        return {name: winsorised([row[name] for row in rows]) for name in names}

    def _values(self, advice: Advice) -> np.ndarray:
        """The sum at every step of random play. A stray one that is not finite is an outlier."""
        values = _expression(advice)(self._played)
        with np.errstate(all="ignore"):
            return winsorised(np.where(np.isnan(values), -np.inf, values))

    def _tried(self, formula: str, **scrambling: Any) -> Advice:
        """With its scale in random play."""
        Expression.parse(formula, self._played)
        advice = {"formula": formula, **scrambling}
        values = self._values(advice)
        if not (np.abs(values) < 1e100).all():
            raise FormulaError(
                "is not finite in random play, as with a division by zero or a huge `exp`"
            )
        if np.ptp(values) <= 1e-12 * np.abs(values).max():
            raise FormulaError("is constant in random play, so its scale is unknown")
        return advice | {"scale": Scale.of(values)}

    def scripted(self) -> Advice:
        try:
            return self._tried(self.keys.formula)
        except FormulaError as error:
            raise GuiderailError(f"`formula`: it {error}") from None

    @cached_property
    def _listed(self) -> list[dict[str, Any]]:
        """The features, as a prompt is told of them."""
        return [
            {
                "name": name,
                "meaning": self.keys.meanings.get(name, name.replace("_", " ")),
                "low": f"{values.min():.3g}",
                "high": f"{values.max():.3g}",
            }
            for name, values in self._played.items()
        ]

    def _open_question(self, earlier: Sequence[str] = (), best: Any = None) -> Question:
        language: dict[str, Any] = {"language": LANGUAGE, "terms": MAX_TERMS}
        return self.problem.question(features=self._listed, earlier=earlier, best=best, **language)

    def questions(self) -> list[Question]:
        if self.problem.simple:
            return [self.problem.question(WAYS, feature=feature) for feature in self._listed]
        count = self.keys.candidates + (self.keys.candidates > 1)
        return [self._open_question([self._listed[0]["name"]] * at) for at in range(count)]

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
        names, surest = list(self._played), np.argsort(-abs(weights), kind="stable")[:MAX_TERMS]
        terms = (
            (weights[at] / (np.ptp(self._played[names[at]]) or 1), names[at])
            for at in sorted(surest)
        )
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
                if len(Expression.parse(final_answer(answer), self._played).terms) > MAX_TERMS:
                    raise FormulaError(f"has over {MAX_TERMS} terms")
                self._tried(final_answer(answer))
            except FormulaError as error:
                return f"the formula {error}"
            return None

        (answer,) = self.problem.asked.write([question], fault)
        return None if answer is None else self._tried(final_answer(answer))

    def _trained(self, advice: Advice) -> Advice:
        """With its brief training's `return`. The features that it met are kept for a revision."""
        assert self.problem.trial
        tried: list[_NotingFeatures] = []

        def guidance(strength: float) -> Guidance:
            tried.append(_NotingFeatures(self, advice, strength))
            return tried[0]

        return advice | {"return": self.problem.trial(guidance), "met": tried[0].met}

    def _statistics(self, advice: Advice) -> dict[str, Any]:
        """Each term's mean in the first and the last third of its training."""
        terms = []
        for term in Expression.parse(advice["formula"]).terms:
            values = np.ravel(Expression((term,)).values(advice["met"]))
            early, *_, late = np.array_split(np.resize(values, max(3, len(values))), 3)
            means = {"early": f"{early.mean():.3g}", "late": f"{late.mean():.3g}"}
            terms.append({"text": _joined([(term.sign, term.text)])} | means)
        return {"formula": advice["formula"], "score": f"{advice['return']:.3g}", "terms": terms}

    def scramble(self, advice: Advice, seed: int) -> Advice:
        """It gets as many candidates as the model had."""
        if not advice["formula"]:
            return advice
        random, names, found = np.random.default_rng(seed), list(self._played), []
        count, wanted = len(Expression.parse(advice["formula"]).terms), advice.get("tried", ())
        for _ in range(MAX_DRAWS * max(1, len(wanted))):
            order = exchanged(names, random)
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
        return FormulaShaping(self, advice, strength) if advice["formula"] else Guidance()

    def review(self, advice: Advice, seed: int) -> Review:
        right = self.scripted() if self.keys.formula else None
        own, rules = self._ways(advice), self._ways(right) if right else {}
        cases = [
            Case(f"{one['name']}: {one['meaning']}", own[one["name"]], rules.get(one["name"], ""))
            for one in self._listed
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
        fidelity = Fidelity(share=share, in_sample=True, constant=chance, measures=measures)
        tried = [f"  {mean:.3g}  {text}" for text, mean in advice.get("tried", ())]
        heading = ["", "Each candidate's return in a brief training:"] if tried else []
        return Review(fidelity, cases, "\n".join([_in_words(advice), *heading, *tried]))

    def _ways(self, advice: Advice) -> dict[str, str]:
        """Whether the sum rises or falls, on the whole, as each feature goes from low to high."""
        if not advice["formula"]:
            return dict.fromkeys(self._played, IRRELEVANT)
        value_of, ways = _expression(advice), {}
        for name, values in self._played.items():
            ends = values.min(), values.min() + (np.ptp(values) or 1)
            low, high = (np.nan_to_num(value_of(self._played | {name: end})) for end in ends)
            rise = np.sign(np.mean(np.sign(high - low)))
            ways[name] = {1: MORE, -1: LESS, 0: IRRELEVANT}[int(rise)]
        return ways


def _require_same_names(row: Features, names: Sequence[str]) -> None:
    for name in row.keys() ^ {*names}:
        raise GuiderailError(f"`features`: '{name}' is missing at some steps")


def _signed(advice: Advice) -> Expression:
    terms = Expression.parse(advice["formula"]).terms
    signs = advice.get("signs", [1] * len(terms))
    pairs = zip(terms, signs, strict=True)
    return Expression(tuple(term._replace(sign=term.sign * sign) for term, sign in pairs))


def _expression(advice: Advice) -> Callable[..., Any]:
    """A function from the features to the sum."""
    expression, names = _signed(advice), advice.get("names", {})
    return lambda features, xp=np: expression.values(
        {**features, **{name: features[other] for name, other in names.items()}}, xp
    )


def _joined(terms: Sequence[tuple[float, str]]) -> str:
    parts = (f"{'-' if sign < 0 else '+'} {text}" for sign, text in terms)
    return " ".join(parts).removeprefix("+ ")


def _in_words(advice: Advice) -> str:
    if "names" not in advice:
        return str(advice["formula"])
    terms = ((term.sign, f"({term.text})") for term in _signed(advice).terms)
    return re.sub(r"\b[A-Za-z_]\w*", lambda n: advice["names"].get(n[0], n[0]), _joined([*terms]))


def _return(advice: Advice) -> float:
    return float(advice["return"])


def _best(tried: Sequence[Advice]) -> Advice:
    best = {key: value for key, value in max(tried, key=_return).items() if key != "met"}
    return best | {"tried": [(_in_words(one), one["return"]) for one in tried]}
