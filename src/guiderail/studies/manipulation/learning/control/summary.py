"""How a plan fares alone, in words, for the `plan` command."""

from collections import Counter
from collections.abc import Iterator
from statistics import fmean

from guiderail.envs.manipulation.backends.opening import open_scene
from guiderail.envs.manipulation.tasks import Problem
from guiderail.studies.manipulation.guidance.plan import Plan
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes, case
from guiderail.studies.manipulation.learning.control.trials import plan_alone, routes


def each_route_in_words(problem: Problem, plan: Plan, seed: int, count: int) -> Iterator[str]:
    episodes = GuidedEpisodes(problem, open_scene(problem), plan)
    for route in routes(plan):
        endings = [plan_alone(episodes, case("check", seed, at), route) for at in range(count)]
        won = [ending.steps for ending in endings if ending.why == "success"]
        lost = Counter(ending.why for ending in endings if ending.why != "success")
        yield (
            f"{' + '.join(endings[0].modes)}: {sum(bool(end.picked) for end in endings)} picked, "
            f"{len(won)} succeeded{f' in {fmean(won):.1f} steps' if won else ''}"
            + "".join(f", {times} {why.replace('_', ' ')}" for why, times in lost.most_common())
        )
