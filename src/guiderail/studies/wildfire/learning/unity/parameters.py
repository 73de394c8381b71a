"""What a build is told before its first episode."""

from guiderail.envs.wildfire.tasks import REWARDS
from guiderail.studies.wildfire.settings import Phase, Scenario, Unity

TIME_SCALE = 20.0
LEVEL = "difficulty"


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
