"""The robot arm's six tasks, as a Gymnasium environment."""

from typing import Annotated, Any, Literal

import gymnasium
import numpy as np

from guiderail.envs.manipulation.backends.installed import missing
from guiderail.envs.manipulation.episode import ACTIONS, Episodes
from guiderail.envs.manipulation.tasks import TASKS, Problem, TaskName
from guiderail.envs.registry import checked
from guiderail.errors import GuiderailError
from guiderail.io.settings import AnyCase, Settings


class Options(Settings):
    task: TaskName = "pick_cube"
    rewards: Annotated[Literal["dense", "sparse"], AnyCase] = "dense"


def _scenes() -> dict[str, Any]:
    from guiderail.envs.manipulation.backends import stand_ins, stock

    return {**stock.SCENES, **stand_ins.SCENES}


class Manipulation(gymnasium.Env[np.ndarray, np.ndarray]):
    """An action moves and turns the tool, and opens the gripper. Each part is from -1 to 1.

    `take_lid`, `open_drawer` and `put_box` are SAPIEN stand-ins for RLBench's scenes.
    """

    name, version = "manipulation", 0
    metadata = {"render_modes": ["rgb_array"], "render_fps": 20}  # noqa: RUF012

    def __init__(self, render_mode: str | None = None, **options: Any) -> None:
        self._options = checked(Options, options, self.name)
        task, rewards = self._options.task, self._options.rewards
        stand_in = TASKS[task].from_rlbench
        problem = Problem(task, "sapien_stand_in" if stand_in else "maniskill")
        if lack := missing(problem.backend):
            raise GuiderailError(lack)
        self.render_mode = render_mode
        self._scene = _scenes()[task](problem.facts, self._renderer())
        self._episodes = Episodes(problem, self._scene, dense=rewards == "dense")
        shape = self._episodes.reset(0).shape
        self.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = gymnasium.spaces.Box(-1, 1, (ACTIONS,), np.float32)

    def _renderer(self) -> str | None:
        from guiderail.envs.manipulation.backends.headless import render_backend

        if self.render_mode not in (None, "rgb_array"):
            raise GuiderailError(f"{self.name}: `render_mode` should be one of: rgb_array")
        if not (renderer := self.render_mode and render_backend()) and self.render_mode:
            cure = "see docs/studies/manipulation-simulators.md"
            raise GuiderailError(f"{self.name}: drawing needs Vulkan; {cure}")
        return renderer

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        observation = self._episodes.reset(int(self.np_random.integers(2**31)))
        return observation, {"backend": self._episodes.problem.backend}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        command, episodes = np.asarray(action, float), self._episodes
        if command.shape != (ACTIONS,) or not np.isfinite(command).all():
            raise GuiderailError(
                f"{self.name}: the action {action!r} is not in {self.action_space}"
            )
        observation, reward = episodes.step(command)
        why = episodes.ending.why if episodes.ending else ""
        if why == "success":  # or a dense reward would pay more for never finishing
            spare = episodes.problem.horizon - len(episodes.commands)
            reward += spare if self._options.rewards == "dense" else 1
        info = {"is_success": why == "success", "ending": why}
        return observation, float(reward), why not in ("", "timeout"), why == "timeout", info

    def render(self) -> Any:
        if self.render_mode is None:
            raise GuiderailError(f"{self.name}: give `make` a `render_mode` first")
        return self._scene.picture()

    def close(self) -> None:
        self._scene.env.close()
