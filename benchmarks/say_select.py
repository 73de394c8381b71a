"""CPU-seconds to train one Say-Select seed at the paper's settings, with checkpoints and events."""

import statistics
import time

from harness import command_line, report, scratch_run

from guiderail.pipeline import layout
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import study_stages
from guiderail.pipeline.runner import fix_arithmetic

ORIGINAL_SECONDS = 1100  # extrapolated from a short run of the authors' Python, on another machine
SEEDS = 5


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--gpu", action="store_true")
    arguments = parser.parse_args()
    seeds = 1 if arguments.tiny else SEEDS
    fix_arithmetic(threads=1, gpu=arguments.gpu)
    import jax
    import numpy as np

    from guiderail.studies.say_select.learning.stage import prior_bonus, train

    layout.enter_project()
    stages = study_stages(load_experiment("laptop"), "say_select")
    settings = stages["say_select/train/scripted"].settings
    bonus = prior_bonus(1 + 9 * np.eye(6)[1:], settings.shaping, settings.strength)
    cpu, wall = [], []
    for seed in range(1 + seeds):  # the first one compiles
        with scratch_run(seed) as run:
            started = time.process_time(), time.monotonic()
            progress, _ = train(run, settings, bonus)
            assert progress.best_score >= 0.99
            cpu.append(time.process_time() - started[0])
            wall.append(time.monotonic() - started[1])
    ours = statistics.median(cpu[1:])
    report(
        "say_select",
        "CPU-seconds a seed",
        ours,
        ORIGINAL_SECONDS,
        "the original instructRL code",
        lower_is_better=True,
        stated=True,
        compile_seconds=round(cpu[0] - ours, 1),
        wall_seconds=round(statistics.median(wall[1:]), 3),
        device=jax.devices()[0].device_kind,
    )


if __name__ == "__main__":
    main()
