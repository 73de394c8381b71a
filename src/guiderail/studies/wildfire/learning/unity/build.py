"""The user's build on disk, and what it is told before its first episode.

This needs no mlagents-envs, so that config can check it.
"""

import os
from pathlib import Path

from guiderail.envs.wildfire.tasks import REWARDS
from guiderail.errors import GuiderailError
from guiderail.io.files import digest, file_digest, files_under
from guiderail.studies.wildfire.settings import Phase, Scenario, Unity

ENDINGS = (".x86_64", ".exe")
TIME_SCALE = 20.0
LEVEL = "difficulty"


def executable(build: Path) -> Path:
    """The program itself, given it, its name without the ending, or the folder that it is in."""
    build = build.expanduser()
    beside = (build.with_name(build.name + ending) for ending in ("", *ENDINGS))
    inside = (path for ending in ENDINGS for path in sorted(build.glob(f"*{ending}")))
    found = [
        p
        for p in (inside if build.is_dir() else beside)
        if p.is_file() and "CrashHandler" not in p.name
    ]
    if not found or found[0].suffix == ".zip":
        raise GuiderailError(
            f"there is no Unity build at {build}. Download Aerial Wildfire Suppression from "
            "hivex-research/hivex-environments, unzip it, and name its program or its folder"
        )
    if len(found) > 1 and build.is_dir():
        raise GuiderailError(f"{build} holds several programs; name one, such as {found[0]}")
    if not os.access(found[0], os.X_OK):
        raise GuiderailError(f"{found[0]} may not be run; mend that with `chmod +x`")
    return found[0].absolute()


def _data(program: Path) -> Path:
    return program.with_name(f"{program.stem}_Data")


def scripts_of(program: Path) -> list[Path]:
    """The build's own compiled C#. One that was made with IL2CPP has none."""
    return sorted(_data(program).glob("Managed/Assembly-CSharp*.dll"))


def build_digest(build: Path) -> str:
    """Of the program and its scripts. The rest is large, and counts by its files' sizes."""
    program = executable(build)
    data = _data(program)
    scripts = map(file_digest, [program, *scripts_of(program)])
    sizes = [
        (name, (data / name).stat().st_size) for name in files_under(data) if "Timers" not in name
    ]
    return digest([*scripts, sizes])


def describing(scenario: Scenario) -> dict[str, float]:
    """Those that results and cards state. The build applies a task's own factors to the rewards."""
    pay = REWARDS[scenario.rewards]
    return {
        "task": scenario.task,
        LEVEL: scenario.level,
        "agent_count": scenario.planes,
        "random_village_location": scenario.random_village,
        "ext_fire_reward": pay.extinguish,
        "prep_tree_reward": pay.prepare,
        "water_pickup_reward": pay.refill,
        "crash_reward": pay.crash,
        "fire_out_reward": pay.fire_out,
        "fire_close_to_city_reward": pay.village,
    }


def parameters(
    scenario: Scenario, unity: Unity, phase: Phase, *, operated: bool
) -> dict[str, float]:
    running = {
        "training": phase == "train",
        "human_intervention": operated,
        "time_scale": TIME_SCALE,
        "arena_count": 1,
        "communication": 0,
        "reward_scale": 1,
    }
    return describing(scenario) | running | unity.parameters
