"""Asking from outside a job: one question from the command line, or jobs' relayed ones."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import ValidationError

from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.io.settings import first_fault
from guiderail.llm import relay, wording
from guiderail.llm.client import Client
from guiderail.llm.config import Asking, ModelConfig, refusal
from guiderail.llm.embedded import weights
from guiderail.llm.hosted import servers
from guiderail.llm.question import Question
from guiderail.llm.record import Record, Request
from guiderail.llm.source import Source
from guiderail.llm.store.answers import Store
from guiderail.llm.store.ledger import Ledger
from guiderail.pipeline import layout
from guiderail.pipeline.arithmetic import fix_arithmetic
from guiderail.pipeline.plan import served
from guiderail.pipeline.plan.config import Experiment, model_context
from guiderail.pipeline.plan.nodes import Plan
from guiderail.pipeline.runner import source_for

ASK_LEDGER = "_ask"  # no experiment can have this name


def named_model(name: str, **settings: Any) -> ModelConfig:
    """A model from the command line. An embedded one with no revision gets the newest.

    A server that would get the answers of another has its address as its revision.
    """
    given = {key: value for key, value in settings.items() if value is not None}
    if isinstance(price := given.get("price"), str):
        if len(sides := price.split(",")) != 2:
            raise GuiderailError("--price: should be INPUT,OUTPUT, such as 2.5,10")
        given["price"] = {"input": sides[0], "output": sides[1]}
    try:
        model = ModelConfig.model_validate({"name": name} | given, context=model_context())
    except ValidationError as errors:
        fault = first_fault(errors)
        key = str([*fault.keys, "model"][0])
        raise GuiderailError(f"--{key.replace('_', '-')}: {fault}") from None
    if model.api_base and servers.clash(model, served.answered_before(model, layout.PROJECT)):
        return _apart(model)
    return weights.with_revision(model)


def _apart(model: ModelConfig) -> ModelConfig:
    return model.model_copy(update={"revision": f"{model.revision} at {model.api_base}".strip()})


def ask_once(model: ModelConfig, question: Question, *, fresh: bool) -> tuple[Record, bool]:
    """The answer, and whether it was replayed. A `fresh` one leaves the stored one alone."""
    fix_arithmetic(threads=1)
    # Trying a server must not tie its model's name to this address, for experiments to come.
    untried = model.api_base and not servers.first_served(layout.STORE, model)
    if untried and not model.revision and not Store(layout.STORE).get(Request.of(model, question)):
        model = _apart(model)
    with ExitStack() as stack:
        folder = Path(stack.enter_context(TemporaryDirectory())) if fresh else layout.STORE
        source = Source(model, Asking(retries=2), Store(folder), Ledger(folder, ASK_LEDGER))
        (request,) = source.as_answered([Request.of(model, question)])
        replayed = Store(folder).get(request) is not None
        (reply,) = stack.enter_context(source).answer([request])
    try:
        wording.read_choice(request, reply) if request.choices else wording.read_text(reply)
    except wording.UnusableError as error:
        return Record(request=request, reply=reply, fault=str(error)), replayed
    return Record(request=request, reply=reply), replayed


@contextmanager
def asking_under(
    experiment: Experiment, model: ModelConfig, transcript: Path | None = None
) -> Iterator[Client]:
    """For a command. Its answers are stored, and count against the experiment's budget."""
    if refused := refusal(model, experiment.asking):
        raise GuiderailError(f"`{refused[0]}` of '{experiment.name}': {refused[1]}")
    # Whoever gives a command sees each unusable answer, and nothing trains on it unwatched.
    direct = experiment.asking.model_copy(update={"relay": False, "max_unusable": 1})
    ledger = Ledger(layout.STORE, experiment.name)
    source = Source(model, direct, Store(layout.STORE), ledger, results=layout.RESULTS)
    with source, TemporaryDirectory() as folder:
        yield (client := Client(source, Path(folder, "journal.jsonl")))
        if transcript:
            client.save_transcript(transcript)


def answer_jobs(plan: Plan, stop: threading.Event) -> None:
    """Addresses, keys and the budget come from the plan, and never from what a job leaves."""
    # Each job reviews its own answers.
    asking = plan.asking.model_copy(update={"relay": False, "mixed_models": True})
    direct, store = plan.model_copy(update={"asking": asking}), Store(layout.STORE)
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
        source.answer_for_jobs(requests, partial(relay.awaited, store, plan.experiment))

    def stop_asking(source: Source) -> None:
        stop.wait()
        source.stop()

    for source in sources.values():
        threading.Thread(target=stop_asking, args=(source,), daemon=True).start()
    relay.serve(store, plan.experiment, answer, stop)
