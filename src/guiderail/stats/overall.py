"""One verdict over many tasks, with the measures of Agarwal and others (2021), as in rliable.

The tasks are taken as given, and only the seeds are chance: it says nothing of other tasks.
"""

from collections import Counter, defaultdict
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import special

from guiderail.stats import looks, outcomes, statistics, verdicts
from guiderail.stats.design import MIN_SEEDS
from guiderail.stats.statistics import ALPHA
from guiderail.stats.terms import Analysis, Comparison, Metric
from guiderail.stats.verdicts import Samples, Setting

RESAMPLES = 2000
MOST_TRIALS = 1.5  # for each run: as between two arms that are alike, with no ties
COLUMNS = [
    *("study", "backend", "condition", "arm", "baseline", "metric", "tasks", "seeds"),
    *("iqm", "baseline_iqm", "iqm_difference", "iqm_low", "iqm_high"),
    *("improvement", "improvement_low", "improvement_high", "verdict", "outcome", "matched_by"),
]

Scores = NDArray[np.float64]  # a row a task, and a column a seed
Interval = tuple[float, float, float]  # a value, and the ends of its interval


def iqm(scores: Scores) -> Any:
    """The mean of the middle half of all runs. Any further axes come first."""
    runs = np.sort(scores.reshape(*scores.shape[:-2], -1))
    quarter = runs.shape[-1] // 4
    return runs[..., quarter : runs.shape[-1] - quarter].mean(axis=-1)


