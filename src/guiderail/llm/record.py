"""One call to a model, as the store and transcripts keep it."""

import base64
import json
import textwrap
from itertools import pairwise
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict

from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.llm.config import ModelConfig
from guiderail.llm.question import Question

FORMAT = 1
# Part of every key and of every stage that asks. Raise it when the wording sent with a question,
# or the way of scoring or reading an answer, changes.
ASKING_VERSION = 1
# Of the few questions whose asking has been corrected since, so that all others keep their keys.
CORRECTED = 2
LETTERED = range(9, 27)  # choices, whose labels held the letter I


def _is_corrected(model: ModelConfig, choices: tuple[str, ...]) -> bool:
    """Also for an embedded model, where one choice begins another."""
    if not model.embedded:
        return len(choices) in LETTERED
    return any(later.startswith(one) for one, later in pairwise(sorted(choices)))


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Request(Frozen):
    """All that can change an answer."""

    version: int
    model: dict[str, Any]
    text: str
    system: str = ""
    lead: str = ""
    choices: tuple[str, ...] = ()
    json_schema: dict[str, Any] | None = None
    images: tuple[str, ...] = ()  # as data: addresses
    max_tokens: int | None = None
    earlier: tuple[str, str] | None = None  # a first answer and its fault, when asking again

    @classmethod
    def of(cls, model: ModelConfig, question: Question, **form: Any) -> Self:
        """With no `form`, a question's choices are scored; if it has none, it is free text."""
        if question.choices and not form:
            form = {"choices": question.choices, "lead": question.lead}
        else:
            form["max_tokens"] = question.max_tokens
        images = (f"data:image/png;base64,{base64.b64encode(i).decode()}" for i in question.images)
        return cls(
            version=CORRECTED if _is_corrected(model, form.get("choices", ())) else ASKING_VERSION,
            model=model.identity,
            text=question.text,
            system=question.system,
            images=tuple(images),
            **form,
        )

    @property
    def key(self) -> str:
        return digest(self.model_dump(exclude_defaults=True))

    @property
    def pictures(self) -> list[bytes]:
        """Its `images`, as PNG files."""
        return [base64.b64decode(image.partition(",")[2]) for image in self.images]

    @property
    def excerpt(self) -> str:
        """The end of the question, which is where questions with a shared opening differ."""
        return repr(textwrap.shorten(self.text[::-1], 200, placeholder="...")[::-1])


class Reply(Frozen):
    # likelihood: of each choice's own tokens. logprobs: a provider's, for the answer's first token.
    # stated: the model named one choice, which gets all the weight. text: no choices were asked.
    method: Literal["likelihood", "logprobs", "stated", "text"]
    answered_by: str  # the provider's own name for the model, or the commit of the weights
    input_tokens: int
    output_tokens: int = 0
    usd: float = 0.0
    text: str = ""
    finish: Literal["complete", "truncated", "refused"] = "complete"
    probabilities: tuple[float, ...] = ()


class Record(Frozen):
    request: Request
    reply: Reply
    fault: str = ""  # why the stage that asked could not use the reply

    def to_line(self) -> str:
        body = self.model_dump(mode="json", exclude_defaults=True)
        head = {"format": FORMAT, "key": self.request.key}
        return json.dumps(head | body | {"checksum": digest(body)}) + "\n"

    @classmethod
    def from_line(cls, line: bytes) -> Self | None:
        """None if the line is damaged."""
        try:
            body = json.loads(line)
            version, _, checksum = body.pop("format"), body.pop("key"), body.pop("checksum")
            if version > FORMAT:
                raise GuiderailError(
                    "an answer was stored by a newer guiderail; upgrade to read it"
                )
            return cls.model_validate(body) if digest(body) == checksum else None
        except (ValueError, KeyError, TypeError, AttributeError):
            return None
