"""A model that runs inside the job, through transformers."""

import io
import logging
import textwrap
from collections.abc import Container, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import chain
from pathlib import Path
from typing import Any
from unittest.mock import patch

import torch
import transformers
from jinja2 import TemplateError
from PIL import Image
from safetensors import SafetensorError

from guiderail.errors import GuiderailError
from guiderail.io.files import read_json
from guiderail.llm import replies, wording
from guiderail.llm.config import EMBEDDED, ModelConfig
from guiderail.llm.embedded import half_precision, quantised
from guiderail.llm.embedded.likelihood import Item, Scorer, continuation_logprob
from guiderail.llm.record import Reply, Request

ONE_DAY = "{% macro strftime_now(_) %}01 January 2026{% endmacro %}"
WHOLE_SIDE = 1024  # pixels of the largest picture that is read in one piece

log = logging.getLogger(__name__)


def no_kernel_downloads() -> AbstractContextManager[Any]:
    """GPT-Neo's module asks the hub for compiled code on import, and no setting stops it."""
    probe = "transformers.utils.import_utils.is_flash_attn_kernel_fallback_available"
    return patch(probe, return_value=False, create=True)


def _tokenizer(folder: Path, safe: dict[str, Any]) -> Any:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, **safe)
    if not tokenizer.chat_template and (path := folder / "chat_template.json").is_file():
        tokenizer.chat_template = read_json(path)["chat_template"]  # which only a processor reads
    return tokenizer


def _cause(error: Exception) -> str:
    if "torchvision" in str(error).lower():
        return "install torchvision"
    return textwrap.shorten(str(error), 200, placeholder="...")


