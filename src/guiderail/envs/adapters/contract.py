"""Ways in which an environment breaks its contract, and can be trained on all the same."""

from collections.abc import Iterator, Sequence
from itertools import islice, repeat
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from guiderail.envs.adapters.environment import Environment
from guiderail.envs.adapters.host import HostBatch
from guiderail.envs.adapters.inputs import MAX_WORDS, WORD, Leaf, is_text, leaves
from guiderail.envs.adapters.random_play import random_actor, sampled
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.rl.interfaces import Step
from guiderail.rl.rollout import Transition, play

TRIAL = 200  # steps of random play


def doubts(env: Environment) -> list[str]:
    """What a short trial finds wrong with an environment, each as a sentence with its cure."""
    found: dict[Any, str] = {}
    parts = list(leaves(env.own_space))

    def check(step: Step, row: int) -> None:
        for leaf in (leaf for leaf in parts if leaf.path not in found):
            if doubt := _of_part(leaf, leaf.of(step.obs[row]), env.spec.flatten):
                found[leaf.path] = doubt

    with env.batch(2, "sample", 0):  # which refuses a function that gives one object twice
        pass
    sampled(env, TRIAL, check, whole=False)
    return [*found.values(), *_of_chance(env)]


def refuse_own_limit(env: Environment, lengths: Sequence[int], truncated: Sequence[bool]) -> None:
    """Raise if random play's episodes show a time limit that `max_episode_steps` could not lift.

    Truncations with another cause come at varying steps.
    """
    longest, wanted = max(lengths), env.spec.max_episode_steps or 0
    early = [steps for steps, cut in zip(lengths, truncated, strict=True) if cut and steps < wanted]
    if early.count(longest) >= 2 and 2 * early.count(longest) > len(early):
        raise GuiderailError(
            f"`max_episode_steps` is {wanted:,}, but {env.spec.title} truncates its episodes at "
            f"step {longest:,} by a limit of its own, which guiderail cannot lift. Raise that "
            "limit, in `options` or where the environment is made, or leave `max_episode_steps` out"
        )


def _of_part(leaf: Leaf, value: Any, flatten: bool) -> str | None:
    name = f"observation{''.join(f'[{key!r}]' for key in leaf.path)}"
    if is_text(leaf.space) and not flatten and len(WORD.findall(value)) > MAX_WORDS:
        return f"The network reads only the first {MAX_WORDS} words of its {name}. Shorten it."
    if isinstance(box := leaf.space, Box):
        numbers = np.asarray(value, float).reshape(box.shape)
        slack = 1e-5 * (1 + abs(numbers))
        if (outside := numbers[(numbers < box.low - slack) | (numbers > box.high + slack)]).size:
            return (
                f"Its {name} holds {outside[0]:.4g}, which is outside the bounds of {brief(box)}. "
                "guiderail scales inputs by what it sees, but check that this value is meant."
            )
    return None


def _steps(env: Environment, envs: HostBatch, seed: int) -> Iterator[Transition]:
    random = np.random.default_rng(seed)
    return play(envs, random_actor(env, lambda step: [random] * len(step.over)))


def _trace(env: Environment, envs: HostBatch, beside: HostBatch | None = None) -> list[Any]:
    others = _steps(env, beside, seed=2) if beside else repeat(None)
    both = islice(zip(_steps(env, envs, seed=1), others, strict=False), TRIAL)
    return [(own.step.inputs.tobytes(), own.next_step.reward.tobytes()) for own, _ in both]


def _of_chance(env: Environment) -> Iterator[str]:
    if env.backend == "jax":  # it is pure
        return
    with env.batch(1, "sample", 1) as one, env.batch(1, "sample", 1) as other:
        first, second = _trace(env, one), _trace(env, other)
        if first != second:
            yield (
                "The same seed and actions gave two different episodes, so its runs cannot be "
                "repeated, and the arms are not tested on the same cases. Draw all chance from "
                "`self.np_random`, after `super().reset(seed=seed)`, and none from `np.random`."
            )
        elif env.is_batched:  # it is seeded once, so it cannot play an episode again
            return
        elif first != _trace(env, one):
            yield (
                "It played the same seed differently after other episodes, so `reset` leaves some "
                "state behind. A test may then differ from training. Clear all state in `reset`."
            )
        elif first != _trace(env, one, beside=other):
            yield (
                "One copy of it changed how another played, so they share state, such as a class "
                "attribute or a global generator. Copies run side by side, so give each its own."
            )
