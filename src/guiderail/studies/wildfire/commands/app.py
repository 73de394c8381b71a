"""`guiderail wildfire ...`"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Context, Option, Typer

from guiderail.io import plain
from guiderail.studies.wildfire.config import WildfireConfig
from guiderail.studies.wildfire.guidance.orders.cases import Case, accuracy
from guiderail.studies.wildfire.guidance.orders.json_lines import read_json_lines
from guiderail.studies.wildfire.guidance.orders.mediator import Helper, mediate
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.studies.wildfire.settings import WEIGHTS
from guiderail.studies.wildfire.stages import stages
from guiderail.study import GuiderailError, Workspace, seed_folder, suggest

if TYPE_CHECKING:
    from guiderail.studies.wildfire.learning.backend import Pilot

app = Typer(help="Give orders to water bombers, and read HIVEX's results.", no_args_is_help=True)

STUDY = "wildfire"
SCRIPTED = "scripted"
Experiment = Annotated[str | None, Option(help="Default: the one that config/config.yaml names.")]
ModelName = Annotated[str | None, Option("--model", help="Default: the experiment's.")]
ApiBase = Annotated[str | None, Option(help="The address of your own server, for --model.")]
NoModel = Annotated[bool, Option("--no-model", help="Read orders with the grammar alone.")]


@contextmanager
def _helper(
    project: Workspace,
    experiment: str | None,
    name: str | None,
    api_base: str | None,
    no_model: bool,
) -> Iterator[Helper | None]:
    if (no_model and name) or (api_base and not name):
        raise GuiderailError("give either --no-model, or --model with any --api-base")
    config: WildfireConfig | None = None if no_model else project.config(STUDY, experiment)
    model = config and (project.model_named(name, api_base) if name else config.mediating_model)
    if not (config and model):
        yield None
        return
    with project.asking(model, experiment) as asked:
        yield Helper(asked, model.form, Prompts(config.prompt_files("human", model.form)))


@app.command()
def orders(
    context: Context,
    file: Annotated[Path, Argument(help="JSON lines of id, order, state and, if known, tasks.")],
    experiment: Experiment = None,
    model: ModelName = None,
    api_base: ApiBase = None,
    no_model: NoModel = False,
) -> None:
    """Print each order's tasks, and who resolved it. Accuracy goes to standard error."""
    cases, results = read_json_lines(file, Case), []
    with _helper(context.obj, experiment, model, api_base, no_model) as helper:
        for case in cases:
            results.append((case, understood := mediate(case.order, case.scene, helper)))
            print(json.dumps(case.result(understood)), flush=True)
    for line in accuracy(results):
        print(plain(line), file=sys.stderr)