class Embedded:
    def __init__(self, folder: Path, model: ModelConfig, threads: int) -> None:
        self._threads = threads
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._name = model.name
        self._version = folder.name if model.id.startswith(EMBEDDED) else model.id
        device = "cuda" if torch.cuda.is_available() else "cpu"
        log.info("loading %s on the %s", model.name, "GPU" if device == "cuda" else "CPU")
        safe: dict[str, Any] = {"trust_remote_code": False, "local_files_only": True}
        try:
            config = transformers.AutoConfig.from_pretrained(folder, **safe)
            self._sees = hasattr(config, "vision_config")
            kind: Any = transformers.AutoModelForCausalLM
            self._processor: Any = None
            self._no_images = "reads only text"
            if self._sees:
                kind = transformers.AutoModelForImageTextToText
                reader: Any = transformers.AutoProcessor
                try:
                    self._processor = reader.from_pretrained(folder, **safe)
                except (ImportError, OSError, ValueError) as error:  # text needs none of it
                    self._no_images = f"cannot load its reader of images ({_cause(error)})"
            self._reads_images = hasattr(self._processor, "image_processor")
            self._processor = self._processor or _tokenizer(folder, safe)
            # Left alone, transformers downloads compiled kernels from the hub, and runs them.
            safe |= {"use_safetensors": True, "use_kernels": False}

            def load(dtype: torch.dtype | str) -> Any:
                with no_kernel_downloads():
                    return kind.from_pretrained(folder, dtype=dtype, **safe)

            if model.dtype == "int8":
                network = quantised.in_int8(load, folder)
            elif (device, model.dtype) == ("cpu", "float32") and not self._sees:
                network = half_precision.in_float32(load, folder)
            else:
                network = load(model.dtype)
        except (OSError, ValueError, ImportError, SafetensorError) as error:
            raise GuiderailError(f"`model`: cannot load '{model.name}': {error}") from None
        self.network = network.to(device).eval()
        self._scorer = Scorer(self.network, exact=model.ignores_batch)
        self.tokenizer = getattr(self._processor, "tokenizer", self._processor)
        stated = getattr(config.get_text_config(), "max_position_embeddings", None)
        self._context = model.context_tokens or stated or self.tokenizer.model_max_length

    def answer(
        self, requests: Sequence[Request], todo: Container[str]
    ) -> Iterator[tuple[Request, Reply]]:
        """Replies to the requests whose keys are in `todo`, as they become ready."""
        return chain.from_iterable(self.batches(requests, todo))

    def batches(
        self, requests: Sequence[Request], todo: Container[str]
    ) -> Iterator[list[tuple[Request, Reply]]]:
        """The same, with those that become ready at one moment together."""
        callers = torch.get_num_threads()
        torch.set_num_threads(self._threads)
        try:
            yield from self._batches(requests, todo)
        finally:
            torch.set_num_threads(callers)

    def _batches(
        self, requests: Sequence[Request], todo: Container[str]
    ) -> Iterator[list[tuple[Request, Reply]]]:
        scored = [request for request in requests if request.choices and not request.images]
        items = [self.item(request) for request in scored]
        wanted = {at for at, request in enumerate(scored) if request.key in todo}
        for batch in self._scorer.probabilities(items, wanted):
            yield [(scored[at], self._scored(len(items[at].stem), batch[at])) for at in batch]
        for request in requests:
            if request.key in todo and not request.choices:
                yield [(request, self._write(request))]
            elif request.key in todo and request.images:
                yield [(request, self._score_with_images(request))]

    def item(self, request: Request) -> Item:
        """A choice is tokenised with the question before it, as the model would meet it."""
        prompt = self._prompt(request)
        gap = "" if prompt[-1].isspace() else " "
        texts = [prompt + gap + self._inert(choice) for choice in request.choices]
        rows = self.tokenizer(texts, add_special_tokens=not self._chats)["input_ids"]
        self._require_fit(request, max(map(len, rows)))
        return Item.of(rows)

    @property
    def _chats(self) -> bool:
        return bool(self._processor.chat_template)

    @property
    def _template_values(self) -> dict[str, Any]:
        """Choices must not be scored as the start of reasoning, or depend on the day of asking."""
        template = self._processor.chat_template
        values: dict[str, Any] = {}
        if "enable_thinking" in str(template):
            values["enable_thinking"] = False
        if "strftime_now" in template:
            values["chat_template"] = ONE_DAY + template
        return values

    def _inert(self, text: str) -> str:
        """A question that spells out a control token must not be able to end its own turn."""
        for token in self.tokenizer.all_special_tokens:
            text = text.replace(token, f"{token[0]}\u200b{token[1:]}")
        return text

    def _prompt(self, request: Request) -> str:
        if request.images and not self._reads_images:
            raise GuiderailError(
                f"`model`: '{self._name}' was sent an image, but {self._no_images}"
            )
        turns: list[dict[str, Any]] = [
            {**turn, "content": self._inert(turn["content"])}
            for turn in wording.messages(request, list_choices=False)
        ]
        lead = self._inert(request.lead)
        if not self._chats:
            return "\n\n".join([*(turn["content"] for turn in turns), lead])
        if self._sees:
            turns = [{**t, "content": [{"type": "text", "text": t["content"]}]} for t in turns]
            turns[bool(request.system)]["content"][:0] = [{"type": "image"} for _ in request.images]
        try:
            prompt: str = self._processor.apply_chat_template(
                turns, tokenize=False, add_generation_prompt=True, **self._template_values
            )
        except TemplateError as error:
            raise GuiderailError(f"`model`: '{self._name}' refuses the question: {error}") from None
        for opening, closing in replies.REASONING.items():
            if prompt.rstrip().endswith(opening):  # some templates cannot be told not to think
                prompt += f"\n{closing}\n\n"
        return prompt + (" " if lead and not prompt[-1].isspace() else "") + lead

    def _inputs(self, request: Request) -> Any:
        prompt = self._prompt(request)
        images = [Image.open(io.BytesIO(file)).convert("RGB") for file in request.pictures]
        seen: dict[str, Any] = {"images": images} if images else {}
        if images and getattr(self._processor.image_processor, "do_image_splitting", False):
            # It would enlarge a small frame and read it in tiles, at over ten times the cost.
            seen["do_image_splitting"] = any(max(image.size) > WHOLE_SIDE for image in images)
        inputs = self._processor(
            text=prompt, add_special_tokens=not self._chats, return_tensors="pt", **seen
        )
        self._require_fit(request, inputs["input_ids"].shape[1] + wording.answer_tokens(request))
        return inputs.to(self.network.device)

    def _require_fit(self, request: Request, tokens: int) -> None:
        if tokens > self._context:
            raise GuiderailError(
                f"{request.excerpt} needs {tokens:,} tokens with its answer, past the context of "
                f"{self._context:,} that '{self._name}' has; shorten the prompt or change `model`"
            )

    def _scored(self, tokens: int, probabilities: Sequence[float]) -> Reply:
        if not all(0 <= chance <= 1 for chance in probabilities):
            raise GuiderailError(f"`model`: '{self._name}' overflowed; use `dtype: float32`")
        return Reply(
            method="likelihood",
            answered_by=self._version,
            input_tokens=tokens,
            probabilities=tuple(probabilities),
        )

    @torch.inference_mode()
    def _score_with_images(self, request: Request) -> Reply:
        inputs, item = self._inputs(request), self.item(request)
        # The processor widens each image into many tokens, so line the two up by the text's end.
        length = len(self.tokenizer(self._prompt(request), add_special_tokens=False)["input_ids"])
        endings = [(*item.stem, *ending)[length:] for ending in item.endings]
        output = self.network(**inputs, use_cache=True, logits_to_keep=1)
        totals = torch.tensor([continuation_logprob(self.network, output, e) for e in endings])
        return self._scored(inputs["input_ids"].shape[1], item.shares(totals))

    @torch.inference_mode()
    def _write(self, request: Request) -> Reply:
        inputs, limit = self._inputs(request), wording.answer_tokens(request)
        length = inputs["input_ids"].shape[1]
        end = self.tokenizer.eos_token_id
        tokens = self.network.generate(
            **inputs, max_new_tokens=limit, do_sample=False, pad_token_id=end
        )[0, length:].tolist()
        ended = len(tokens) < limit or tokens[-1] in self.tokenizer.all_special_ids
        marks = {*replies.REASONING, *replies.REASONING.values()}  # they show where the answer is
        added = self.tokenizer.added_tokens_decoder
        hidden = {at for at, token in added.items() if token.special and token.content not in marks}
        return Reply(
            method="text",
            answered_by=self._version,
            input_tokens=length,
            output_tokens=len(tokens),
            text=self.tokenizer.decode([token for token in tokens if token not in hidden]),
            finish="complete" if ended else "truncated",
        )
