"""Prompt files: Jinja templates, whose last line may give the first words of the answer."""

import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, StrictUndefined, Template, TemplateNotFound, TemplateSyntaxError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from guiderail.errors import GuiderailError
from guiderail.io.text import read_text
from guiderail.llm.question import Question

MAX_BYTES = 1_000_000
LEAD = re.compile(r"\n[ \t]*answer:(.*)\Z", re.IGNORECASE)


@lru_cache(maxsize=64)
def _template(source: str) -> Template:
    return ImmutableSandboxedEnvironment(
        undefined=StrictUndefined, loader=DictLoader({})
    ).from_string(source)


def read_prompt(path: Path, choices: tuple[str, ...] = (), **values: Any) -> Question:
    """A question from a Jinja template. A last line `Answer: ...` gives its lead.

    `{% set max_tokens = 1000 %}` in the template makes room for a longer answer.

    Args:
        path: The template.
        choices: The answers to score, if any.
        values: For the template. They are filled in as text, and never read as a template.
    """
    source = "\n".join(line.rstrip() for line in read_text(path, MAX_BYTES).split("\n")).strip()
    lead = LEAD.search(source)
    parts = (source[: lead.start()], lead[1]) if lead else (source, "")
    try:
        body, opening = (_template(part).make_module(values) for part in parts)
        max_tokens = int(getattr(body, "max_tokens", Question.max_tokens))
    except TemplateSyntaxError as error:
        raise GuiderailError(f"{path}, line {error.lineno}: {error.message}") from None
    except TemplateNotFound as error:
        raise GuiderailError(
            f"{path}: a prompt is one file, so that every edit to it is seen. Copy the text of "
            f"{error.name} into it"
        ) from None
    except Exception as error:  # a template can raise whatever its expressions do
        raise GuiderailError(f"{path}: {error}; this prompt can use {', '.join(values)}") from None
    if not (text := str(body).strip()):
        raise GuiderailError(f"{path}: the prompt is empty")
    return Question(text, choices, str(opening).strip(), max_tokens=max_tokens)
