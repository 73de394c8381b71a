"""Terra's test for a machine that gets nowhere, and its script for freeing one."""

from collections.abc import Sequence
from typing import Literal

from guiderail.envs.excavation.machine import BACKWARD, BUCKET, FORWARD
from guiderail.studies.excavation.settings import Stuck

Reason = Literal["low_reward", "repetitive_actions", "no_progress"]
REASONS: dict[Reason, str] = {
    "low_reward": "it has earned nothing lately",
    "repetitive_actions": "it keeps repeating itself",
    "no_progress": "its steps change nothing",
}
REPEATS, NOTHING, MOSTLY = 6, 1e-4, 0.8


def why_stuck(actions: Sequence[int], rewards: Sequence[float], settings: Stuck) -> Reason | None:
    if len(rewards) < settings.window:
        return None
    recent = rewards[-settings.window :]
    if sum(recent) < settings.min_reward:
        return "low_reward"
    if len(actions) >= REPEATS and len(set(actions[-REPEATS:])) <= 2:
        return "repetitive_actions"
    if sum(abs(reward) < NOTHING for reward in recent) >= MOSTLY * settings.window:
        return "no_progress"
    return None


def scripted_recovery(actions: Sequence[int], reason: Reason | None) -> int:
    """It never turns, so a loaded machine that faces no place to dump stays stuck."""
    if reason == "repetitive_actions":
        return BUCKET if {FORWARD, BACKWARD} & set(actions[-5:]) else FORWARD
    return (BACKWARD, FORWARD, BUCKET, BACKWARD)[len(actions) % 4] if reason else BACKWARD
