"""`guiderail wildfire ...`"""

import json
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Context, Option, Typer

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.studies.wildfire.commands.console.setup import SCRIPTED, STUDY, Setup, new_log
from guiderail.studies.wildfire.config import WildfireConfig
from guiderail.studies.wildfire.guidance.orders.cases import Case, accuracy
from guiderail.studies.wildfire.guidance.orders.log import read_json_lines, read_orders
from guiderail.studies.wildfire.guidance.orders.mediator import Helper, mediate
from guiderail.studies.wildfire.guidance.prompts import Prompts
from guiderail.study import Workspace

app = Typer(help="Give orders to water bombers, and read HIVEX's results.", no_args_is_help=True)

ArmName = Annotated[str | None, Option(help="Whose settings and policy. Default: the first.")]
Seed = Annotated[
    int | None, Option(min=0, max=2**31 - 1, help="Which of the arm's runs. Default: the first.")
]
PolicyFile = Annotated[str | None, Option(help=f"A checkpoint to test, or '{SCRIPTED}'.")]
Experiment = Annotated[str | None, Option(help="Default: the one that config/config.yaml names.")]
ModelName = Annotated[
    str | None,
    Option(
        "--model", help="It reads the orders that the grammar cannot. Default: the experiment's."
    ),
]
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
    """Print how the console would read each order. Accuracy goes to standard error."""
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
    arm: ArmName = None,
    seed: Seed = None,
    policy: PolicyFile = None,
    log: Annotated[Path | None, Option(help="Default: orders/<date and time>.jsonl.")] = None,
    port: Annotated[int, Option(min=0, max=65535, help="Default: any free one.")] = 0,
    experiment: Experiment = None,
    model: ModelName = None,
    api_base: ApiBase = None,
    no_model: NoModel = False,
) -> None:
    """Open a local page with the live map, and give orders during training or a test."""
    project: Workspace = context.obj
    if train and policy:
        raise GuiderailError("--train starts a new policy, so it takes no --policy")
    log = log and log.resolve()
    setup = Setup.of(project, experiment, arm, seed, policy)
    with (
        new_log(log or Path("orders", f"{datetime.now():%Y-%m-%d_%H-%M-%S}.jsonl")) as log,
        _helper(project, experiment, model, api_base, no_model) as helper,
    ):
        from guiderail.studies.wildfire.commands.console import session
        from guiderail.studies.wildfire.commands.console.order_queue import OrderQueue

        queue = OrderQueue("train" if train else "test", log, helper, setup.about(train=train))
        hint = setup.as_arm(log) if train else setup.as_command(log, experiment)
        session.fly(queue, port, setup, hint)


@app.command()
def replay(
    context: Context,
    log: Annotated[Path, Argument(help="The log of a console's test, or a table of orders.")],
    arm: ArmName = None,
    seed: Seed = None,
    policy: PolicyFile = None,
    experiment: Experiment = None,
    model: ModelName = None,
    api_base: ApiBase = None,
    no_model: NoModel = False,
) -> None:
    """Fly a test again with the orders of a log, and print its episodes as CSV."""
    from guiderail.io.tables import csv_text
    from guiderail.studies.wildfire.commands.console import session
    from guiderail.studies.wildfire.guidance.person import replaying

    given = read_orders(log)
    setup = Setup.of(context.obj, experiment, arm, seed, policy)
    with _helper(context.obj, experiment, model, api_base, no_model) as helper:
        guide = replaying(given, "test", helper)
        flown = session.replay(guide, setup)
    print(csv_text(flown), end="")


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

    from guiderail.io.tables import csv_text
    from guiderail.studies.wildfire.evaluation.hivex.best import best_models
    from guiderail.studies.wildfire.evaluation.hivex.cards import read_card
    from guiderail.studies.wildfire.evaluation.hivex.external_runs import write_cards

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
