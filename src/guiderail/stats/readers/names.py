"""The task, arm and seed of each run, from its name or those of its folders."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from guiderail.errors import GuiderailError, suggest

NUMBERED = re.compile(
    r"(?P<stem>.*?)[\W_]*(?P<word>(?:seed|run|(?<![^\W_])s)[\W_]?)?(?P<number>\d+)", re.I
)
# Stable-Baselines3 names a run's folder after one of these, with a count.
ALGORITHM = re.compile(
    r"a2c|ars|crossq|ddpg|(qr)?dqn|(maskable|recurrent)?ppo|sac|td3|tqc|trpo", re.I
)
CLEANRL = re.compile(r"(?<=__)(?=\d+__\d{9,}$)")  # before the seed of ENV__ARM__SEED__TIME
SEED = re.compile(r"(?<![a-z])(seed[\W_]?\d+)", re.I)
TIME = re.compile(
    r"(?<![^\W_])(?<!seed.)(\d{10,}(?:\.\d+)?"
    r"|(?:20\d\d-?[01]\d-?[0-3]\d|[A-Z][a-z]{2}\d\d(?=_\d\d-))(?:[-_T ]\d\d(?:[-_:]?\d\d){0,2})?"
    r"|\d\d-\d\d-\d\d)(?!\d)"
)
ENVIRONMENT = re.compile(r"(?<![^_])([^_]+-v\d+)(?![^_])")
COUNT = re.compile(r"(?<=\d)_(\d+)$")  # what Stable-Baselines3 adds to `tb_log_name`
LAYOUT = "name the runs like ARM_seed0, ARM/seed_0 or TASK/ARM/seed_0"

Levels = list[list[str]]  # for each part of a name, that part of every run's


class Named(NamedTuple):
    task: str
    arm: str
    seed: str


def stem_of(name: str) -> str:
    """Without the number of its run, as `ppo` of `ppo_seed3`."""
    return found["stem"] if (found := NUMBERED.fullmatch(name)) else name


def named(root: Path, runs: Sequence[tuple[str, ...]], baseline: str) -> list[Named]:
    """The level that holds the baseline names arms, one names seeds, and any others tasks."""
    if len(shapes := {len(run): "/".join(run) for run in runs}) > 1:
        raise GuiderailError(
            f"{root}: {' and '.join(shapes.values())} lie at different depths; {LAYOUT}"
        )
    levels = _levels(runs, baseline)
    at, arms = _arms(root, levels, baseline)
    levels[at] = [
        name.removeprefix(arm).strip("_-") for name, arm in zip(levels[at], arms, strict=True)
    ]
    seeds, rest = _seeds(root, levels, arms)
    # What differs for every run, such as a job's id, is no task.
    rest = [level for level in rest if 1 < len(set(level)) < len(level)]
    rest = [level for level in rest if not all(map(_says_nothing, level, arms))]
    tasks = ["/".join(names) for names in zip(*rest, strict=True)] or [""] * len(runs)
    found = list(map(Named, tasks, arms, seeds))
    for twice in (run for run, times in Counter(found).items() if times > 1):
        both = ["/".join(path) for path, run in zip(runs, found, strict=True) if run == twice]
        raise GuiderailError(
            f"{root}: {both[0]} and {both[1]} are both seed {twice.seed} of '{twice.arm}'; "
            "remove the one that does not count"
        )
    return found


def _levels(runs: Sequence[tuple[str, ...]], baseline: str) -> Levels:
    """One name may hold several parts, as `ppo_seed0_1` does. Each becomes a level."""
    levels = [[CLEANRL.sub("seed", name) for name in level] for level in zip(*runs, strict=True)]
    for pattern in (SEED, re.compile("__"), TIME):
        if pattern is SEED or not pattern.search(baseline):
            levels = _split(levels, pattern)
    for pattern in (ENVIRONMENT, COUNT):  # these may be part of an arm's name
        names = {name.casefold() for level in levels for name in level}
        if baseline.casefold() not in names | set(map(stem_of, names)):
            levels = _split(levels, pattern)
    return levels


def _split(levels: Levels, pattern: re.Pattern[str]) -> Levels:
    """A level is split only if all its names are alike. One that repeats another is dropped."""
    found: list[tuple[str, ...]] = []
    for level in levels:
        parts = [[part.strip("_-., ") for part in pattern.split(name)] for name in level]
        alike = len(set(map(len, parts))) == 1 and len(parts[0]) > 1
        found += zip(*parts, strict=True) if alike else [tuple(level)]
    return [list(level) for level in dict.fromkeys(found) if any(level)]


def _arms(root: Path, levels: Levels, baseline: str) -> tuple[int, list[str]]:
    """`PPO_1` inside `ppo` is no second choice: a whole name comes before one with a number."""
    stems = [list(map(stem_of, level)) for level in levels]
    for choices in (levels, stems):
        holding = [
            (at, names)
            for at, names in enumerate(choices)
            if baseline.casefold() in map(str.casefold, names)
        ]
        if len(varying := [pair for pair in holding if len(set(pair[1])) > 1] or holding[:1]) > 1:
            raise GuiderailError(f"{root}: names at two depths are '{baseline}'; {LAYOUT}")
        if varying:
            return varying[0]
    whole = [level for level in levels if not all(map(NUMBERED.fullmatch, level))]
    known = {name for level in whole or stems for name in level if name}
    raise GuiderailError(
        f"{root}: no run is named after an arm '{baseline}'; {suggest(baseline, known)}"
    )


def _seeds(root: Path, levels: Levels, arms: list[str]) -> tuple[list[str], Levels]:
    """Also gives the other levels, and what the seeds' own names hold beside their numbers."""
    times = [level for level in levels if all(map(TIME.fullmatch, level))]
    levels = [level for level in levels if level not in times]
    parsed = [[found for name in level if (found := NUMBERED.fullmatch(name))] for level in levels]
    possible = [at for at, level in enumerate(levels) if not all(map(ENVIRONMENT.fullmatch, level))]
    numbered = [
        at
        for at in possible
        if len(parsed[at]) == len(arms) and len({found["number"] for found in parsed[at]}) > 1
    ]
    # A stated seed holds even if all runs have the same: they are then reruns, and no seeds.
    stated = [at for at in possible if all(map(SEED.fullmatch, levels[at]))]
    worded = [at for at in numbered if all(found["word"] for found in parsed[at])]
    unique = [at for at in possible if len(set(levels[at])) == len(arms)]
    chosen = [at for at in stated if at in numbered] or stated or worded or unique or numbered
    if times and not chosen:
        return ["/".join(names) for names in zip(*times, strict=True)], levels
    if len(chosen) != 1:
        example = " or ".join(repr(levels[at][0]) for at in chosen)
        cause = f"{example} could be the seed" if chosen else "the runs' names give no seed"
        raise GuiderailError(f"{root}: {cause}; {LAYOUT}")
    (at,) = chosen
    # A bare number above the seeds is a setting. One below them counts a seed's attempts.
    rest = levels[:at] + [level for level in levels[at + 1 :] if not all(map(str.isdigit, level))]
    stems = [found["stem"] for found in parsed[at]]
    if at not in numbered + stated or (
        at not in worded + stated and 2 * len(set(stems)) > len(stems)
    ):
        return levels[at], rest
    seeds = [found["number"] for found in parsed[at]]
    return seeds, [level for level in [*rest, stems] if level != seeds]


def _says_nothing(name: str, arm: str) -> bool:
    stem = stem_of(name)
    return bool(ALGORITHM.fullmatch(stem)) or stem.casefold() == arm.casefold()
