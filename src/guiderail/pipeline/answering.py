"""Asking from outside a job: one question from the command line, or jobs' relayed ones."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from guiderail.errors import GuiderailError
from guiderail.files import digest
from guiderail.llm import relay, weights
from guiderail.llm.client import Client
from guiderail.llm.config import EMBEDDED, Asking, ModelConfig, refusal
from guiderail.llm.ledger import Ledger
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Request
from guiderail.llm.source import Source
from guiderail.llm.store import Store
from guiderail.pipeline import layout
from guiderail.pipeline.config import Experiment, load_catalog
from guiderail.pipeline.plan import Plan
from guiderail.pipeline.runner import fix_arithmetic, source_for
from guiderail.settings import first_fault

ASK_LEDGER = "_ask"  # no experiment can have this name


def named_model(name: str, **settings: Any) -> ModelConfig:
    """A model from the command line. An embedded one with no revision gets the newest."""
    given = {key: value for key, value in settings.items() if value is not None}
    try:
        model = ModelConfig.model_validate(
            {"name": name} | given, context={"catalog": load_catalog()}
        )
    except ValidationError as errors:
        fault = first_fault(errors)
        key = str([*fault.keys, "model"][0])
        raise GuiderailError(f"--{key.replace('_', '-')}: {fault}") from None
    if model.id.startswith(EMBEDDED) and not model.revision:
        return model.model_copy(update={"revision": weights.fetch(model).name})
    return model


def ask_once(model: ModelConfig, question: Question, *, fresh: bool) -> tuple[Record, bool]:
    """The answer, and whether it was replayed. A `fresh` one leaves the stored one alone."""
    fix_arithmetic(threads=1)
    request = Request.of(model, question)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory())) if fresh else layout.STORE
        replayed = Store(folder).get(request) is not None
        source = Source(model, Asking(retries=2), Store(folder), Ledger(folder, ASK_LEDGER))
        (reply,) = stack.enter_context(source).answer([request])
    return Record(request=request, reply=reply), replayed


@contextmanager
def asking_under(
    experiment: Experiment, model: ModelConfig, transcript: Path | None = None
) -> Iterator[Client]:
    """For a command. Its answers are stored, and count against the experiment's budget."""
    if refused := refusal(model, experiment.asking):
        raise GuiderailError(f"`{refused[0]}` of '{experiment.name}': {refused[1]}")
    direct = experiment.asking.model_copy(update={"relay": False})
    ledger = Ledger(layout.STORE, experiment.name)
    source = Source(model, direct, Store(layout.STORE), ledger, results=layout.RESULTS)
    with source, TemporaryDirectory() as folder:
        yield (client := Client(source, Path(folder, "journal.jsonl")))
        if transcript:
            client.save_transcript(transcript)


def answer_jobs(plan: Plan, stop: threading.Event) -> None:
    """Addresses, keys and the budget come from the plan, and never from what a job leaves."""
    direct = plan.model_copy(update={"asking": plan.asking.model_copy(update={"relay": False})})
    sources = {
        digest(node.model.identity): source_for(direct, node)
        for node in plan.nodes.values()
        if node.model and not node.model.embedded
    }

    def answer(requests: list[Request]) -> None:
        source = sources.get(digest(requests[0].model))
        if source is None:
            name = requests[0].model.get("id")
            raise GuiderailError(
                f"`guiderail answer` began before '{name}' was set; start it again"
            )
        source.answer(requests)

    relay.serve(Store(layout.STORE), plan.experiment, answer, stop)
