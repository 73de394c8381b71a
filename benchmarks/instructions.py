"""How often a model's top action is the one that an instruction asks for, with time and memory.

Run it once for each candidate. The cases are in instruction_tasks.py, and are model-labelled.
"""

import resource
import time
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import TINY_MODEL, command_line, report
from instruction_tasks import REPORTING, TUNING

import guiderail
from guiderail.guidance import top_choice_share
from guiderail.guidance.smoothing import CALIBRATION
from guiderail.llm.config import DEFAULT_MODEL
from guiderail.pipeline.runner import fix_arithmetic

PARTS = {"tuning": TUNING, "reporting": REPORTING}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--dtype", help="by default, that of config/models.yaml")
    parser.add_argument("--part", choices=PARTS, default="reporting")
    parser.add_argument("--prompt", type=Path)
    parser.add_argument("--calibration", type=float, default=CALIBRATION)
    arguments = parser.parse_args()
    chosen = list(PARTS[arguments.part].items())
    if arguments.tiny:
        arguments.model, chosen = TINY_MODEL, chosen[:1]
    fix_arithmetic(threads=1)
    keys = {"dtype": arguments.dtype} if arguments.dtype else {}
    tasks, started = {}, time.process_time()
    with TemporaryDirectory() as store:
        model = guiderail.get_model(arguments.model, store=store, **keys)
        for task, actions in chosen:
            descriptions, labels = zip(*islice(task(), 2 if arguments.tiny else None), strict=True)
            guide = guiderail.ModelGuide(model, task.__doc__, actions, arguments.prompt)
            calibrated = guiderail.calibrated(guide, descriptions, arguments.calibration)
            right = [actions.index(label) for label in labels]
            tasks[task.__name__] = {"cases": len(right), "chance": len(right) / len(actions)} | {
                name: round(top_choice_share(one.scores(descriptions), right) * len(right))
                for name, one in (("raw", guide), ("calibrated", calibrated))
            }
    cases = sum(task["cases"] for task in tasks.values())
    shares = {
        key: sum(task[key] for task in tasks.values()) / cases
        for key in ("calibrated", "raw", "chance")
    }
    report(
        f"instructions_{arguments.part}",
        "share of cases right, once calibrated",
        shares["calibrated"],
        shares["chance"],
        "an action at random",
        raw=round(shares["raw"], 3),
        model=arguments.model,
        dtype=model.config.dtype,
        cases=cases,
        cpu_seconds=round(time.process_time() - started),
        peak_gb=round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, 2),
        right={name: f"{task['calibrated']}/{task['cases']}" for name, task in tasks.items()},
    )


if __name__ == "__main__":
    main()