@app.command()
def console(
    context: Context,
    train: Annotated[
        bool, Option("--train", help="Train a new policy. Default: test one.")
    ] = False,
    arm: Annotated[
        str | None, Option(help="Whose settings and policy. Default: the first.")
    ] = None,
    seed: Annotated[int | None, Option(min=0, max=2**31 - 1, help="Default: the first.")] = None,
    policy: Annotated[str | None, Option(help=f"A checkpoint to test, or '{SCRIPTED}'.")] = None,
    log: Annotated[Path | None, Option(help="Default: orders/<date and time>.jsonl.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="Default: any free one.")] = 0,
    experiment: Experiment = None,
    model: ModelName = None,
    api_base: ApiBase = None,
    no_model: NoModel = False,
) -> None:
    """Open a local page with the live map, and type orders during training or a test."""
    project: Workspace = context.obj
    if train and policy:
        raise GuiderailError("--train starts a new policy, so it takes no --policy")
    checkpoint, log = Path(policy).resolve() if policy else None, log and log.resolve()
    config: WildfireConfig = project.config(STUDY, experiment)
    arm, seed = arm or next(iter(config.arms_to_run)), config.seeds[0] if seed is None else seed
    if arm not in config.arms_to_run:
        raise GuiderailError(f"there is no arm '{arm}'; {suggest(arm, config.arms_to_run)}")
    settings = config.arms_to_run[arm]
    training = config.training(settings, next(config.scenarios(settings)), (seed,))
    log = _new_log(log or Path("orders", f"{datetime.now():%Y-%m-%d_%H-%M-%S}.jsonl"))

    from guiderail.studies.wildfire.commands.console import session
    from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue
    from guiderail.studies.wildfire.evaluation.pilots import scripted_pilot
    from guiderail.studies.wildfire.learning.policy import Policy

    pilot: Pilot | None = None
    doing = f"Training with the settings of {arm}; you see one of its environments"
    camera = training.network.camera
    if policy == SCRIPTED:
        doing, pilot = "Testing the scripted pilot", scripted_pilot
    elif not train:
        loaded = Policy.load(checkpoint or _trained(config, project.results(experiment), arm, seed))
        doing = f"Testing {policy or arm}"
        pilot = loaded.pilot("test", seed)
        camera = loaded.network.camera
    scenario = training.scenario
    about = f"{doing}. Seed {seed}, task {scenario.name}, backend {scenario.backend}."
    with _helper(project, experiment, model, api_base, no_model) as helper:
        queue = OrderQueue("train" if train else "test", log, helper, about)
        session.fly(
            queue, port, training, config.dataset(scenario.level, queue.phase), pilot, camera
        )


def _new_log(log: Path) -> Path:
    """As a path from the project's root, where it can be, since that is how an arm names it."""
    if log.suffix != ".jsonl":
        raise GuiderailError(f"{log}: the name of a log should end in .jsonl")
    for path in filter(Path.exists, map(log.with_suffix, (".jsonl", ".csv", ".safetensors"))):
        raise GuiderailError(f"{path} exists already; give --log another name")
    log.parent.mkdir(parents=True, exist_ok=True)
    return log.relative_to(Path.cwd()) if log.is_relative_to(Path.cwd()) else log


def _trained(config: WildfireConfig, results: Path, arm: str, seed: int) -> Path:
    runs = (s for s in stages(config) if s.kind == "train" and s.arm == arm)
    name = next((run.name for run in runs if seed in run.settings.model_dump()["seeds"]), arm)
    path = results / STUDY / "train" / name / seed_folder(seed) / WEIGHTS
    if not path.is_file():
        raise GuiderailError(
            f"there is no {path}; run `snakemake {STUDY}`, or give --train or --policy {SCRIPTED}"
        )
    return path


@app.command()
def best(
    path: Annotated[Path, Argument(help="A folder above HIVEX's test runs, or a model card.")],
    tag: Annotated[str | None, Option(help="Choose by this tag's highest mean.")] = None,
    cards: Annotated[
        Path | None, Option(help="Write each one's model card in this folder.")
    ] = None,
    name: Annotated[str, Option(help="Of your model, in the names of its cards.")] = "baseline",
    shaped: Annotated[bool, Option("--shaped", help="Leave the rewards off the cards.")] = False,
) -> None:
    """Print, as CSV, the best run of each task and level by HIVEX's rule, with its statistics."""
    import pandas as pd

    from guiderail.io import csv_text
    from guiderail.studies.wildfire.evaluation.hivex.best import best_models
    from guiderail.studies.wildfire.evaluation.hivex.cards import read_card
    from guiderail.studies.wildfire.evaluation.hivex.outside import write_cards

    if cards and not path.is_dir():
        raise GuiderailError(f"{path}: --cards needs a folder of test runs")
    found = list(best_models(path, tag)) if path.is_dir() else [read_card(path)]
    if not found:
        raise GuiderailError(f"{path}: holds no folder named *_difficulty_L_task_T_run_id_K_test")
    for done in (
        write_cards(found, cards, name, "shaped" if shaped else "document") if cards else ()
    ):
        print(plain(done), file=sys.stderr)
    rows = [
        (*one[:3], metric, *values, one.environment.name)
        for one in found
        for metric, values in one.statistics.items()
    ]
    columns = ["task", "level", "run", "tag", "mean", "deviation", "environment"]
    print(csv_text(pd.DataFrame(rows, columns=columns).astype({"level": "Int64"})), end="")
