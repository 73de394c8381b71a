"""Decisions at planned looks: an arm stops at the first that decides it. A count is one look."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import pandas as pd

from guiderail.stats import outcomes, verdicts
from guiderail.stats.luck import Luck, luck_of
from guiderail.stats.outcomes import Ruling
from guiderail.stats.spending import thresholds
from guiderail.stats.statistics import ALPHA
from guiderail.stats.terms import Analysis, Answers, Comparison, Metric
from guiderail.stats.verdicts import Judged, Samples, Scores, Setting

ARM = [*Setting._fields, "arm"]
# By a model arm and a task. Those under the task "" stand for every other.
AnswersByTask = Mapping[tuple[str, str], Answers]
Controls = dict[tuple[Setting, str], list[Comparison]]  # of each arm that is judged


class Decision(NamedTuple):
    """On one arm in one setting, at the look that decided it or else the last that it reached."""

    setting: Setting
    arm: str
    metric: Metric
    look: int
    level: float  # the threshold on p
    tests: dict[Comparison, Judged]
    luck: Luck
    ruling: Ruling

    @property
    def seeds(self) -> int:
        return min(test.seeds for test in self.tests.values())


def answers_of(answers: AnswersByTask, arm: str, task: str) -> Answers:
    return answers.get((arm, task)) or answers.get((arm, "")) or Answers()


def decide(
    at_look: Mapping[int, Samples], analysis: Analysis, answers: AnswersByTask
) -> list[Decision]:
    """The model arms of a task share the 5%, and each spends its share over the looks."""
    looks, found = analysis.design.looks, dict[tuple[Setting, str], Decision]()
    first = _controls(at_look[looks[0]], analysis)
    arms_of_task = Counter(setting[:3] for setting, _ in first)
    for look in looks:
        for (setting, arm), wanted in _controls(at_look[look], analysis).items():
            earlier = found.get((setting, arm))
            if wanted == first.get((setting, arm)) and not (earlier and earlier.ruling.is_final):
                evidence = at_look[look][setting], wanted, answers_of(answers, arm, setting.task)
                alpha = ALPHA / arms_of_task[setting[:3]]
                found[setting, arm] = _decision(setting, *evidence, analysis, look, alpha)
    stopped = stopped_at(list(found.values()))
    return [
        _with_references(
            one, [at_look[n] for n in looks if n <= stopped[one.setting[1:3]]], analysis
        )
        for one in found.values()
    ]


def _decision(
    setting: Setting,
    scores: Scores,
    controls: list[Comparison],
    answers: Answers,
    analysis: Analysis,
    look: int,
    alpha: float,
) -> Decision:
    design, metric = analysis.design, analysis.metric(controls[0].metric)
    level = thresholds(design.looks, alpha)[design.looks.index(look)]
    margin, arms = design.margin_of(setting.task), analysis.arms_in_verdicts
    tests = {one: verdicts.judge(scores, one, metric, level, margin, arms) for one in controls}
    luck = luck_against(scores, controls, analysis, answers)
    ruling = outcomes.ruling(
        {one.baseline: test.verdict for one, test in tests.items()},
        analysis.role_of,
        below_margin=[one.baseline for one, test in tests.items() if test.below_margin],
        could_be_luck=not luck.is_ruled_out(level, alpha),
        alike=answers.alike,
    )
    return Decision(setting, controls[0].arm, metric, look, level, tests, luck, ruling)


def _controls(samples: Samples, analysis: Analysis) -> Controls:
    arms: Controls = defaultdict(list)
    for setting, wanted, *_ in verdicts.pairs(samples, analysis.comparisons):
        if wanted.primary:
            arms[setting, wanted.arm].append(wanted)
    return arms


def luck_against(
    scores: Scores, controls: Sequence[Comparison], analysis: Analysis, answers: Answers
) -> Luck:
    """Against its scrambled arm, if it has one."""
    for one in (one for one in controls if analysis.role_of[one.baseline] == "scrambled"):
        sign = analysis.metric(one.metric).sign
        model, scrambled = (sign * scores[arm, one.metric] for arm in (one.arm, one.baseline))
        return luck_of(model, scrambled, answers.luck)
    return Luck(None, answers.luck)


def reference_verdicts(
    scores: Scores, controls: Sequence[Comparison], analysis: Analysis
) -> list[str]:
    """Of the arm's scripted references against plain unguided, as `verdicts.csv` has them."""
    arm, metric = controls[0].arm, analysis.metric(controls[0].metric)
    plain = outcomes.plain_unguided([one.baseline for one in controls], analysis.role_of)
    wanted = (
        Comparison(arm=reference, baseline=plain, metric=metric.name, primary=False)
        for reference in analysis.references.get(arm, ())
        if plain and (reference, plain) in analysis.compared_arms
    )
    return [
        verdicts.judge(scores, one, metric).verdict
        for one in wanted
        if scores.keys() >= {(one.arm, one.metric), (one.baseline, one.metric)}
    ]