def iqm_difference(arm: Scores, baseline: Scores, level: float) -> Interval:
    """With a stratified bootstrap's standard error. Its own percentiles cover too little."""
    (tasks, seeds), random = arm.shape, np.random.default_rng(0)

    def resampled(scores: Scores, times: int) -> Any:
        return iqm(
            scores[np.arange(tasks)[:, None], random.integers(seeds, size=(times, *arm.shape))]
        )

    batches = np.array_split(range(RESAMPLES), min(RESAMPLES, 1 + arm.size // 500))
    gaps = np.concatenate([resampled(arm, len(b)) - resampled(baseline, len(b)) for b in batches])
    error = np.std(gaps) * np.sqrt(seeds / (seeds - 1))
    reach = float(special.stdtrit(2 * (seeds - 1), 1 - level / 2) * error)
    difference = float(iqm(arm) - iqm(baseline))
    return difference, difference - reach, difference + reach


def improvement(arm: Scores, baseline: Scores, level: float) -> Interval:
    """The chance that a run beats one of the baseline, on a task drawn from these. A tie is half.

    The interval is Wilson's, for as many trials as DeLong's variance implies. No scores can make
    those fewer than the runs of one arm, so that stands where the seeds show no spread.
    """
    tasks, seeds = arm.shape
    wins, losses = (np.array([*map(_beaten, a, b)]) for a, b in ((arm, baseline), (baseline, arm)))
    chance = float(wins.mean())
    variance = (wins.var(axis=1, ddof=1) + losses.var(axis=1, ddof=1)).mean() / arm.size
    widened = (special.stdtrit(tasks * (seeds - 1), level / 2) / special.ndtri(level / 2)) ** 2
    trials = chance * (1 - chance) / (variance * widened) if variance else 0
    most = arm.size * MOST_TRIALS
    return chance, *statistics.wilson(chance, min(most, max(trials, arm.size)), level)


def _beaten(these: Scores, those: Scores) -> Scores:
    """For each of these, the share of those below it."""
    ordered, tie = np.sort(those), statistics.TIE * abs(these)
    below = ordered.searchsorted(these - tie) + ordered.searchsorted(these + tie, "right")
    return below / (2 * len(those))


def judge(samples: Samples, analysis: Analysis, answers: looks.AnswersByTask) -> pd.DataFrame:
    """A row for each primary comparison that several tasks have. The arms share the 5%.

    Every task gives as many seeds as the one with the fewest, so none weighs more. Only the first
    look's count, since how many more a task has depends on its results.
    """
    most, rows = analysis.design.looks[0], []
    found = defaultdict[tuple[str, str, str, str], dict[Comparison, list[Setting]]](dict)
    all_scores, pools = defaultdict[Setting, list[float]](list), _pools(samples)
    for setting, wanted, arm, baseline in verdicts.pairs(samples, analysis.comparisons):
        if wanted.primary and min(len(arm), len(baseline)) >= MIN_SEEDS:
            key = setting.study, pools[setting], setting.condition, wanted.arm
            all_scores[setting] += [*arm[:most], *baseline[:most]]
            found[key].setdefault(wanted, []).append(setting)
    several = {
        key: {c: on for c, on in tasks_of.items() if len(on) > 1} for key, tasks_of in found.items()
    }
    arms = Counter(key[:3] for key, controls in several.items() if controls)
    for key, controls in ((key, controls) for key, controls in several.items() if controls):
        level, by_baseline = ALPHA / arms[key[:3]], dict[str, tuple[Any, ...]]()
        for wanted, tasks in controls.items():
            metric = analysis.metric(wanted.metric)
            sides = [[samples[t][a, metric.name] for t in tasks] for a in (key[3], wanted.baseline)]
            seeds = min(most, *(len(sample) for side in sides for sample in side))
            mine, theirs = (np.array([sample[:seeds] for sample in side]) for side in sides)
            figures = _figures(mine, theirs, [all_scores[task] for task in tasks], metric, level)
            by_baseline[wanted.baseline] = (metric.name, len(tasks), seeds, *figures)
        beats = {baseline: row[-1] for baseline, row in by_baseline.items()}
        outcome = _outcome(samples, controls, beats, analysis, answers, level)
        rows += [(*key, baseline, *row, *outcome) for baseline, row in by_baseline.items()]
    return pd.DataFrame(rows, columns=COLUMNS)


def _pools(samples: Samples) -> dict[Setting, str]:
    """The backends whose tasks count together. They stay apart where a task ran on several."""
    pools: dict[Setting, str] = {}
    for study in {setting.study for setting in samples}:
        own = [setting for setting in samples if setting.study == study]
        repeated = len({(s.task, s.backend) for s in own}) > len({s.task for s in own})
        together = "+".join(sorted({setting.backend for setting in own}))
        pools |= {setting: setting.backend if repeated else together for setting in own}
    return pools


def _figures(
    arm: Scores, baseline: Scores, all_scores: list[list[float]], metric: Metric, level: float
) -> tuple[Any, ...]:
    """The columns from `iqm` to `verdict`."""
    low, span = np.array([_scale(scores, metric) for scores in all_scores]).T[..., None]
    ours, theirs = (arm - low) / span, (baseline - low) / span
    _, least, greatest = chance = improvement(metric.sign * arm, metric.sign * baseline, level)
    verdict = "better" if least > 0.5 else "worse" if greatest < 0.5 else "unclear"
    return iqm(ours), iqm(theirs), *iqm_difference(ours, theirs, level), *chance, verdict


def _outcome(
    samples: Samples,
    controls: dict[Comparison, list[Setting]],
    beats: dict[str, str],
    analysis: Analysis,
    answers: looks.AnswersByTask,
    level: float,
) -> tuple[str, str]:
    """Tasks may share their answers, so luck must be ruled out on one, at its part of the level."""
    tasks = list(dict.fromkeys(task for settings in controls.values() for task in settings))
    share, most = level / len(tasks), analysis.design.looks[0]
    lucky, alike, references = True, True, []
    for task in tasks:
        wanted = [one for one in controls if task in controls[one]]
        first = verdicts.Scores({key: sample[:most] for key, sample in samples[task].items()})
        of_task = looks.answers_of(answers, wanted[0].arm, task.task)
        lucky &= not looks.luck_against(first, wanted, analysis, of_task).is_ruled_out(share, share)
        alike &= of_task.alike
        references += looks.reference_verdicts(samples[task], wanted, analysis)
    ruling = outcomes.ruling(beats, analysis.role_of, could_be_luck=lucky, alike=alike)
    return outcomes.given_references(ruling.outcome, references), ruling.matched_by


def _scale(scores: list[float], metric: Metric) -> tuple[float, float]:
    """Tasks have different units, so each one's lowest run becomes 0 and its highest 1."""
    if metric.share or statistics.counts(metric.yes_or_no, np.array(scores)):
        return 0, 1
    return min(scores), (max(scores) - min(scores)) or 1
