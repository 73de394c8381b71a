"""What the default settings score: beside published results, and each aid beside plain PPO.

Every figure is the mean test return of ten seeds, from `guiderail.run`. No model is asked.
"""

from collections.abc import Callable
from typing import Any

from harness import command_line, report

import guiderail
from guiderail.envs import minigrid
from guiderail.envs import mountain_car as car

MECHANISMS = ["prior", "takeover", "subgoals", "preferences", "formula"]
ZOO = "RL Baselines3 Zoo's PPO"
# By task: the published return, and the steps that it took.
PUBLISHED = {
    "DoorKey-5x5": (0.964, 100_000),
    "Unlock": (0.963, 100_000),
    "KeyCorridorS3R1": (0.949, 500_000),
}


def grid(name: str) -> str:
    return f"envpool:MiniGrid-{name}-v0"


def run(environment: str, steps: int, tiny: bool, without: list[str], **keys: Any) -> Any:
    size = {"steps": 1024, "seeds": 2, "samples": 200, "episodes": 1} if tiny else {"steps": steps}
    arms = dict.fromkeys(["model", *without])
    usual = {"instruction": "None.", "guides_alone": False, "progress_bar": False}
    usual["figures"] = dict.fromkeys(["results", "learning_curves", "film"])
    return guiderail.run(environment, arms=arms, **usual | size | keys)


def means(result: Any) -> dict[str, float]:
    return dict(result.summary.query("metric == 'return'").set_index("arm")["mean"])


def against_unguided(name: str, steps: int, result: Any) -> None:
    rows, mean = result.verdicts.query("metric == 'return'"), means(result)
    for row in rows.to_dict("records"):
        report(
            f"baselines/{name}/{row['arm']}",
            f"return after {steps:,} steps",
            *(mean[row["arm"]], mean[row["baseline"]], "our PPO with no aid"),
            lower_is_better=mean[row["baseline"]] < -1,  # in size
            **{key: row[key] for key in ("low", "high", "verdict")},
        )


def published(tiny: bool) -> None:
    for name, (score, steps) in list(PUBLISHED.items())[: 1 if tiny else None]:
        for own in (steps // 2, steps)[: 1 if tiny else None]:
            ours = means(run(grid(name), own, tiny, ["novelty"]))["unguided"]
            unit, peer = f"return after {own:,} steps", f"{ZOO}, after {steps:,}"
            report(f"baselines/{name}/{own}", unit, ours, score, peer, stated=True)


def novelty(tiny: bool) -> None:
    """No default was chosen on MultiRoom."""
    for name, steps, environment in (
        ("MountainCarContinuous", 20_000, "MountainCarContinuous-v0"),
        ("MountainCar/10000", 10_000, "MountainCar-v0"),
        ("MountainCar/100000", 100_000, "MountainCar-v0"),
        ("DoorKey-8x8/125000", 125_000, grid("DoorKey-8x8")),
        ("DoorKey-8x8/250000", 250_000, grid("DoorKey-8x8")),
        ("MultiRoom-N4-S5", 250_000, grid("MultiRoom-N4-S5")),
    )[: 1 if tiny else None]:
        against_unguided(name, steps, run(environment, steps, tiny, []))


def memory(tiny: bool) -> None:
    """With a view of 3 by 3 cells and three actions, as in the published set-up."""
    keys: dict[str, Any] = {"options": {"agent_view_size": 3}}
    keys |= {"actions": {"turn left": 0, "turn right": 1, "move forward": 2}}
    task, steps = "minigrid:MiniGrid-MemoryS9-v0", 400_000
    ours, plain = (
        means(run(task, steps, tiny, ["novelty"], network={"memory": on}, **keys))["unguided"]
        for on in (True, False)
    )
    unit = f"return after {steps:,} steps"
    report("baselines/MemoryS9", unit, ours, plain, "our PPO with no memory")
    if not tiny:
        longer = run(task, 1_000_000, tiny, ["novelty"], network={"memory": True}, seeds=5, **keys)
        unit, ours = "return after 1,000,000 steps, over five seeds", means(longer)["unguided"]
        report("baselines/MemoryS9", unit, ours, plain, f"our PPO with no memory, after {steps:,}")


def words_of(module: Any) -> dict[str, Any]:
    functions = {key: getattr(module, key) for key in ("describe", "rule", "features", "progress")}
    return functions | {"goals": module.GOALS, "plan": module.PLAN, "formula": module.FORMULA}


def mechanisms(tiny: bool) -> None:
    """With scripted guides. No mechanism's default was chosen on the last three tasks."""
    cars = words_of(car) | {"actions": {"push left": [-1], "push right": [1]}}
    grids = words_of(minigrid) | {"actions": minigrid.ACTIONS}
    for name, steps, environment, words in (
        ("MountainCarContinuous", 30_000, "MountainCarContinuous-v0", cars),
        ("DoorKey-8x8", 40_000, grid("DoorKey-8x8"), grids),
        ("DoorKey-6x6", 20_000, grid("DoorKey-6x6"), grids),
        ("Unlock", 20_000, grid("Unlock"), grids),
        ("UnlockPickup", 50_000, grid("UnlockPickup"), grids),
        ("UnlockLocal", 40_000, "envpool:BabyAI-UnlockLocal-v0", grids),
    )[: 1 if tiny else None]:
        result = run(environment, steps, tiny, ["novelty"], mechanism=MECHANISMS, **words)
        against_unguided(f"{name}/mechanisms", steps, result)


def takeover(tiny: bool) -> None:
    """On two more tasks that no default was chosen on. Both are too hard for plain PPO."""
    words = {"describe": minigrid.describe, "rule": minigrid.rule, "actions": minigrid.ACTIONS}
    for name in () if tiny else ("MultiRoom-N4-S5", "DoorKey-16x16"):
        result = run(grid(name), 100_000, tiny, ["novelty"], mechanism="takeover", **words)
        against_unguided(f"{name}/takeover", 100_000, result)


PARTS: dict[str, Callable[[bool], None]] = {
    part.__name__: part for part in (published, novelty, memory, mechanisms, takeover)
}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; by default, all")
    given = parser.parse_args()
    for part in given.parts or PARTS:
        PARTS[part](given.tiny)


if __name__ == "__main__":
    main()
