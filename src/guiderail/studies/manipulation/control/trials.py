"""Whole episodes with no exploration: a plan alone, or a trained policy."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import product
from statistics import fmean

from guiderail.studies.manipulation.backends.opening import open_scene
from guiderail.studies.manipulation.control import modes
from guiderail.studies.manipulation.control.episode import Ending, Episodes, GuidedEpisodes, case
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.plans.plan import Plan
from guiderail.studies.manipulation.tasks import Problem


def routes(plan: Plan) -> list[tuple[int, ...]]:
    """Every way to take one mode of each step."""
    return list(product(*(range(len(step.modes)) for step in plan.steps)))


def plan_alone(episodes: GuidedEpisodes, number: int, route: Sequence[int]) -> Ending:
    """The ending names the whole route, so that a failed pick counts against its transport too."""
    episodes.reset(number, lambda step, _: route[step])
    while not episodes.ending:
        episodes.step(episodes.alone())
    steps = zip(episodes.plan.steps, route, strict=True)
    return episodes.ending._replace(modes=tuple(step.modes[mode].name for step, mode in steps))


def with_policy(episodes: Episodes, policy: Policy, cases: Iterable[int]) -> Iterator[Ending]:
    for number in cases:
        observation = episodes.reset(number, modes.best(policy.value))
        while not episodes.ending:
            observation, _ = episodes.step(policy.act(observation))
        yield episodes.ending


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
