"""A model behind an API, through LiteLLM."""

import json
import logging
import math
import os
import re
from collections.abc import Callable
from concurrent.futures import wait
from contextlib import closing
from functools import partial
from itertools import accumulate
from typing import Any

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from guiderail.errors import GuiderailError
from guiderail.llm import replies, wording
from guiderail.llm.config import FREE, THINKING_TOKENS, Asking, ModelConfig
from guiderail.llm.hosted import failures
from guiderail.llm.hosted.calls import in_background
from guiderail.llm.hosted.keys import without_keys
from guiderail.llm.hosted.listing import listing
from guiderail.llm.record import Reply, Request

# Left alone, LiteLLM fetches tables from the web and loads a .env file as it is imported.
os.environ.update(
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LITELLM_MODE="PRODUCTION",
)
import litellm
from litellm.llms.custom_httpx.http_handler import HTTPHandler

litellm.disable_hf_tokenizer_download = True
litellm.suppress_debug_info = True
logging.getLogger("LiteLLM").disabled = True  # it logs providers' errors, which can quote a key

TOP_LOGPROBS = 20  # the most that providers give
FINISHES = {"length": "truncated", "content_filter": "refused"}

log = logging.getLogger(__name__)


class Hosted:
    def __init__(self, model: ModelConfig, asking: Asking, key: str | None) -> None:
        self._model, self._asking, self._key = model, asking, key
        try:
            name, provider, _, _ = litellm.get_llm_provider(model.id)
        except litellm.exceptions.BadRequestError:
            raise GuiderailError(
                f"`model`: LiteLLM knows no provider '{model.provider}'; to run a Hugging Face "
                f"model in the job, write embedded/{model.id}"
            ) from None
        supported = litellm.get_supported_openai_params(name, provider) or []
        # Each of these gives way once, when the server shows that it must.
        self._rivals = TOP_LOGPROBS * (model.logprobs and "logprobs" in supported)
        self._temperature, self._thinking = model.temperature, model.room_to_think
        self._takes_schema = "response_format" in supported
        listed = listing(model.id)
        self._context = model.context_tokens or (listed and listed.context_tokens)
        self._options = dict(model.options)
        self._hides_finish = provider == "ollama"
        if litellm.api_base not in (None, model.api_base):
            raise GuiderailError(
                f"`litellm.api_base` is set, so another server could answer as '{model.name}'; "
                "set it to None, or give that address as the model's `api_base`"
            )
        if provider.startswith("ollama"):
            if not model.context_tokens:
                raise GuiderailError(
                    f"`model`: give '{model.name}' its `context_tokens`; Ollama cuts a prompt "
                    "that is too long without saying so"
                )
            self._options["num_ctx"] = model.context_tokens

    def answer(self, request: Request, pause: Callable[[float], None]) -> Reply:
        """`pause` does all the waiting, and raises if no more requests should go out."""
        thinking = self._thinking
        reply, thought = self._attempt(request, thinking, pause)
        if thinking or not thought or reply.finish != "truncated":
            return reply
        log.warning("%s thinks before it answers, so it gets room for that", self._model.name)
        self._thinking = THINKING_TOKENS
        again, _ = self._attempt(request, THINKING_TOKENS, pause)
        costs = ("input_tokens", "output_tokens", "usd")
        return again.model_copy(update={k: getattr(reply, k) + getattr(again, k) for k in costs})

    def _attempt(
        self, request: Request, thinking: int, pause: Callable[[float], None]
    ) -> tuple[Reply, bool]:
        """Also says whether the model thought first."""
        messages: list[dict[str, Any]] = list(wording.messages(request, list_choices=True))
        if request.images:
            turn = messages[bool(request.system)]
            images = [{"type": "image_url", "image_url": {"url": url}} for url in request.images]
            turn["content"] = [*images, {"type": "text", "text": turn["content"]}]
        limit = wording.answer_tokens(request) + self._model.thinking_tokens
        tokens = litellm.token_counter(messages=messages, use_default_image_token_count=True)
        if self._context and tokens + limit > self._context:
            raise failures.too_long(self._model, request, f"about {tokens + limit:,} tokens")
        if not self._model.thinking_tokens:  # room that we add ourselves takes only what is left
            limit += min(thinking, self._context - tokens - limit) if self._context else thinking
        retrying = Retrying(
            retry=retry_if_exception_type(failures.PassingError),
            stop=stop_after_attempt(self._asking.retries + 1),
            wait=self._pause,
            sleep=pause,
            before_sleep=self._announce,
            reraise=True,
        )
        try:
            response = retrying(self._call, request, messages, limit, pause)
        except failures.PassingError as error:
            raise GuiderailError(
                f"'{self._model.name}' failed {self._asking.retries + 1} times ({error}). Answers "
                "so far are kept: check `api_base`, raise `retries` or `timeout_seconds`, or "
                "lower `concurrency`, and run again"
            ) from None
        return self._reply(request, response, tokens), _thought(response)

    def _call(
        self, request: Request, messages: list[Any], limit: int, pause: Callable[[float], None]
    ) -> Any:
        form: dict[str, Any] = {}
        rivals, temperature = self._rivals * bool(request.choices), self._temperature
        if rivals:
            form = {"logprobs": True, "top_logprobs": rivals}
            form["allowed_openai_params"] = ["top_logprobs"]
        if request.json_schema and self._takes_schema:
            schema = {"name": "answer", "schema": request.json_schema}
            form["response_format"] = {"type": "json_schema", "json_schema": schema}
        send = partial(
            _ollama_completion if self._hides_finish else litellm.completion,
            model=self._model.id,
            messages=messages,
            api_base=self._model.api_base,
            api_key=self._key,
            temperature=temperature,
            max_tokens=limit,
            timeout=self._asking.timeout_seconds,
            num_retries=0,  # LiteLLM's own retries ignore Retry-After, and repeat a 401
            max_retries=0,
            **form,
            **self._options,
        )
        pause(0)
        # LiteLLM's time-out is for each read, so an answer that trickles in never meets it.
        response = in_background(send)
        if wait([response], self._asking.timeout_seconds).not_done:
            waited = (
                f"no whole answer within the `timeout_seconds` of {self._asking.timeout_seconds:g}"
            )
            raise failures.PassingError(waited, None)
        try:
            return response.result()
        except Exception as error:
            name = self._model.name
            if rivals and failures.refuses("logprob", error):
                self._rivals = failures.most_rivals(error, rivals)
                gives = f"only {self._rivals}" if self._rivals else "no"
                then = "" if self._rivals else ", so it states its choice"
                log.warning("%s gives %s log-probabilities%s", name, gives, then)
            elif temperature == 0 and failures.refuses("temperature", error):
                self._temperature = None
                log.warning("%s takes no temperature of 0, so it answers at its own", name)
            else:
                raise failures.explain(error, self._model, request) from None
        return self._call(request, messages, limit, pause)

    @staticmethod
    def _pause(state: RetryCallState) -> float:
        error = state.outcome and state.outcome.exception()
        assert isinstance(error, failures.PassingError)
        return error.pause(state.attempt_number)

    def _announce(self, state: RetryCallState) -> None:
        error = state.outcome and state.outcome.exception()
        log.warning("%s: %s; again in %.1f s", self._model.name, error, state.upcoming_sleep)

    def _reply(self, request: Request, response: Any, input_estimate: int) -> Reply:
        choice = response.choices[0] if response.choices else litellm.Choices()
        refusal = choice.message.get("refusal")
        text = without_keys(choice.message.content or refusal or "", self._model)
        finish = "refused" if refusal else FINISHES.get(choice.finish_reason, "complete")
        # What a cut-off reply seems to settle on may be a draft.
        bare = finish == "truncated" and wording.named_choice(text, request) is not None
        scored = request.choices and (finish == "complete" or bare)
        probabilities = _probabilities(choice, request, _thought(response)) if scored else ()
        # A server that reports no usage must not make the budget stand still.
        input_tokens = response.usage.prompt_tokens or input_estimate
        output_tokens = response.usage.completion_tokens or litellm.token_counter(text=text)
        return Reply(
            method="logprobs" if probabilities else "stated" if request.choices else "text",
            answered_by=without_keys(response.model or self._model.id, self._model),
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            usd=(self._model.list_price or FREE).of(input_tokens, output_tokens),
            text=text.encode(errors="replace").decode(),  # JSON can carry half a character
            finish=finish,
            probabilities=probabilities,
        )


