"""The words that guiderail adds to a question, and how it reads what comes back."""

import json
from string import ascii_lowercase, ascii_uppercase, digits
from typing import Any

from pydantic import ValidationError

from guiderail.llm import replies
from guiderail.llm.question import T
from guiderail.llm.record import CORRECTED, Reply, Request
from guiderail.llm.replies import DECORATION

CHOICE_TOKENS = 16  # room for a label, or for a short choice in full


class UnusableError(Exception):
    """Says what is wrong with an answer, in words that the model is then shown.

    They are part of the second question's key, so other words would ask that question again.
    """


def labels(request: Request) -> list[str]:
    """A name for each choice, one token long where possible, so that it has a log-probability."""
    choices = request.choices
    if all(len(choice) == 1 and choice in ascii_lowercase + digits for choice in choices):
        return list(choices)
    # "I" opens so many replies that its chance says little about a choice.
    letters = ascii_uppercase.replace("I", "") if request.version >= CORRECTED else ascii_uppercase
    if len(choices) <= len(letters):
        return list(letters[: len(choices)])
    return [str(number) for number in range(1, len(choices) + 1)]


def messages(request: Request, *, list_choices: bool) -> list[dict[str, str]]:
    """The conversation, without its images. They belong to the first message of the user."""
    parts = [request.text]
    if request.choices and list_choices:
        names = labels(request)
        if request.lead:
            parts.append(f'Complete the sentence "{request.lead} ...".')
        if names != list(request.choices):
            parts.append("\n".join(map("{}) {}".format, names, request.choices)))
        parts.append(f"Reply with exactly one of {', '.join(names)}, and nothing else.")
    if request.json_schema:
        schema = json.dumps(request.json_schema)
        parts.append(f"Reply with one JSON object, and nothing else. Its schema is: {schema}")
    turns = [("system", request.system)] if request.system else []
    turns.append(("user", "\n\n".join(parts)))
    if request.earlier:
        answer, fault = request.earlier
        turns.append(("assistant", answer.strip() or "(nothing)"))
        turns.append(("user", f"That reply cannot be used: {fault}. Please reply again."))
    return [{"role": role, "content": text} for role, text in turns]


def answer_tokens(request: Request) -> int:
    return request.max_tokens or CHOICE_TOKENS + len(request.lead) // 2


def named_choice(text: str, request: Request) -> int | None:
    """The choice that `text` is, by its label or in full."""
    word = text.strip(DECORATION).casefold()
    names, choices = labels(request), request.choices
    both = (map(f"{{}}{mark} {{}}".format, names, choices) for mark in (")", ".", ":", " -", ""))
    for spellings in (names, choices, *both):
        plain = [spelling.strip(DECORATION).casefold() for spelling in spellings]
        if word and plain.count(word) == 1:
            return plain.index(word)
    return None


def stated_choice(text: str, request: Request) -> int | None:
    """The choice that a reply settles on."""

    def named(part: str) -> int | None:
        """A model that is asked to complete the lead may well repeat it first."""
        rest = part.casefold().strip(DECORATION).removeprefix(request.lead.casefold())
        return named_choice(rest, request)

    spellings = list(zip(labels(request), request.choices, strict=True))
    return replies.conclusion(text, named, spellings)


def _whole_text(reply: Reply) -> str:
    if reply.finish == "refused":
        raise UnusableError("it was a refusal")
    if reply.finish == "truncated":
        raise UnusableError("it was too long, and was cut off")
    if not reply.text.strip():
        raise UnusableError("it was empty")
    return reply.text


def read_text(reply: Reply) -> str:
    """Without the model's reasoning."""
    if not (text := replies.after_reasoning(_whole_text(reply))):
        raise UnusableError("it held reasoning, and no answer")
    return text


def read_choice(request: Request, reply: Reply) -> tuple[float, ...]:
    if reply.probabilities:
        return reply.probabilities
    chosen = stated_choice(_whole_text(reply), request)
    if chosen is None:
        raise UnusableError(f"it was not just one of {', '.join(labels(request))}")
    return tuple(float(at == chosen) for at in range(len(request.choices)))


def read_object(reply: Reply, schema: type[T]) -> T:
    try:
        found = replies.final_object(_whole_text(reply), schema)
    except ValidationError as error:
        raise UnusableError("; ".join(map(_fault, error.errors()[:5]))) from None
    if found is None:
        raise UnusableError("it held no JSON object")
    return found


def _fault(error: Any) -> str:
    place = ".".join(map(str, error["loc"]))
    return f"{place}: {error['msg']}" if place else str(error["msg"])