def _with_references(decision: Decision, so_far: list[Samples], analysis: Analysis) -> Decision:
    """They are judged on all the seeds that the task has, which another arm may have raised."""
    reached = (at[decision.setting] for at in reversed(so_far) if decision.setting in at)
    judged = (reference_verdicts(scores, list(decision.tests), analysis) for scores in reached)
    references: list[str] = next(filter(None, judged), [])
    outcome = outcomes.given_references(decision.ruling.outcome, references)
    return decision._replace(ruling=decision.ruling._replace(outcome=outcome))


def places(episodes: pd.DataFrame) -> "pd.Series[float]":
    """Of each row's seed among its arm's, from 1, in the order of their numbers."""
    codes, labels = pd.factorize(episodes["seed"].astype(str))
    padded = pd.Series(labels).str.replace(r"\d+", lambda digits: digits[0].zfill(30), regex=True)
    order = pd.Series(pd.factorize(padded, sort=True)[0][codes], episodes.index)
    return order.groupby([episodes[column] for column in ARM]).rank(method="dense")


def decisions(episodes: pd.DataFrame, analysis: Analysis, answers: AnswersByTask) -> list[Decision]:
    """Of several looks, an arm reaches only those for which it has all the seeds."""
    place, looks = places(episodes), analysis.design.looks
    seeds = place.groupby([episodes[column] for column in ARM]).transform("max")
    at_look = {
        look: verdicts.seed_means(
            episodes[(place <= look) & ((seeds >= look) | (len(looks) == 1))], analysis.metrics
        )
        for look in looks
    }
    return decide(at_look, analysis, answers)


def stopped_at(decided: Sequence[Decision]) -> dict[tuple[str, ...], int]:
    """By task and backend, the look that its slowest arm reached."""
    found = defaultdict[tuple[str, ...], int](int)
    for decision in decided:
        task = decision.setting.task, decision.setting.backend
        found[task] = max(found[task], decision.look)
    return dict(found)


def verdict_table(
    decided: Sequence[Decision], samples: Samples, analysis: Analysis
) -> pd.DataFrame:
    """The primary comparisons as they were decided, then the others at 5%, which rivals share."""
    return verdicts.as_table(_verdict_rows(decided, samples, analysis), analysis.metrics)


def _verdict_rows(
    decided: Sequence[Decision], samples: Samples, analysis: Analysis
) -> Iterator[dict[str, object]]:
    for decision in decided:
        for wanted, test in decision.tests.items():
            yield verdicts.as_row(decision.setting, wanted, test, decision.level)
    others = [one for one in analysis.comparisons if not one.primary]
    found = [(setting, wanted) for setting, wanted, *_ in verdicts.pairs(samples, others)]
    rivals = Counter(setting for setting, wanted in found if wanted.rival)
    for setting, wanted in found:
        level = ALPHA / rivals[setting] if wanted.rival else ALPHA
        test = verdicts.judge(samples[setting], wanted, analysis.metric(wanted.metric), level)
        yield verdicts.as_row(setting, wanted, test, level)
