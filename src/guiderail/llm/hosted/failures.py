"""Which of a provider's errors are worth another try, and what to tell the user of the rest."""

import random
import re
import textwrap
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime

from guiderail.errors import GuiderailError
from guiderail.llm.config import ModelConfig
from guiderail.llm.hosted.keys import key_variable, without_keys
from guiderail.llm.record import Request

LONGEST_BACKOFF = 60.0  # seconds
LONGEST_RETRY_AFTER = 900.0  # past this, a job would only burn its time on the cluster
SPENT = re.compile(r"insufficient_quota|PerDay|credit balance|usage limits", re.IGNORECASE)
BAD_KEY = re.compile(r"API_KEY_INVALID|API key not valid")
GARBLED = "Error converting to valid response"  # which LiteLLM calls a bad request, for Gemini
LIMIT = re.compile(
    r"(?:equal to|at most|max(?:imum)?\b[a-z ]*|<=|\b[01](?: and| to|,))\W*(\d+)", re.I
)
TOO_LONG = re.compile(r"ContextWindowExceeded|context[ _](length|size|window)|token count.*exceeds")


class PassingError(Exception):
    def __init__(self, message: str, retry_after: float | None) -> None:
        super().__init__(message)
        self._retry_after = retry_after

    def pause(self, attempt: int) -> float:
        if self._retry_after is not None:
            return self._retry_after
        return min(LONGEST_BACKOFF, 2.0 ** (attempt - 1)) * random.uniform(0.5, 1)


def refuses(setting: str, error: Exception) -> bool:
    return getattr(error, "status_code", 0) in (400, 403, 422) and setting in str(error).lower()


def most_rivals(error: Exception, asked: int) -> int:
    """The limit on `top_logprobs` that a refusal names, or 0."""
    limits = (int(number) for number in LIMIT.findall(str(error)))
    return next((limit for limit in limits if 0 < limit < asked), 0)


def too_long(model: ModelConfig, request: Request, detail: str) -> GuiderailError:
    return GuiderailError(
        f"{request.excerpt} is past the context of '{model.name}' ({detail}); "
        "shorten the prompt or change `model`"
    )


def explain(error: Exception, model: ModelConfig, request: Request) -> Exception:
    status = getattr(error, "status_code", 500)
    whole = without_keys(f"{error} {getattr(error.__context__, 'body', None) or ''}", model)
    said = textwrap.shorten(without_keys(str(error), model), 300, placeholder="...")
    wait = _retry_after(error)
    name = f"'{model.name}'"
    if status in (401, 403) or BAD_KEY.search(whole):
        fix = f"check {key_variable(model) or 'the credentials for this provider'}"
        return GuiderailError(f"{name} refused the key; {fix} ({said})")
    if status in (404, 410):
        fix = "change `model` or its `api_base`, or replay stored answers with `offline: true`"
        return GuiderailError(f"{name} is retired, or unknown to its server; {fix} ({said})")
    out_of_quota = status == 429 and wait is None and "current quota" in whole
    if status == 402 or out_of_quota or SPENT.search(whole):
        fix = "answers so far are kept, so run again once the account has more"
        return GuiderailError(f"the quota for {name} is spent; {fix} ({said})")
    if status in (400, 413, 422) and TOO_LONG.search(whole):
        return too_long(model, request, said)
    if model.temperature and refuses("temperature", error):
        return GuiderailError(
            f"{name} does not take a `temperature` of {model.temperature:g}; leave that out"
        )
    if status not in (200, 408, 409, 429) and status < 500 and GARBLED not in whole:
        return GuiderailError(
            f"{name} rejected the request; check the settings of `model` ({said})"
        )
    if wait is not None and wait > LONGEST_RETRY_AFTER:
        return GuiderailError(
            f"{name} asks for a wait of {wait:,.0f} s; run again after it ({said})"
        )
    return PassingError(said, wait)


def _retry_after(error: Exception) -> float | None:
    """From the header, in seconds or as a date, or from the body, where Gemini puts it."""
    header = (getattr(error, "litellm_response_headers", None) or {}).get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", header):
        return float(header)
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    delay = re.search(r'"retryDelay":\s*"(\d+(?:\.\d+)?)s"', str(error))
    return float(delay[1]) if delay else None
