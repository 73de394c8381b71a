"""What a task's results say of themselves, and what to try next. None of it changes a verdict."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from guiderail.report import Evidence
from guiderail.report.display import number
from guiderail.stats.statistics import contrast
from guiderail.studies.gymnasium.changes import changes

CLEARLY = 0.001  # a p over episodes, which are not independent, so it is strict
END = 0.9  # of training; its last points begin here
LEAD = 0.02  # in fidelity, over the best constant action
UNEQUAL = 1.15  # between two runs' steps; a guide that takes over may leave its tenth unused

Findings = Iterator[tuple[str, str]]


def _above(these: pd.Series, those: pd.Series) -> bool:
    found = contrast(these.to_numpy(float), those.to_numpy(float))
    return bool(these.min() > those.max() or (found.difference > 0 and found.p < CLEARLY))


def _mean(values: pd.Series) -> str:
    return number(values.mean())


def _by_arm(table: pd.DataFrame) -> dict[Any, pd.DataFrame]:
    return dict(iter(table.groupby("arm", sort=False)))


class _Task:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence, self.episodes = evidence, evidence.tables["episodes"]
        curves, players = evidence.tables["curves"], evidence.tables["yardsticks"]
        self.arms = _by_arm(self.episodes)
        last = curves.groupby("arm")["step"].transform("max")
        self.ends = _by_arm(curves[curves["step"] > END * last])
        self.starts = _by_arm(curves.groupby(["arm", "seed"]).head(1))
        self.alone = _by_arm(players[players["player"] == "guide"])
        self.random = players["return"][players["player"] == "random"]
        constant = players[players["player"] == "constant"]
        self.twins = {arm for arm in self.arms if evidence.guides[arm] in ("blind", "scrambled")}
        self.constant, self.action = constant["return"], constant["action"].iloc[0]

    def falls_short(self, these: pd.Series, those: pd.Series) -> bool:
        """By over half of the way from `those` down to random play."""
        middle = (those.mean() + self.random.mean()) / 2
        return _above(those, self.random) and _above(those, these) and these.mean() < middle


def diagnose(evidence: Evidence) -> Findings:
    yield from changes(evidence)
    task = _Task(evidence)
    for check in (
        _learning,
        _tests,
        _scripted,
        _guides,
        _farming,
        _takeovers,
        _speed,
        _rising,
        _metric,
        _budgets,
    ):
        yield from check(task)


def _learning(task: _Task) -> Findings:
    """Its figures are of the return that the verdict rests on."""
    arm, best = max(
        ((a, rows["return"]) for a, rows in task.arms.items()), key=lambda t: t[1].mean()
    )
    figures = f"the best, {arm}, returns {_mean(best)}, and random play {_mean(task.random)}"
    ways = task.episodes.columns.intersection(["greedy_return", "sampled_return"])
    if not _above(best, task.random):
        if any(_above(rows[way], task.random) for rows in task.arms.values() for way in ways):
            text = "No arm beats random play as it is tested, but some do the other way."
            yield "learned_the_other_way", f"{text} Set `greedy: auto`."
            return
        cure = "check the observation" if task.random.nunique() > 1 else "try an easier task"
        text = f"No arm has learned to beat random play: {figures}. Raise `steps`, or {cure}."
        yield "nothing_learned", text
    elif _above(task.constant, task.random) and not _above(best, task.constant):
        text = (
            f"No arm clearly beats always choosing '{task.action}', which returns "
            f"{_mean(task.constant)}. Raise `steps`, or pick a task where the situation matters."
        )
        yield "constant_suffices", text
    else:
        yield "learned", f"Training works: {figures}."


def _tests(task: _Task) -> Findings:
    stuck = []
    for arm, rows in ((arm, rows) for arm, rows in task.arms.items() if arm in task.ends):
        end, tested = task.ends[arm]["return"], rows["return"]
        greedy, drawn = (rows.get(way, tested) for way in ("greedy_return", "sampled_return"))
        if task.falls_short(tested, drawn):
            cure = f"It returns {_mean(drawn)} if it draws its actions. Set `greedy: false`."
        elif task.falls_short(tested, end):
            cure = "Look for a wrapper that only training has, or state that outlives `reset`."
        else:
            if task.falls_short(greedy, drawn) and arm not in task.twins:
                stuck.append(f"{arm} ({_mean(greedy)} greedy, {_mean(drawn)} drawn)")
            continue
        text = (
            f"Do not trust this verdict: {arm} ends training at {_mean(end)}, and returns "
            f"{_mean(tested)} in the test. {cure}"
        )
        yield "test_contradicts_training", text
    if stuck:
        yield "greedy_fails", f"Draw these policies' actions if you use them: {', '.join(stuck)}."


def _scripted(task: _Task) -> Findings:
    if not any(
        task.evidence.guides[arm] == "scripted" for arm in task.arms.keys() - task.evidence.controls
    ):
        cure = "Add a `rule`, or your mechanism's `plan`, `progress` or `formula`."
        yield "no_scripted_arm", f"No scripted arm shows if good advice would help. {cure}"
    if task.evidence.scripted_helps is not False:
        return
    rows = task.evidence.against_unguided("scripted", task.evidence.metric.name)
    rows = rows[rows["arm"].isin(task.evidence.scripted_arms(helping=False))]
    arm, unguided = rows["arm"].iloc[0], task.arms[rows["baseline"].iloc[0]]["return"]
    alone = task.alone.get(arm, task.arms[arm])["return"]
    if rows["low"].iloc[0] > 0 and not task.evidence.metric.lower_is_better:
        cure = (
            "It is ahead, but by so little of the best score that successes too rare to see could "
            "make up the gap. Add seeds."
        )
    elif arm in task.alone and not _above(alone, task.random):
        cure = "Alone it is no better than random play. Check `rule`, and the order of `actions`."
    elif _above(unguided, task.random) and not task.falls_short(unguided, alone):
        cure = f"Unguided already returns {_mean(unguided)}. Try a harder task"
        is_judged_on_speed = task.evidence.metric.name in ("training_return", "steps_to_threshold")
        cure += "." if is_judged_on_speed else ", or `primary: training_return` on new seeds."
    else:
        cure = "Add seeds or steps, or try other values of `lambda`."
    yield "scripted_does_not_help", f"Even the scripted guide is not shown to help. {cure}"


def _guides(task: _Task) -> Findings:
    """A guide that mostly agrees with the rule can still get stuck alone, so both are tried."""
    found = task.evidence.tables["diagnosis"].reindex(columns=["arm", "finding"])
    poor = set(found["arm"][found["finding"] == "poor_model"])
    for arm, rows in task.alone.items():
        is_model = task.evidence.guides[arm] == "model"
        if arm in task.twins or (not is_model and task.evidence.scripted_helps is False):
            continue  # `_scripted` has told of the latter
        share, constant = rows["fidelity"].mean(), rows["constant_fidelity"].mean()
        if arm in poor:
            continue  # the finding `poor_model` has told of it
        if is_model and share < constant + LEAD:
            text = (
                f"In arm {arm}, the top choice agrees with the rule on {share:.0%} of steps, and "
                f"one action everywhere would on {constant:.0%}."
            )
        elif not _above(rows["return"], task.constant):
            text = (
                f"Playing alone, the guide of arm {arm} returns {_mean(rows['return'])}, and "
                f"always choosing '{task.action}' returns {_mean(task.constant)}."
            )
        else:
            continue
        cure = "Reword `describe` or `instruction`, or try a larger model."
        yield "no_better_than_constant", f"{text} {cure if is_model else 'Improve `rule`.'}"


def _farming(task: _Task) -> Findings:
    """The shaped return rises and the true one falls, and at least one of the two is clear."""
    verdicts = task.evidence.tables["verdicts"].query("metric == 'return' and verdict == 'worse'")
    worse = set(verdicts["arm"][verdicts["baseline"].map(task.evidence.guides) == "none"])
    for arm, end in task.ends.items():
        if "shaped_return" not in end or end["shaped_return"].isna().any():
            continue
        true, shaped = ((task.starts[arm][c], end[c]) for c in ("return", "shaped_return"))
        falls, rises = true[1].mean() < true[0].mean(), shaped[1].mean() > shaped[0].mean()
        if rises and (arm in worse or _above(*true) or (falls and _above(*shaped[::-1]))):
            text = (
                f"The arm {arm} farms its shaping: its shaped return rose from "
                f"{' to '.join(map(_mean, shaped))}, while its true return went from "
                f"{' to '.join(map(_mean, true))}. Leave out `bonus` and `reward`, or lower "
                "`lambda`."
            )
            yield "shaping_farmed", text


def _takeovers(task: _Task) -> Findings:
    for arm, rows in task.arms.items():
        if "taken_over" in rows and (rows["taken_over"] == 0).all() and arm not in task.twins:
            cure = "Give a function `stuck`, or set `when: start`."
            yield "never_taken_over", f"In arm {arm}, the guide never took over. {cure}"


def _speed(task: _Task) -> Findings:
    training, test = (
        task.evidence.against_unguided("model", metric)[["arm", "baseline", "verdict"]]
        for metric in ("training_return", "return")
    )
    for arm, baseline, *verdicts in training.merge(test, on=["arm", "baseline"]).to_numpy():
        if set(verdicts) == {"better", "worse"}:
            text = (
                f"The test contradicts training: against {baseline}, {arm} is {verdicts[0]} in "
                f"training and {verdicts[1]} in the test. Look at the curves, and raise `steps`."
            )
            yield "test_contradicts_training", text
        elif verdicts == ["better", "unclear"] and task.evidence.metric.name == "return":
            text = (
                f"The arm {arm} earns more than {baseline} in training, but is not shown to end "
                "better. If speed is the question, set `primary: training_return`, with new seeds."
            )
            yield "learned_sooner", text


def _rising(task: _Task) -> Findings:
    rows = task.evidence.tables["speedup"]
    rows = rows[rows["baseline_rising"] & (rows["baseline"].map(task.evidence.guides) == "none")]
    if rising := " and ".join(rows["baseline"].unique()):
        cure = "Any gap may close with more `steps`."
        yield (
            "baseline_still_rising",
            f"At the budget, the curve of {rising} is still rising. {cure}",
        )


def _metric(task: _Task) -> Findings:
    name, run = task.evidence.metric.name, ["arm", "seed"]
    if name == "steps_to_threshold":
        budgets = task.evidence.tables["curves"].groupby(run)["step"].max()
        if late := (task.episodes.groupby(run)[name].max() >= budgets).sum():
            text = (
                f"{late} of {len(budgets)} runs did not reach the threshold, and count as their "
                "whole budget. That understates any gap. Raise `steps`, or lower `threshold`."
            )
            yield "threshold_not_reached", text
    if name in ("success", "solved") and task.episodes["success"].nunique() == 1:
        which = "Every" if task.episodes["success"].iloc[0] else "No"
        text = (
            f"{which} test episode counts as a success, so that cannot tell the arms apart. Check "
            "the key `success`."
        )
        yield "success_is_constant", text


def _budgets(task: _Task) -> Findings:
    taken = task.episodes.get("training_steps")
    if taken is not None and taken.max() > UNEQUAL * taken.min():
        text = (
            f"Training took {taken.min():,.0f} steps in one run and {taken.max():,.0f} in another, "
            "so the comparison is not fair. Make every learner stop at `steps`."
        )
        yield "unequal_budgets", text
