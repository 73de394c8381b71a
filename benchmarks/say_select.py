"""CPU-seconds to train one Say-Select seed at the paper's settings, with checkpoints and events."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

from guiderail.pipeline import layout
from guiderail.pipeline.cache.provenance import processor
from guiderail.pipeline.plan.config import load_experiment
from guiderail.pipeline.plan.planner import study_stages
from guiderail.pipeline.runner import fix_arithmetic

ORIGINAL_SECONDS = 1100  # extrapolated from a short run of the authors' Python, on another machine
SEEDS = 5


def main() -> None:
    fix_arithmetic(threads=1, gpu="--gpu" in sys.argv)
    import jax
    import numpy as np

    from guiderail.studies.say_select.learning.stage import prior_bonus, train

    layout.enter_project()
    stages = study_stages(load_experiment("laptop"), "say_select")
    settings = stages["say_select/train/scripted"].settings
    bonus = prior_bonus(1 + 9 * np.eye(6)[1:], settings.shaping, settings.strength)
    cpu, wall = [], []
    for seed in range(1 + SEEDS):  # the first one compiles
        with tempfile.TemporaryDirectory() as folder:
            run = SimpleNamespace(
                seed=seed, checkpoints=Path(folder), events=Path(folder, "events")
            )
            started = time.process_time(), time.monotonic()
            progress, _ = train(run, settings, bonus)
            assert progress.best_score >= 0.99
            cpu.append(time.process_time() - started[0])
            wall.append(time.monotonic() - started[1])
    ours = statistics.median(cpu[1:])
    line = {
        "name": "say_select",
        "unit": "CPU-seconds a seed",
        "ours": round(ours, 3),
        "peer": ORIGINAL_SECONDS,
        "peer_name": "the original instructRL code",
        "ratio": round(ORIGINAL_SECONDS / ours, 1),
        "stated": True,
        "compile_seconds": round(cpu[0] - ours, 1),
        "wall_seconds": round(statistics.median(wall[1:]), 3),
        "processor": processor(),
        "device": jax.devices()[0].device_kind,
    }
    print(json.dumps(line))


if __name__ == "__main__":
    main()
