"""`guiderail.run`: the study `gymnasium`, from Python objects, with no project."""

import logging
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from loky import cpu_count

from guiderail.api.arithmetic import prepare_torch
from guiderail.api.models import (
    NAME,
    Account,
    StoredModel,
    as_data,
    model_config,
    split_asking,
)
from guiderail.api.reruns import accept_changes, explain_reruns
from guiderail.api.result import Result, read_result
from guiderail.api.trained_runs import Scratch, TrainedRuns
from guiderail.api.user_code import Code
from guiderail.api.workers import run_stages
from guiderail.envs.adapters.user.user_code import giving
from guiderail.errors import NO_ROOM, NOT_ALLOWED, GuiderailError
from guiderail.io.files import write_if_changed
from guiderail.io.locks import in_turn
from guiderail.io.shipped import shipped
from guiderail.io.yaml_file import Documents
from guiderail.llm.config import DEFAULT_MODEL, Asking, ModelConfig
from guiderail.pipeline import layout
from guiderail.pipeline.cache.provenance import read_provenance
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.cache.unusable import discard_unusable
from guiderail.pipeline.plan.config import (
    Experiment,
    merge,
    require_own_answers,
    require_removals_to_bite,
)
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.pipeline.plan.planner import make_plan
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.stages import STUDY

CALLER, STUDY_NAME = "guiderail.run", "gymnasium"

Environment = str | Callable[..., Any]
OneModel = str | Mapping[str, Any] | StoredModel


def run(
    environment: Environment | Sequence[Environment] | Mapping[str, Any] | None = None,
    *,
    instruction: str | None = None,
    actions: Sequence[str] | Mapping[str, Any] | None = None,
    describe: str | Callable[..., str] | None = None,
    rule: str | Callable[..., Any] | None = None,
    model: OneModel | Sequence[OneModel] | None = None,
    trainer: str | Callable[..., Callable[[Any], Any]] | None = None,
    folder: str | Path | None = None,
    progress: bool | str | Callable[..., float] = True,
    progress_bar: bool = True,
    ask_again: bool = False,
    accept: bool = False,
    workers: int | None = None,
    **keys: Any,
) -> Result:
    """Find out whether a model's guidance helps learning in your environment.

    It trains the arms unguided, novelty, scripted, model, blind and scrambled, tests each with no
    guide, and compares them. The numbers are those of the same experiment under Snakemake.

    Args:
        environment: An id, `module:Id-v0`, or a function that returns a new environment. For
            several tasks, a list of these, or a dict from each task's name to its environment or
            to its own keys. What a task leaves out, it takes from the other arguments.
        instruction: What the agent should do, in plain words.
        actions: A name for each action, in the order of their numbers. For continuous actions,
            a dict from each name to a typical action.
        describe: Turns an observation, and its `info` if it takes that, into a short text. Each
            distinct text is one question, unless the key `questions` sets a budget. With the key
            `picture`, the model sees an image too, or instead.
        rule: Gives the action that a script would advise, by its name or its number, or None.
            Without it there is no scripted arm, and no fidelity.
        model: A name, a dict of a model's keys, or what `get_model` returns, which brings its
            store and budget. A list compares several. By default, the embedded model.
        trainer: Your own learner, in place of guiderail's PPO. It takes `(env, seed, steps)`, and
            gives a function from an observation to an action. If it takes `folder` too, what it
            saves there is kept with the run.
        folder: Keeps the answers, the finished runs and the report, so that a second call is
            free. Without it, only the answers are kept, in the user's cache.
        progress: For `mechanism="preferences"`, a function that says how far along an observation
            is. `False` hides the progress bar instead.
        progress_bar: Whether to show one.
        ask_again: Whether to discard the stored answers that were unusable, and ask again. All that
            was made from them runs again. Use it once you have mended the server.
        accept: Whether to keep the runs in `folder` after a change of your functions, of code or
            of packages that you know is harmless. Give it for one call only.
        workers: How many processes train at once. By default, one for each core that it may use.
            The results are the same for any number. They get copies of your functions. With 1, all
            runs in your own process, so that they can change an object of yours, or be debugged.
        keys: Any other key of the study `gymnasium`, such as `mechanism`, `seeds`, `margin`,
            `steps`, `network`, `ppo` and `tune`, or of asking, such as `budget_usd`. Write
            `lambda_` for `lambda`.
    """
    if workers is not None and (type(workers) is not int or workers < 1):
        raise GuiderailError(f"{CALLER}: workers: should be 1 or more, but is {workers!r:.60}")
    several = isinstance(environment, list | tuple | Mapping)
    if several and "tasks" in keys:
        raise GuiderailError(f"{CALLER}: tasks: the first argument already lists them")
    given = {"tasks" if several else "environment": environment, "instruction": instruction}
    given |= {"actions": actions, "describe": describe, "rule": rule, "trainer": trainer}
    given |= {} if isinstance(progress, bool) else {"progress": progress}
    keys |= {key: value for key, value in given.items() if value is not None}
    code = Code()
    named = code.named_in(keys)
    prepare_torch()
    with ExitStack() as stack:
        scratch = None if folder else Scratch()
        root = scratch.path if scratch else Path(folder or "").expanduser().absolute()
        stack.enter_context(giving(code.functions))
        stack.enter_context(_warnings_shown())
        experiment = _experiment(code, named, model, root, kept=bool(folder))
        stack.enter_context(_writing_to(root))
        plan = make_plan(experiment)
        lock = plan.folders.launch_lock(plan.experiment)
        stack.enter_context(in_turn(lock, f"another call that is using {root}"))
        write_if_changed(plan.file, plan.model_dump_json())
        if ask_again or any(isinstance(m, StoredModel) and m.ask_again for m in _listed(model)):
            discard_unusable(plan)
        if accept:
            accept_changes(plan, code)
        status = survey(plan)
        reruns = explain_reruns(plan, status, accepted=accept)
        todo = [plan.nodes[id] for id in status if not status[id].done]
        children = _children(todo, workers or cpu_count(), kept=bool(folder))
        run_stages(plan, todo, code, children, show_bar=progress_bar and bool(progress))
        runs = TrainedRuns(plan, code.functions, scratch)
        return read_result(plan, STUDY_NAME, _trained(plan, todo), reruns, runs)


