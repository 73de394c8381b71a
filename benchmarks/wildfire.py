"""Plane steps a CPU-second: the simulator, the same with images, and whole PPO training."""

import time
from functools import partial

from harness import command_line, report, scratch_run

from guiderail.pipeline import layout
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.runner import fix_arithmetic

UNITY = 255  # the faster of two logged runs of the original, learner included, on another machine
SIMULATED = {"wildfire_simulator": (256, 3000, False), "wildfire_images": (64, 600, True)}
TRAINED = {  # the experiment, the arm and the steps
    "wildfire_ppo": ("laptop", "unguided", 3_000_000),
    "wildfire_ppo_guided": ("laptop", "scripted", 3_000_000),
    "wildfire_ppo_paper": ("paper", "scripted", 270_000),
}
TINY_SIMULATED = {"wildfire_simulator": (4, 20, False), "wildfire_images": (4, 5, True)}
TINY_TRAINED = {"wildfire_ppo_guided": ("smoke", "scripted", 2000)}


def report_speed(name: str, ours: float, **more: object) -> None:
    peer_name = "HIVEX's Unity build with RLlib, from its logs"
    report(name, "plane steps a CPU-second", ours, UNITY, peer_name, stated=True, **more)


def main() -> None:
    tiny = command_line(__doc__).parse_args().tiny
    fix_arithmetic(threads=1)
    import jax

    from guiderail.rl.rollout import ENDLESS
    from guiderail.studies.wildfire.datasets import make_maps
    from guiderail.studies.wildfire.evaluation.pilots import scripted_pilot
    from guiderail.studies.wildfire.guidance.guides import crew_for
    from guiderail.studies.wildfire.guidance.intervention import Crew
    from guiderail.studies.wildfire.learning import flight
    from guiderail.studies.wildfire.learning.training import learn

    layout.enter_project()

    @jax.jit
    def pilot(view, may_drop):
        return scripted_pilot(view, may_drop).reshape(-1, 2)

    config = load_experiment("smoke" if tiny else "laptop").studies["wildfire"][1]
    arm = config.arms_to_run["unguided"]
    scenario = next(config.scenarios(arm))
    opened = partial(
        flight.opened, scenario, make_maps(config.dataset(scenario, "train")), "train", 0
    )

    # The scripted pilot flies, so that fires burn, water falls and episodes end. It is not timed.
    for name, (num_envs, steps, camera) in (TINY_SIMULATED if tiny else SIMULATED).items():
        with opened(Crew(), count=num_envs, camera=camera) as (backend, *_):
            (state, step), times = backend.blank(), []
            for _ in range(1 + steps):  # the first one compiles
                action = pilot(step.obs, step.legal).block_until_ready()
                started = time.process_time()
                state, step = backend.step(state, step, action)
                if jax.device_get(step.over).any():
                    state, step = backend.restart(state, step, ENDLESS)
                jax.block_until_ready(step)
                times.append(time.process_time() - started)
        seconds = sum(times[1:])
        report_speed(name, num_envs * scenario.planes * steps / seconds, num_envs=num_envs)

    for name, (experiment, arm_name, steps) in (TINY_TRAINED if tiny else TRAINED).items():
        config = load_experiment(experiment).studies["wildfire"][1]
        settings, times = config.training(config.arms_to_run[arm_name], scenario, (0,)), []
        for budget in (1, steps):  # the first one compiles
            crew = crew_for(settings.control, {}, None, "train", 0)
            with scratch_run() as run, opened(crew, count=config.ppo.num_envs) as flying:
                started = time.process_time()
                learn(run, settings.model_copy(update={"steps": budget}), flying)
                times.append(time.process_time() - started)
        report_speed(name, steps / times[1], compile_seconds=round(times[0], 1))


if __name__ == "__main__":
    main()
