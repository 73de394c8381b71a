"""Steps a CPU-second, beside ManiSkill's own step and beside skrl's own loop on it."""

import time
from collections.abc import Callable

from harness import command_line, report, scratch_run

from guiderail.pipeline import layout
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.runner import fix_arithmetic

TASKS = ("pick_cube", "stack_cube", "peg_insert")
STOCK = {"obs_mode": "state", "reward_mode": "normalized_dense"}  # ManiSkill's defaults
EPISODES, ROLLOUTS = 60, 6
UNIT = "steps a CPU-second"


def timed(work: Callable[..., object], *arguments: object) -> float:
    started = time.process_time()
    work(*arguments)
    return time.process_time() - started


def stepping(task: str, count: int) -> None:
    """Each resets, steps, observes and rewards. Ours also runs the controller, whose commands the
    peer replays."""
    import numpy as np

    from guiderail.envs.manipulation.backends.opening import sapien_scene
    from guiderail.envs.manipulation.tasks import Problem
    from guiderail.studies.manipulation.guidance.scripted import scripted_plan
    from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes
    from guiderail.studies.manipulation.learning.control.trials import plan_alone

    problem = Problem(task, "maniskill")
    episodes = GuidedEpisodes(problem, sapien_scene(problem), scripted_plan(task))
    stock = sapien_scene(problem, **STOCK).env

    def replay(seed: int) -> None:
        stock.reset(seed=seed)
        for command in np.array(episodes.commands, np.float32):
            stock.step(command)

    steps = ours = peer = 0
    for seed in range(count):
        ours += timed(plan_alone, episodes, seed, (0, 0))
        peer += timed(replay, seed)
        steps += len(episodes.commands)
    report(f"manipulation_{task}", UNIT, steps / ours, steps / peer, "ManiSkill's step")


def training(experiment: str, rollouts: int) -> None:
    """The same network and settings. Ours also follows a plan, tests and saves checkpoints."""
    import gymnasium
    from mani_skill.utils.wrappers.gymnasium import CPUGymWrapper
    from skrl.envs.wrappers.torch import wrap_env
    from skrl.trainers.torch import SequentialTrainer

    from guiderail.envs.manipulation.backends.opening import sapien_scene
    from guiderail.envs.manipulation.tasks import Problem
    from guiderail.studies.manipulation.guidance.scripted import scripted_plan
    from guiderail.studies.manipulation.learning import ppo
    from guiderail.studies.manipulation.learning import training as course
    from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes

    layout.enter_project()
    learning = load_experiment(experiment).studies["manipulation"][1].training
    problem, steps = Problem("pick_cube", "maniskill"), rollouts * learning.ppo.rollout

    ppo.agent_for(learning.ppo, 1)  # PyTorch's first optimiser takes seconds of imports
    episodes = GuidedEpisodes(problem, sapien_scene(problem), scripted_plan(problem.task))
    budget = learning.model_copy(update={"steps": steps, "test_every": steps, "test_episodes": 1})
    with scratch_run() as place:
        ours = timed(course.learn, place, episodes, learning.ppo, budget)

    stock = sapien_scene(problem, **STOCK).env
    limited = gymnasium.wrappers.TimeLimit(CPUGymWrapper(stock), problem.horizon)
    env = wrap_env(limited, "gymnasium", verbose=False)
    agent = ppo.agent_for(learning.ppo, env.observation_space.shape[0])
    quiet = {"headless": True, "disable_progressbar": True, "close_environment_at_exit": False}
    peer = timed(SequentialTrainer(env=env, agents=agent, cfg={"timesteps": steps} | quiet).train)
    report("manipulation_ppo", UNIT, steps / ours, steps / peer, "skrl on ManiSkill's environment")


def main() -> None:
    tiny = command_line(__doc__).parse_args().tiny
    fix_arithmetic(threads=1)
    if tiny:
        stepping(TASKS[0], count=1)
        training("smoke", rollouts=1)
    else:
        for task in TASKS:
            stepping(task, EPISODES)
        training("laptop", ROLLOUTS)


if __name__ == "__main__":
    main()
