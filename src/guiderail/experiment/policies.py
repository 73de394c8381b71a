"""A trained policy, for use outside guiderail: a function from an observation to an action."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np

from guiderail.envs import Task
from guiderail.envs.adapters.actions import Actions, actions_in
from guiderail.envs.adapters.backends.drivers import MASK
from guiderail.envs.adapters.inputs import Encoder
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.stored_spaces import as_data, as_space
from guiderail.envs.adapters.user.goals import Goals
from guiderail.envs.adapters.user.user_code import brief
from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, write_atomic
from guiderail.io.settings import Settings

WEIGHTS, INTERFACE, OWN_FILES = "weights.safetensors", "policy.json", "trainer"  # in a run's folder


class Interface(Settings):
    """What a policy sees and does, so that it can be loaded without its environment."""

    format: Literal[1] = 1
    observations: dict[str, Any] | None  # None for a kind of space that is not stored
    flatten: bool
    goals: tuple[str, ...]
    actions: dict[str, Any]
    named: dict[str, Any]  # each action, as the environment takes it
    corrects_skills: bool

    @classmethod
    def of(cls, task: Task, *, corrects_skills: bool) -> Self:
        env = task.env
        return cls(
            observations=as_data(env.own_space),
            flatten=task.flatten,
            goals=tuple(task.goals),
            actions=as_data(env.actions.space, bounds=True),
            named=dict(zip(env.names, env.actions.named.tolist(), strict=True)),
            corrects_skills=corrects_skills,
        )

    def save(self, folder: Path) -> None:
        write_atomic(folder / INTERFACE, json_text(self.model_dump()))


class TrainedPolicy:
    """Call it with an observation, and it gives an action that the environment takes.

    Give it the `info` too, if that has an action mask or your `goals` read it. Call `reset` as each
    episode begins. With several agents, load one for each.
    """

    def __init__(
        self,
        weights: Path,
        encoder: Encoder,
        actions: Actions,
        goals: Goals | None,
        greedy: bool,
        seed: int,
    ) -> None:
        from guiderail.rl.policy.actor_critic import Policy, actor_critic  # these load JAX

        architecture, self._params = Policy.load(weights)
        sizes = architecture.inputs or len(architecture.scales.middle), architecture.names
        if sizes != (encoder.size, len(actions.named)):
            raise GuiderailError(f"{weights}: was trained on other observations or actions")
        self._network, self._masked = actor_critic(architecture), architecture.scales.masked
        self._encoder, self._actions, self._goals = encoder, actions, goals
        self._greedy, self._random = greedy, np.random.default_rng(seed)
        self.reset()

    def reset(self) -> None:
        """Forget the episode so far."""
        self._memory = self._network.blank_carry(1)
        self._achieved: Any = None

    def __call__(self, observation: Any, info: Mapping[str, Any] | None = None) -> Any:
        if self._goals:
            holds = np.array([self._goals.at(observation, info or {})], bool)
            self._achieved = holds if self._achieved is None else self._achieved | holds
        if (inputs := self._encoder.checked([observation], self._achieved)) is None:
            raise GuiderailError(
                f"the policy takes one observation of its environment, not {brief(observation)}"
            )
        noise = self._network.noise(self._random, 1) * (not self._greedy)
        given = self._memory, inputs, self._legal(observation, info or {})[None], noise
        self._memory, choice = self._network.act(self._params, *given)
        action = self._actions.for_environments(np.asarray(choice))[0]
        return action if action.ndim else action.item()

    def _legal(self, observation: Any, info: Mapping[str, Any]) -> np.ndarray:
        if not self._masked:
            return np.ones(len(self._actions.named), bool)
        for part in (info, observation):
            if isinstance(part, Mapping) and MASK in part:
                return np.asarray(part[MASK], bool)[self._actions.places]
        raise GuiderailError(
            f"the policy was trained with an action mask; give it `info`, with the key '{MASK}'"
        )


def load_policy(
    folder: str | Path, *, greedy: bool = False, seed: int = 0, task: Task | None = None
) -> TrainedPolicy:
    """The policy of one run. Loading it runs no code from the folder, and makes no environment.

    Args:
        folder: Such as `results/mine/gymnasium/train/model/seed_0`, or from `Result.run_folder`.
        greedy: Whether it takes its likeliest action. Otherwise it draws one.
        seed: Of those draws.
        task: A `guiderail.envs.Task`. Only a policy that sees `goals` needs it, or one that has no
            `policy.json`.
    """
    folder, stored = Path(folder).expanduser(), None
    if (folder / OWN_FILES).is_dir():
        raise GuiderailError(f"{folder}: your own trainer made it, and saved `{OWN_FILES}` in it")
    if not (folder / WEIGHTS).is_file():
        raise GuiderailError(
            f"{folder}: has no {WEIGHTS}. Name one run of guiderail's PPO, such as "
            "gymnasium/train/model/seed_0. A trainer of your own can save to its argument `folder`"
        )
    if (folder / INTERFACE).exists():
        try:
            stored = Interface.model_validate_json((folder / INTERFACE).read_bytes())
        except ValueError:
            message = f"{folder / INTERFACE}: is damaged, or was written by a newer guiderail"
            raise GuiderailError(message) from None
    if stored and stored.corrects_skills:
        raise GuiderailError(f"{folder}: its policy only corrects skills, and cannot act alone")
    if task:
        parts = task.env.encoder, task.env.actions, task.env.goals
    elif stored and stored.observations and not stored.goals:
        named = {"actions": tuple(stored.named), "prototypes": tuple(stored.named.values())}
        actions = actions_in(as_space(stored.actions), EnvSpec(environment="", **named))
        parts = Encoder(as_space(stored.observations), stored.flatten), actions, None
    else:
        raise GuiderailError(
            f"{folder}: it does not hold all that its policy sees, such as `goals`. Add "
            "`task=guiderail.envs.Task(...)`, with the environment, actions and goals of its run"
        )
    return TrainedPolicy(folder / WEIGHTS, *parts, greedy, seed)
