"""HIVEX's five environments, as its leaderboard names and ranks them (hivex-results, 2cd9a01)."""

import re
from typing import NamedTuple

from guiderail.envs.wildfire.tasks import TASKS
from guiderail.studies.wildfire.settings import ENVIRONMENT, TAGS

REWARD = TAGS["reward"]
LOWEST_WINS = TAGS["village_threatened"]


def metric_name(tag: str) -> str:
    return tag.rpartition("/")[2]


class Environment(NamedTuple):
    name: str  # as the names of its runs start
    short: str  # in the names of its cards; empty, if the leaderboard does not have it
    varies: str  # the word for a level, if it has levels
    tasks: tuple[tuple[str, str], ...]  # the name of each, and that of the metric that decides it
    others: tuple[str, ...]  # the other metrics on its cards
    lists_zeros: bool = True
    prefix: str = ""  # of its tags, where that is not its name

    @property
    def title(self) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", self.name)

    @property
    def dataset(self) -> str:
        return f"hivex {self.title}".lower().replace(" ", "-")

    @property
    def tags(self) -> set[str]:
        names = (*(metric for _, metric in self.tasks), *self.others)
        return {REWARD, *map(self._tag, names)}

    def deciding(self, task: int) -> str:
        return self._tag(self.tasks[task][1]) if task < len(self.tasks) else REWARD

    def _tag(self, metric: str) -> str:
        return REWARD if metric == RETURN else f"{self.prefix or self.name}/{metric}"


RETURN = metric_name(REWARD)
_DECIDES = (
    *("reward", "extinguishing_reward", "preparing_reward", "fire_out", "village_threatened"),
    *("refills", "drops", "reward", "reward"),
)
WILDFIRE = Environment(
    ENVIRONMENT,
    "AWS",
    "difficulty",
    tuple((task, metric_name(TAGS[name])) for task, name in zip(TASKS, _DECIDES, strict=True)),
    tuple(map(metric_name, TAGS.values())),
    lists_zeros=False,
)
_OTHERS = (
    Environment(
        "WindFarmControl",
        "WFC",
        "pattern",
        (("main_task", "Individual Performance"), ("avoid_damage", "Avoid Damage Reward")),
        (),
    ),
    Environment(
        "WildfireResourceManagement",
        "WRM",
        "difficulty",
        (
            ("main_task", RETURN),
            ("keep_all", "Reward for Moving Resources to Self"),
            ("distribute_all", "Reward for Moving Resources to Neighbours"),
        ),
        ("Collective Performance", "Individual Performance"),
    ),
    Environment(
        "DroneBasedReforestation",
        "DBR",
        "difficulty",
        (  # HIVEX misspells one metric, and gives two tasks one name
            ("main_task", RETURN),
            ("find_closest_forest_perimeter", RETURN),
            ("pick_up_seed_at_base", "Recharge Energy Count"),
            ("drop_seed", RETURN),
            ("find_highest_potential_seed_drop_location", "Highest Potential Soild Found"),
            ("find_highest_potential_seed_drop_location", "Highest Point on Terrain Found"),
            ("explore_furthest_distance_and_return_to_base", "Furthest Distance Explored"),
        ),
        (
            *("Tree Drop Count", "Save Location Count", "Out of Energy Count"),
            *("Cumulative Distance Until Tree Drop", "Cumulative Tree Drop Reward"),
            *("Cumulative Distance Reward", "Cumulative Normalized Distance Until Tree Drop"),
            "Cumulative Distance to Existing Trees",
        ),
        lists_zeros=False,
    ),
    Environment(
        "OceanPlasticCollection",
        "OPC",
        "",
        tuple(
            (task, RETURN)
            for task in ("main_task", "find_highest_polluted_area", "group_up", "avoid_plastic")
        ),
        ("Global Reward", "Local Reward"),
        prefix="OceanPlasticCollector",
    ),
)
ENVIRONMENTS = {environment.name: environment for environment in (WILDFIRE, *_OTHERS)}
# HIVEX's examples name some runs otherwise.
_ALSO = {
    "WindFarm": "WindFarmControl",
    "Reforestation": "DroneBasedReforestation",
    "OceanPlasticCollector": "OceanPlasticCollection",
}


def environment_named(name: str) -> Environment:
    """Runs under any other name are ranked as those of wildfire are, and get no card."""
    unknown = WILDFIRE._replace(name=name, short="", prefix=ENVIRONMENT)
    return ENVIRONMENTS.get(_ALSO.get(name, name), unknown)
