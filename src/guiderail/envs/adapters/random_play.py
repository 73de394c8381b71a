"""Random play, which shows what an environment is like before anything trains on it."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Actor, State, Step
from guiderail.rl.rollout import Transition, play

if TYPE_CHECKING:
    from guiderail.envs.adapters.environment import Environment

BATCH = 16  # copies, where many cost little more than one

T = TypeVar("T")


def random_actor(
    env: "Environment", randoms: Callable[[Step], Any], *, named: bool = True
) -> Actor:
    """Legal actions. Unless `named`, a continuous one is anywhere in its range.

    Args:
        randoms: Gives a generator for each environment of a step.
    """
    named = named and bool(env.spec.actions)

    def act(carry: State, step: Step) -> tuple[State, np.ndarray]:
        each = randoms(step)
        choices = [
            env.actions.random_choice(legal, each[row // env.agents], named)
            for row, legal in enumerate(step.legal)
        ]
        return carry, np.array(choices)

    return act


def random_play(
    env: "Environment",
    steps: int,
    *,
    named: bool = True,
    seed: int = 0,
    watch: Callable[[Step], object] = lambda _: None,
) -> Iterator[Transition]:
    """Whole episodes, with at least so many steps together. Every call plays the same ones.

    Args:
        watch: Is shown each step before it is taken, which may change its observations in place.
    """
    random, ended = np.random.default_rng(seed), False
    choose = random_actor(env, lambda step: [random] * len(step.over), named=named)

    def actor(carry: State, step: Step) -> tuple[State, np.ndarray]:
        watch(step)
        return choose(carry, step)

    with env.batch(BATCH if env.is_batched else 1, "sample", seed) as envs:
        for transition in play(envs, actor, steps=steps):
            after = transition.next_step
            ended = ended or bool((after.over & (after.time < env.limit)).any())
            yield transition
    if not (ended or env.spec.max_episode_steps):
        raise GuiderailError(
            f"`environment`: episodes of {env.spec.title} never end: none did in "
            f"{env.limit:,} random steps. Set `max_episode_steps`"
        )


def sampled(
    env: "Environment", steps: int, measure: Callable[[Step, int], T], *, whole: bool = True
) -> list[T]:
    """A measure of each step and active row of random play. Unless `whole`, it stops at `steps`."""
    found: list[T] = []

    def watch(step: Step) -> None:
        found.extend(measure(step, row) for row, on in enumerate(step.active.tolist()) if on)

    for _ in random_play(env, steps, watch=watch):
        if not whole and len(found) >= steps:
            break
    return found
