"""Whole episodes with no exploration: a plan alone, or a trained policy."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import product

from guiderail.envs.manipulation.episode import Ending, Episodes
from guiderail.studies.manipulation.guidance.plan import Plan
from guiderail.studies.manipulation.learning.control import modes
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes
from guiderail.studies.manipulation.learning.policy import Policy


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
