"""Steps a CPU-second: the simulator with local maps, batched and alone, and PPO training."""

import time

import numpy as np
from harness import command_line, report, scratch_run

from guiderail.pipeline import layout
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.runner import fix_arithmetic

PEER = "Terra's simulator"
TERRA, TERRA_COMPILE_SECONDS = 207, 91  # its best, at a batch of one, on another machine
SIMULATED = {"excavation_simulator": (256, 2000), "excavation_one_machine": (1, 20_000)}
TRAINED = {  # the experiment, and what is cut from its PPO
    "excavation_ppo": ("laptop", {"iterations": 40}),
    "excavation_ppo_paper": ("paper", {"iterations": 1, "num_envs": 64}),
}
TINY_SIMULATED = {"excavation_simulator": (4, 20)}
TINY_TRAINED = {"excavation_ppo": ("smoke", {"iterations": 1})}
ACTIONS = [0, 0, 1, 2, 3, 4, 5, 6, 6]  # drawn evenly, so that machines drive, dig and dump


def report_speed(name: str, ours: float, **more: object) -> None:
    report(name, "steps a CPU-second", ours, TERRA, PEER, stated=True, **more)


def main() -> None:
    tiny = command_line(__doc__).parse_args().tiny
    fix_arithmetic(threads=1)
    import jax

    from guiderail.envs.excavation import rewards, rules, sight
    from guiderail.envs.excavation.training_maps import training_maps
    from guiderail.studies.excavation.learning import networks
    from guiderail.studies.excavation.learning.improving import improve
    from guiderail.studies.excavation.maps import maps_of
    from guiderail.studies.excavation.stages import stages

    jax.config.update("jax_enable_compilation_cache", False)
    layout.enter_project()
    config = load_experiment("smoke" if tiny else "laptop").studies["excavation"][1]
    maps, rng = training_maps(maps_of(config.train_set), False, 0), np.random.default_rng(0)

    @jax.vmap
    def step(before, action):
        after, effect = rules.step(before, action)
        success = rules.succeeded(after)
        reward = rewards.reward(before, action, effect, success, sparse=False)
        return after, (sight.local_maps(after), reward, success)

    # Every step is called from Python, and its results are waited for.
    compile_seconds = []
    for name, (num_envs, steps) in (TINY_SIMULATED if tiny else SIMULATED).items():
        levels, noise = (
            rng.integers(len(maps.first), size=num_envs),
            rng.integers(2**31, size=num_envs),
        )
        states = jax.device_put(maps.start(levels, noise))
        actions = rng.choice(ACTIONS, (steps, num_envs)).astype(np.int32)
        started = time.process_time()
        compiled = jax.jit(step, donate_argnums=0).lower(states, actions[0]).compile()
        compile_seconds.append(time.process_time() - started)
        started = time.process_time()
        for action in actions:
            states, _ = jax.block_until_ready(compiled(states, action))
        speed = num_envs * steps / (time.process_time() - started)
        report_speed(name, speed, num_envs=num_envs, compile_seconds=round(compile_seconds[-1], 1))
    both = max(compile_seconds), TERRA_COMPILE_SECONDS
    report("excavation_compile", "CPU-seconds", *both, PEER, lower_is_better=True, stated=True)

    for name, (experiment, cut) in (TINY_TRAINED if tiny else TRAINED).items():
        config = load_experiment(experiment).studies["excavation"][1]
        training = next(stage.settings for stage in stages(config) if stage.name == "policy")
        ppo = training.ppo.model_copy(update=cut)
        for _ in range(2):  # the first time compiles
            params = networks.initialiser(training.network)(jax.random.key(0))
            with scratch_run() as place:
                started = time.process_time()
                improve(
                    training.model_copy(update={"ppo": ppo, "curriculum": None}),
                    maps,
                    params,
                    place,
                )
                seconds = time.process_time() - started
        report_speed(name, ppo.iterations * ppo.batch_size / seconds)


if __name__ == "__main__":
    main()
