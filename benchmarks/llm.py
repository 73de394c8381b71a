"""Scoring 100 questions that share a 200-token prefix, beside one plain transformers call each.

With `--server`, also beside llama.cpp's, started on the same weights with `-t 1 -np 1`.
"""

import time
from functools import partial
from itertools import cycle
from typing import Any

import httpx
from harness import TINY_MODEL, command_line, report

from guiderail.llm.embedded import weights
from guiderail.llm.question import Question
from guiderail.llm.record import Request
from guiderail.pipeline import layout
from guiderail.pipeline.answering import named_model
from guiderail.pipeline.runner import fix_arithmetic

PREFIX_TOKENS, TOLERANCE = 200, 1e-4
LISTED = 200  # tokens whose chances the server gives
CHOICES = {
    "llm_shared_prefix": ("1", "2", "3", "4", "5"),
    "llm_long_choices": ("the first ball", "the second ball", "the last ball", "none of them"),
}
RULES = "Five balls lie in a row. Your partner says a number, and you pick the ball that it means."
COLOURS = ("red", "green", "blue", "white")


def served(server: httpx.Client, item: Any) -> list[float]:
    """Each choice's log-likelihood. The server gives chances only for the token after a prompt."""
    after = {}
    for start in sorted({ending[:at] for ending in item.endings for at in range(len(ending))}):
        body = {
            "prompt": item.stem + start,
            "n_predict": 1,
            "n_probs": LISTED,
            "cache_prompt": True,
        }
        reply = server.post("/completion", json=body).raise_for_status()
        (token,) = reply.json()["completion_probabilities"]
        after[start] = {top["id"]: top["logprob"] for top in token["top_logprobs"]}
    return [  # a token that it does not list counts as the least likely that it does
        sum(
            after[ending[:at]].get(token, min(after[ending[:at]].values()))
            for at, token in enumerate(ending)
        )
        for ending in item.endings
    ]


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    parser.add_argument("--questions", type=int, default=100)
    parser.add_argument("--timed", type=int, default=10, help="of them get a plain call")
    parser.add_argument("--server", help="such as http://127.0.0.1:8080")
    arguments = parser.parse_args()
    name, count, timed = arguments.model, arguments.questions, arguments.timed
    if arguments.tiny:
        name, count, timed = TINY_MODEL, 2, 1
    fix_arithmetic(threads=1)
    import torch

    from guiderail.llm.embedded.model import Embedded

    layout.enter_project()
    model = named_model(name)
    embedded = Embedded(weights.fetch(model), model, threads=1)
    network, tokenizer = embedded.network, embedded.tokenizer

    def prompt(text: str) -> str:
        turns = [{"role": "user", "content": text}]
        options = {"tokenize": False, "add_generation_prompt": True, "enable_thinking": False}
        return tokenizer.apply_chat_template(turns, **options)

    prefix, words = "", cycle(RULES.split())
    opening = prompt("@@").partition("@@")[0]  # the chat template's own, which is shared too
    while len(tokenizer(opening + prefix)["input_ids"]) < PREFIX_TOKENS:
        prefix += " " * bool(prefix) + next(words)
    texts = [
        f"{prefix}\n{n}: the {COLOURS[n % 4]} player said {n % 5 + 1}. Which ball?"
        for n in range(count)
    ]

    @torch.inference_mode()
    def plain(request: Request) -> torch.Tensor:
        """One call. Its batch has a row for each choice, or one for all if each is one token."""
        item = embedded.item(request)
        rows, extra = item.rows(), max(map(len, item.endings))
        padded = [(*row, *[0] * extra)[: len(item.stem) + extra - 1] for row in rows]
        tokens = torch.tensor(padded, device=network.device)
        logprobs = network(tokens, logits_to_keep=extra, use_cache=False).logits.log_softmax(-1)
        totals = [
            logprobs[rows.index(item.stem + ending[:-1]), range(len(ending)), ending].sum()
            for ending in item.endings
        ]
        return torch.stack(totals).softmax(0).cpu()

    def ours(requests: list[Request]) -> torch.Tensor:
        replies = {
            r.key: reply for r, reply in embedded.answer(requests, {r.key for r in requests})
        }
        return torch.tensor([replies[request.key].probabilities for request in requests])

    for title, choices in CHOICES.items():
        requests = [Request.of(model, Question(text, choices)) for text in texts]
        ours([Request.of(model, Question("Ready?", choices))])  # pages the weights in
        started = time.process_time()
        scores, between = ours(requests), time.process_time()
        expected = torch.stack([*map(plain, requests[:timed])])
        rates = count / (between - started), timed / (time.process_time() - between)
        difference = float((scores[:timed] - expected).abs().max())
        show = partial(
            report,
            unit="questions a CPU-second",
            ours=rates[0],
            tokens_a_question=len(embedded.item(requests[-1]).stem),
            model=name,
            device=str(network.device),
        )
        peer_name = "one plain transformers call a question"
        show(title, peer=rates[1], peer_name=peer_name, largest_difference=difference)
        if arguments.server:
            server = httpx.Client(base_url=arguments.server, timeout=None)
            started = time.perf_counter()
            theirs = torch.tensor([served(server, embedded.item(r)) for r in requests])
            rate = count / (time.perf_counter() - started)
            show(
                f"{title}_served",
                peer=rate,
                peer_name="llama.cpp's server, with its prompt cache",
                largest_difference=float((scores - theirs.softmax(1)).abs().max()),
            )
        if difference > TOLERANCE:
            raise SystemExit(f"the scores differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
