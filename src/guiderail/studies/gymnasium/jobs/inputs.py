"""A job's task and arm, from its settings and from what earlier stages stored."""

from pathlib import Path
from typing import Any, TypeVar

from guiderail.envs import Task
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.situations import Situations
from guiderail.envs.success import UsualSuccess
from guiderail.experiment import Arm
from guiderail.guidance.students.examples import ARRAYS
from guiderail.io.arrays import read_arrays
from guiderail.io.files import read_json
from guiderail.rl.settings import Scales
from guiderail.studies.gymnasium.settings import Advice
from guiderail.study import Job, Run, Settings, seed_folder

SAMPLE, SUCCESS, ADVICE, TUNED = "sample.json", "success.json", "answers.json", "tuned.json"
EXAMPLES = "examples.npz"

S = TypeVar("S", bound=Settings)


def task_of(job: Job[Any], spec: EnvSpec, advice: Advice | None = None, samples: int = 0) -> Task:
    found: dict[str, Any] = {}
    if dataset := job.inputs.get("environment"):
        found["scales"] = _read(Scales, dataset / SAMPLE)
        has_success = (dataset / SUCCESS).exists()
        found["usual_success"] = (
            _read(UsualSuccess, dataset / SUCCESS) if has_success else UsualSuccess()
        )
        # A dataset from the first release is flat, whatever the observations hold.
        spec = spec.model_copy(update={"flatten": found["scales"].flat})
    if descriptions := job.inputs.get("descriptions"):
        found["situations"] = _read(Situations, descriptions / SAMPLE)
    if advice and (marked := getattr(job.settings, "marked", None)):
        advice = marked.added_to(advice)
    return (advice.task(spec, samples) if advice else Task.of(spec)).knowing(**found)


def _read(kind: type[S], path: Path) -> S:
    return kind.model_validate_json(path.read_bytes())


def arm_of(job: Job[Any], advice: Advice | None, run: Run | None = None, **more: Any) -> Arm:
    """For a `run`, with the advice that its guidance stage stored."""
    if not advice:
        return Arm()
    stored = read_advice(job.inputs["guidance"], run.seed) if run else None
    prompt = job.files.get(advice.prompt or Path())  # a stage that asks nothing has no copy of it
    return advice.arm(model=(run or job).model, prompt=prompt, advice=stored, **more)


def tuned(job: Job[Any]) -> dict[str, Any]:
    """The settings that `tune` chose, if the stage has any."""
    chosen = dict(read_json(job.inputs["tuned"] / TUNED)) if "tuned" in job.inputs else {}
    return {key: value for key, value in chosen.items() if key != "format"}


def read_advice(folder: Path, seed: int | None = None) -> dict[str, Any]:
    """The seed's own, if it has any."""
    own = folder / seed_folder(seed) / ADVICE if seed is not None else folder / ADVICE
    advice = dict(read_json(own if own.exists() else folder / ADVICE))
    del advice["format"]
    has_examples = (folder / EXAMPLES).exists()
    return advice | ({ARRAYS: read_arrays(folder / EXAMPLES)} if has_examples else {})
