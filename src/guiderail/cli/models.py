"""Commands on models and their answers."""

import signal
import sys
import textwrap
import threading
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from guiderail.cli.experiments import ExperimentName, PlanFile, counted, load_plan
from guiderail.errors import GuiderailError
from guiderail.io.text import plain

if TYPE_CHECKING:
    from guiderail.llm.record import Record

PNG = b"\x89PNG\r\n\x1a\n"
MAX_IMAGE_BYTES = 20_000_000


def ask(
    text: Annotated[str, Argument(help="The question.")],
    model: Annotated[str, Option(help="As `model` in an experiment.")],
    api_base: Annotated[str | None, Option(help="The address of your own server.")] = None,
    choice: Annotated[list[str] | None, Option(help="Score this answer; give two or more.")] = None,
    image: Annotated[list[Path] | None, Option(help="A PNG file to show the model.")] = None,
    max_tokens: Annotated[int, Option(min=1, help="Of the answer.")] = 256,
    context_tokens: Annotated[int | None, Option(min=1, help="Ollama needs this.")] = None,
    temperature: Annotated[float | None, Option(help="Default: 0, if the model takes it.")] = None,
    price: Annotated[str | None, Option(help="INPUT,OUTPUT: dollars for a million tokens.")] = None,
    fresh: Annotated[bool, Option("--fresh", help="Ask even if the answer is stored.")] = False,
) -> None:
    """Ask one question the way that a stage does, to try a key or a server."""
    from guiderail.llm.question import Question
    from guiderail.llm.transcript import answer_in_words
    from guiderail.pipeline import answering, layout

    images = tuple(map(_png, image or ()))
    question = Question(text, tuple(choice or ()), images=images, max_tokens=max_tokens)
    layout.enter_project()
    config = answering.named_model(
        model,
        api_base=api_base,
        context_tokens=context_tokens,
        temperature=temperature,
        price=price,
    )
    _exit_on_sigterm()
    record, replayed = answering.ask_once(config, question, fresh=fresh)
    print(plain(answer_in_words(record)))
    replay = "; replayed from the store (--fresh asks again)" if replayed else ""
    fault = f"; a stage could not use this, as {record.fault}" if record.fault else ""
    print(plain(_particulars(record) + replay + fault), file=sys.stderr)


def _exit_on_sigterm() -> None:
    """As on Ctrl-C, answers in flight are then stored before the process ends."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))


def _png(path: Path) -> bytes:
    with path.open("rb") as file:
        content = file.read(MAX_IMAGE_BYTES + 1)
    if len(content) > MAX_IMAGE_BYTES or not content.startswith(PNG):
        raise GuiderailError(f"{path}: should be a PNG file of at most {MAX_IMAGE_BYTES:,} bytes")
    return content


def _particulars(record: "Record") -> str:
    reply = record.reply
    tokens = f"{reply.input_tokens:,} tokens in, {reply.output_tokens:,} out"
    return f"{reply.answered_by}, {reply.method}, {reply.finish}; {tokens}; ${reply.usd:.6f}"


def transcript(
    path: Annotated[Path, Argument(help="A transcript.jsonl, or any folder above one.")],
) -> None:
    """Show questions and their answers."""
    from guiderail.llm.transcript import answer_in_words, read_transcript, records_under, usage

    records = records_under([path]) if path.is_dir() else list(read_transcript(path))
    if not records:
        raise GuiderailError(f"{path}: holds no transcript")
    for number, record in enumerate(records, 1):
        request = record.request
        earlier, fault = request.earlier or ("", "")
        parts = {
            "system": request.system,
            "question": request.text,
            "images": str(len(request.images) or ""),
            "first answer": earlier,
            "asked again, as": fault,
            "lead": request.lead,
            "answer": answer_in_words(record) or "(nothing)",
            "unusable, as": record.fault,
        }
        print(
            plain(f"--- {number} of {len(records)}: {request.model['id']}, key {request.key[:12]}")
        )
        for title, text in parts.items():
            if text:
                print(plain(f"{title}:\n{textwrap.indent(text, '    ')}"))
        print(plain(_particulars(record)), end="\n\n")
    total = usage(records)
    print(
        f"{counted(total.questions, 'question')} in {counted(total.calls, 'call')}, "
        f"{total.input_tokens + total.output_tokens:,} tokens, ${total.list_price_usd:.4f}, "
        f"{total.unusable_share:.0%} unusable"
    )


def fetch(
    experiment: ExperimentName = None,
    model: Annotated[str | None, Option(help="Fetch this one instead.")] = None,
) -> None:
    """Download an experiment's embedded models, for machines that have no network."""
    from guiderail.llm.embedded import weights
    from guiderail.pipeline import answering, layout

    layout.enter_project()
    if model:
        wanted = [answering.named_model(model)]
    else:
        wanted = [node.model for node in load_plan(experiment).nodes.values() if node.model]
    embedded = {(config.id, config.revision): config for config in wanted if config.embedded}
    for (_, revision), config in embedded.items():
        print(f"{config.name}, revision {revision or 'none'}: {weights.fetch(config)}")
    if not embedded:
        print("there is no embedded model to fetch")


def answer(
    experiment: ExperimentName = None,
    plan: PlanFile = None,
    until_input_ends: Annotated[bool, Option("--until-input-ends", hidden=True)] = False,
) -> None:
    """Answer the questions that jobs leave under `relay: true`, until stopped with Ctrl-C."""
    from guiderail.pipeline.answering import answer_jobs

    stop = threading.Event()

    def stop_with_parent() -> None:
        sys.stdin.read()
        stop.set()

    if until_input_ends:  # a pipe closes even when Snakemake is killed
        threading.Thread(target=stop_with_parent, daemon=True).start()
    _exit_on_sigterm()
    answer_jobs(load_plan(experiment, plan), stop)


def ask_again(experiment: ExperimentName = None) -> None:
    """Ask again for the answers that were unusable. What was made from them will run again."""
    from guiderail.pipeline.cache import unusable

    plan = load_plan(experiment)
    old = unusable.discard_unusable(plan)
    if not old.questions:
        print(f"'{plan.experiment}' has no unusable answers")
        return
    print(
        f"discarded the unusable answers to {counted(len(old.questions), 'question')}; "
        f"{counted(len(old.stages), 'finished stage')} and {counted(old.runs, 'run')} used them"
    )
    for stage in old.stages:
        print(plain(f"  {stage}"))
    _exit_on_sigterm()
    replies = unusable.ask_again(plan, old.questions)
    blank = sum(not reply.probabilities and not reply.text.strip() for reply in replies)
    cut = sum(not reply.probabilities and reply.finish != "complete" for reply in replies)
    print(
        f"asked again, for ${sum(reply.usd for reply in replies):.4f}: {blank:,} empty, "
        f"{cut:,} cut off or refused. Run the experiment again to use the new answers"
    )


COMMANDS = (ask, transcript, fetch, answer, ask_again)