def _children(todo: Sequence[Node], cores: int, *, kept: bool) -> int:
    """How many workers to start. What is kept gets one at least, which knows best what it read."""
    runs = sum(len(node.seeds) for node in todo if node.kind == "train")
    if cores == 1 or os.name != "posix" or not todo or (runs < 2 and not kept):
        return 0
    return min(cores, runs) or 1


@contextmanager
def _writing_to(root: Path) -> Iterator[None]:
    try:
        root.mkdir(parents=True, exist_ok=True)
        (root / layout.OUTPUT_MARK).touch()
        yield
    except OSError as error:
        if error.errno not in (*NOT_ALLOWED, *NO_ROOM) and root.is_dir():
            raise
        cause = "it is a file" if root.is_file() else error.strerror
        place = error.filename or root
        raise GuiderailError(
            f"{CALLER}: folder: cannot write to {place} ({cause}); mend that, or name another"
        ) from None


@contextmanager
def _warnings_shown() -> Iterator[None]:
    """Where no logging is set up, a stage's log file would otherwise be all that heard them."""
    logger, handler = logging.getLogger("guiderail"), logging.StreamHandler()
    if not logger.hasHandlers():
        logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)


def _experiment(
    code: Code, keys: dict[str, Any], model: Any, root: Path, *, kept: bool
) -> Experiment:
    """The study's shipped defaults, with the caller's keys laid over them."""
    models = _listed(model)
    brought = {(one.account, one.asking) for one in models if isinstance(one, StoredModel)}
    if len(brought) > 1:
        raise GuiderailError(
            f"{CALLER}: model: a run has one store and one budget, and these models bring several; "
            "give `get_model` the same `store` and `budget_usd` for each"
        )
    usual = Account.of(root / layout.STORE if kept else None), Asking()
    account, asking = next(iter(brought), usual)
    asking, own = split_asking(keys, CALLER, asking)
    documents, data = with_defaults(own, CALLER)
    data["model"] = [_config_of(one, account) for one in models]

    context = account.context(root) | {"from_python": True, "own_keys": own}
    config = documents.validate(GymnasiumConfig, data, (), **context)
    if config.own_trainer:
        config.own_trainer.load()
    folders = layout.Folders(root, account.store, account.ledger)
    studies: Any = {STUDY_NAME: (STUDY, config)}
    experiment = Experiment(
        NAME, asking, {}, studies, documents, folders, code.states() if kept else {}
    )
    require_own_answers(experiment)
    return experiment


def _listed(model: Any) -> list[Any]:
    return list(model) if isinstance(model, list | tuple) else [model or DEFAULT_MODEL]


def with_defaults(keys: dict[str, Any], caller: str) -> tuple[Documents, dict[str, Any]]:
    documents = Documents()
    defaults = documents.read(shipped(layout.STUDIES / f"{STUDY_NAME}.yaml"), rank=-1)
    documents.note(keys, caller)
    prompts = {name: str(shipped(path)) for name, path in defaults["prompts"].items()}
    data = merge(defaults | {"prompt": str(shipped(defaults["prompt"])), "prompts": prompts}, keys)
    require_removals_to_bite(documents, data, ())
    return documents, data


def _config_of(model: OneModel, account: Account) -> ModelConfig:
    if isinstance(model, StoredModel):
        return model.config
    return model_config(as_data(model), account, CALLER)


def _trained(plan: Plan, stages: Sequence[Node]) -> int:
    """How many runs these have trained, and not taken from the store."""
    made = (read_provenance(plan.folder(node)) for node in stages if node.kind == "train")
    return sum(not run["from_store"] for found in made if found for run in found["runs"].values())
