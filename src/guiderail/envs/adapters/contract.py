"""Ways in which an environment breaks its contract, and can be trained on all the same."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Box

from guiderail.envs.adapters.checked import CheckedEnv
from guiderail.envs.adapters.inputs import MAX_WORDS, WORD, Leaf, is_text, leaves
from guiderail.envs.adapters.user_code import brief
from guiderail.errors import GuiderailError

TRIAL = 200  # steps of random play


def random_steps(env: CheckedEnv, seed: int = 1, *, named: bool = True) -> Iterator[CheckedEnv]:
    """Gives the environment after each reset and each step, for ever.

    Args:
        env: It is reset first.
        seed: Picks the episodes and the actions.
        named: Whether continuous actions are drawn among the named ones, or from the whole range.
    """
    random = np.random.default_rng(seed)
    for episode in range(2**31):
        env.reset("sample", seed, episode)
        yield env
        while not env.over:
            env.step([env.random_choice(agent, random, named=named) for agent in env.agents])
            yield env


def _trace(env: CheckedEnv, beside: CheckedEnv | None = None) -> list[Any]:
    others = random_steps(beside, seed=2) if beside else iter(range(TRIAL))
    return [
        [(agent.inputs.tobytes(), agent.reward) for agent in env.agents]
        for _ in zip(range(TRIAL), random_steps(env), others, strict=False)
    ]


def doubts(env: CheckedEnv) -> list[str]:
    """What a short trial finds wrong with an environment, each as a sentence with its cure.

    Args:
        env: It is played at random.
    """
    found: dict[Any, str] = {}
    parts = list(leaves(env.space))
    for _ in zip(range(TRIAL), random_steps(env), strict=False):
        for agent in (agent for agent in env.agents if agent.active):
            for leaf in (leaf for leaf in parts if leaf.path not in found):
                if doubt := _of_part(leaf, leaf.of(agent.seen), env.spec.flatten):
                    found[leaf.path] = doubt
    return [*found.values(), *_of_chance(env)]


class OwnLimit:
    """Watches random play for a time limit that `max_episode_steps` could not lift.

    Args:
        env: A `CheckedEnv`.
    """

    def __init__(self, env: CheckedEnv) -> None:
        self._env, self._longest, self._truncated_at = env, 0, list[float]()

    def look(self) -> None:
        """Call it after each step."""
        if self._env.over:
            self._longest = max(self._longest, self._env.steps)
            if steps := self._env.changes.get("truncated_at"):
                self._truncated_at.append(steps)

    def refuse(self) -> None:
        """Raise if there is one. Truncations with another cause come at varying steps."""
        spec, at_longest = self._env.spec, self._truncated_at.count(self._longest)
        if at_longest >= 2 and 2 * at_longest > len(self._truncated_at):
            raise GuiderailError(
                f"`max_episode_steps` is {spec.max_episode_steps:,}, but {spec.environment} "
                f"truncates its episodes at step {self._longest:,} by a limit of its own, which "
                "guiderail cannot lift. Raise that limit, in `options` or where the environment is "
                "made, or leave `max_episode_steps` out"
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


def _of_chance(env: CheckedEnv) -> Iterator[str]:
    if env.jitted:  # it is pure
        return
    with env.copies(2) as (one, other):
        first, second = _trace(one), _trace(other)
        if first != second:
            yield (
                "The same seed and actions gave two different episodes, so its runs cannot be "
                "repeated, and the arms are not tested on the same cases. Draw all chance from "
                "`self.np_random`, after `super().reset(seed=seed)`, and none from `np.random`."
            )
        elif first != _trace(one):
            yield (
                "It played the same seed differently after other episodes, so `reset` leaves some "
                "state behind. A test may then differ from training. Clear all state in `reset`."
            )
        elif first != _trace(one, beside=other):
            yield (
                "One copy of it changed how another played, so they share state, such as a class "
                "attribute or a global generator. Copies run side by side, so give each its own."
            )