def _ollama_completion(**arguments: Any) -> Any:
    """LiteLLM reports `stop` for every reply of `ollama/`, so Ollama's own reason is read."""
    handler, bodies = HTTPHandler(), list[bytes]()
    handler.client.event_hooks["response"].append(lambda raw: bodies.append(raw.read()))
    with closing(handler):
        response = litellm.completion(client=handler, **arguments)
    if json.loads(bodies[-1]).get("done_reason") == "length":
        response.choices[0].finish_reason = "length"
    return response


def _thought(response: Any) -> bool:
    message = response.choices[0].message if response.choices else {}
    counted = getattr(response.usage.completion_tokens_details, "reasoning_tokens", 0)
    written = replies.has_reasoning(message.get("content") or "")
    return bool(counted or written or message.get("reasoning_content"))


def _naming_token(tokens: list[Any], text: str, request: Request, thought: bool) -> Any:
    """The one at which `text` settles on its choice. The tokens may begin with hidden reasoning."""
    named, pieces = wording.stated_choice(text, request), [token["token"] for token in tokens]
    spelled = "".join(pieces)
    ending = re.search(rf"{re.escape(text.strip())}\s*(<[^<>]*>\s*)*\Z", spelled)
    if named is None or (thought and not ending):
        return None
    start, found = ending.start() if ending else 0, None
    for token, end in zip(tokens, accumulate(map(len, pieces)), strict=True):
        if end > start and wording.named_choice(token["token"], request) == named:
            before = spelled[start : end - len(token["token"])]
            closed = spelled[start:end] + "}"  # in case it is in a box
            settles = wording.stated_choice(closed, request) == named
            if settles and wording.stated_choice(before, request) != named:
                found = token
    return found


def _probabilities(choice: Any, request: Request, thought: bool) -> tuple[float, ...]:
    """From the token that names the choice, if one does."""
    choices = request.choices
    tokens = (choice.model_dump(warnings=False).get("logprobs") or {}).get("content") or []
    first = _naming_token(tokens, choice.message.content or "", request, thought)
    if first is None:
        return ()
    rivals, long = first.get("top_logprobs") or [], {n for n in wording.labels(request) if n[1:]}
    if long and long.isdisjoint(rival["token"].strip() for rival in rivals):
        return ()  # it may write a digit at a time, and the chance of "1" then holds that of "12"
    weights = [0.0] * len(choices)
    for rival in rivals:
        at = wording.named_choice(rival["token"], request)
        if at is not None and rival.get("logprob") is not None:  # null stands for minus infinity
            weights[at] += math.exp(min(rival["logprob"], 0))
    total = sum(weights)
    return tuple(weight / total for weight in weights) if total > 0 else ()
