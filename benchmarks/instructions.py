"""How often a model's top action is the one that an instruction asks for, with time and memory.

Run it once for each candidate. The cases are in instruction_tasks.py, and are model-labelled.
"""

import argparse
import json
import resource
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from instruction_tasks import REPORTING, TUNING

import guiderail
from guiderail.guidance import CALIBRATION, top_choice_share
from guiderail.llm.config import DEFAULT_MODEL
from guiderail.pipeline.cache.provenance import processor
from guiderail.pipeline.runner import fix_arithmetic

PARTS = {"tuning": TUNING, "reporting": REPORTING}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype", help="by default, that of config/models.yaml")
    parser.add_argument("--part", choices=PARTS, default="reporting")
    parser.add_argument("--prompt", type=Path)
    parser.add_argument("--calibration", type=float, default=CALIBRATION)
    arguments = parser.parse_args()
    fix_arithmetic(threads=1)
    keys = {"dtype": arguments.dtype} if arguments.dtype else {}
    tasks, started = {}, time.process_time()
    with TemporaryDirectory() as store:
        model = guiderail.get_model(arguments.model, store=store, **keys)
        for task, actions in PARTS[arguments.part].items():
            descriptions, labels = zip(*task(), strict=True)
            guide = guiderail.ModelGuide(model, task.__doc__, actions, arguments.prompt)
            calibrated = guiderail.calibrated(guide, descriptions, arguments.calibration)
            right = [actions.index(label) for label in labels]
            tasks[task.__name__] = {"cases": len(right), "chance": len(right) / len(actions)} | {
                name: round(top_choice_share(one.scores(descriptions), right) * len(right))
                for name, one in (("raw", guide), ("calibrated", calibrated))
            }
    cases = sum(task["cases"] for task in tasks.values())
    line = {
        "name": f"instructions_{arguments.part}",
        "model": arguments.model,
        "dtype": model.config.dtype,
        "cases": cases,
        **{
            key: round(sum(task[key] for task in tasks.values()) / cases, 3)
            for key in ("calibrated", "raw", "chance")
        },
        "cpu_seconds": round(time.process_time() - started),
        "peak_gb": round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
        "right": {name: f"{task['calibrated']}/{task['cases']}" for name, task in tasks.items()},
        "processor": processor(),
    }
    print(json.dumps(line))


if __name__ == "__main__":
    main()
