"""The task, arm and seed of each run in a tree of folders, from their names."""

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
LAYOUT = "lay the runs out as ARM/seed_0, or TASK/ARM/seed_0"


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
    levels = [list(level) for level in zip(*runs, strict=True)]
    at, arms = _arms(root, levels, baseline)
    levels[at] = [name.removeprefix(arm) for name, arm in zip(levels[at], arms, strict=True)]
    levels = [level for level in levels if len(set(level)) > 1]
    seeds, rest = _seeds(root, levels, arms)
    rest = [level for level in rest if not all(map(_says_nothing, level, arms))]
    tasks = ["/".join(names) for names in zip(*rest, strict=True)] or [""] * len(runs)
    found = list(map(Named, tasks, arms, seeds))
    for twice in (run for run, times in Counter(found).items() if times > 1):
        both = ["/".join(path) for path, run in zip(runs, found, strict=True) if run == twice]
        raise GuiderailError(
            f"{root}: {both[0]} and {both[1]} are both seed {twice.seed} of '{twice.arm}'; "
            "move away the one that does not count"
        )
    return found


def _arms(root: Path, levels: list[list[str]], baseline: str) -> tuple[int, list[str]]:
    """`PPO_1` inside `ppo` is no second choice: a whole name comes before one with a number."""
    stems = [list(map(stem_of, level)) for level in levels]
    for choices in (levels, stems):
        holding = [
            (at, names)
            for at, names in enumerate(choices)
            if baseline.casefold() in map(str.casefold, names)
        ]
        if len(varying := [pair for pair in holding if len(set(pair[1])) > 1] or holding[:1]) > 1:
            raise GuiderailError(f"{root}: folders at two depths are called '{baseline}'; {LAYOUT}")
        if varying:
            return varying[0]
    known = {name for level in stems for name in level if name}
    raise GuiderailError(
        f"{root}: has no folder of an arm '{baseline}'; {suggest(baseline, known)}"
    )


def _seeds(
    root: Path, levels: list[list[str]], arms: list[str]
) -> tuple[list[str], list[list[str]]]:
    """Also gives the other levels, and what the seeds' own names hold beside their numbers."""
    parsed = [[found for name in level if (found := NUMBERED.fullmatch(name))] for level in levels]
    numbered = [
        at
        for at, found in enumerate(parsed)
        if len(found) == len(arms) and len({f["number"] for f in found}) > 1
    ]
    worded = [at for at in numbered if all(found["word"] for found in parsed[at])]
    own = [at for at, level in enumerate(levels) if len(set(level)) == len(level)]  # such as dates
    if len(chosen := worded or own or numbered) != 1:
        example = " or ".join(repr(levels[at][0]) for at in chosen)
        cause = f"{example} could be the seed" if chosen else "no folder's name gives a seed"
        raise GuiderailError(f"{root}: {cause}; {LAYOUT}")
    (at,), rest = chosen, [level for other, level in enumerate(levels) if [other] != chosen]
    stems = [found["stem"] for found in parsed[at]]
    if at not in numbered or (not worded and 2 * len(set(stems)) > len(stems)):
        return levels[at], rest
    return [found["number"] for found in parsed[at]], rest + [stems] * (len(set(stems)) > 1)


def _says_nothing(name: str, arm: str) -> bool:
    return bool(ALGORITHM.fullmatch(stem_of(name))) or stem_of(name).casefold() in (
        "",
        arm.casefold(),
    )
