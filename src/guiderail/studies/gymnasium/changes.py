"""What made the task that was judged differ from the one that the user may have in mind."""

from collections.abc import Iterator

import pandas as pd

from guiderail.report import Evidence
from guiderail.report.display import number

# By the column that holds the length of an episode that was cut.
CUTS = {
    "cut_at": ("episodes_cut", "`max_episode_steps` cut {share} at step {steps:,}."),
    "endless_at": (
        "episodes_cut",
        "guiderail cut {share} at step {steps:,}, as they had not ended. Set `max_episode_steps` "
        "to the length that you mean.",
    ),
    "truncated_at": (
        "own_limit",
        "The environment itself truncated {share} by step {steps:,}, before `max_episode_steps`.",
    ),
}


def changes(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """A finding and a sentence for each change that the test's episodes show."""
    episodes, players = evidence.tables["episodes"], evidence.tables["yardsticks"]
    if _any_has("masked_steps", episodes, players):
        yield "mask_obeyed", "The environment's action mask is obeyed. `masks: false` ignores it."
    if _any_has("reward_sum", episodes, players):
        text = (
            'Returns are the score that the environment records in `info["episode"]`, and not the '
            "sum of the rewards that the learner gets."
        )
        yield "recorded_score", text
    if _any_has("lives_lost", episodes, players):
        yield "whole_games", "A return is that of a whole game, with all its lives."
    yield from _cuts(episodes, players[players["player"] == "random"])
    yield from _success(episodes)


def _any_has(column: str, *tables: pd.DataFrame) -> bool:
    return any(column in table and table[column].notna().any() for table in tables)


def _cuts(episodes: pd.DataFrame, random: pd.DataFrame) -> Iterator[tuple[str, str]]:
    """Training begins as random play, so a cut there counts even if no test has one."""
    for column, (finding, text) in CUTS.items():
        for rows, kind in ((episodes, "test episodes"), (random, "episodes of random play")):
            if _any_has(column, rows):
                share = f"{rows[column].count():,} of {len(rows):,} {kind}"
                yield finding, text.format(share=share, steps=int(rows[column].max()))
                break


def _success(episodes: pd.DataFrame) -> Iterator[tuple[str, str]]:
    if not _any_has("success_at_end", episodes):
        return
    ever, at_end = episodes["success"].mean(), episodes["success_at_end"].mean()
    if ever > at_end:
        text = (
            f"Success counts at any step, which gives {number(ever)} over all arms. The last step "
            f"alone gives {number(at_end)}, and `success: last:KEY` asks for that."
        )
        yield "success_at_any_step", text
