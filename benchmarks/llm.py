"""Scoring 100 questions that share a 200-token prefix, beside one plain transformers call each."""

import argparse
import json
import time
from itertools import cycle

from guiderail.llm import weights
from guiderail.llm.question import Question
from guiderail.llm.record import Request
from guiderail.pipeline import layout
from guiderail.pipeline.answering import named_model
from guiderail.pipeline.provenance import processor
from guiderail.pipeline.runner import fix_arithmetic

QUESTIONS, PREFIX_TOKENS, TOLERANCE = 100, 200, 1e-4
CHOICES = ("1", "2", "3", "4", "5")
RULES = "Five balls lie in a row. Your partner says a number, and you pick the ball that it means."
COLOURS = ("red", "green", "blue", "white")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-360M-Instruct")
    name = parser.parse_args().model
    fix_arithmetic(threads=1)
    import torch

    from guiderail.llm.embedded import Embedded

    layout.enter_project()
    model = named_model(name)
    embedded = Embedded(weights.fetch(model), model, threads=1)
    network, tokenizer = embedded.network, embedded.tokenizer

    def prompt(text: str) -> str:
        turns = [{"role": "user", "content": text}]
        return tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)

    prefix, words = "", cycle(RULES.split())
    opening = prompt("@@").partition("@@")[0]  # the chat template's own, which is shared too
    while len(tokenizer(opening + prefix)["input_ids"]) < PREFIX_TOKENS:
        prefix += " " * bool(prefix) + next(words)
    texts = [
        f"{prefix}\n{n}: the {COLOURS[n % 4]} player said {n % 5 + 1}. Which ball?"
        for n in range(QUESTIONS)
    ]
    requests = [Request.of(model, Question(text, CHOICES)) for text in texts]

    def ours() -> torch.Tensor:
        replies = {
            r.key: reply for r, reply in embedded.answer(requests, {r.key for r in requests})
        }
        return torch.tensor([replies[request.key].probabilities for request in requests])

    @torch.inference_mode()
    def plain(texts: list[str]) -> torch.Tensor:
        ids = tokenizer.convert_tokens_to_ids(list(CHOICES))
        inputs = (tokenizer(prompt(text), return_tensors="pt").to(network.device) for text in texts)
        rows = [network(**i, logits_to_keep=1, use_cache=False).logits[0, -1, ids] for i in inputs]
        return torch.stack(rows).softmax(-1).cpu()

    plain(texts[:2])  # pages the weights in
    seconds, scores = [], []
    for score in (ours, lambda: plain(texts)):
        started = time.process_time()
        scores.append(score())
        seconds.append(time.process_time() - started)
    difference = float((scores[0] - scores[1]).abs().max())
    line = {
        "name": "llm_shared_prefix",
        "unit": "questions a CPU-second",
        "ours": round(QUESTIONS / seconds[0], 2),
        "peer": round(QUESTIONS / seconds[1], 2),
        "peer_name": "one plain transformers call a question",
        "ratio": round(seconds[1] / seconds[0], 2),
        "largest_difference": difference,
        "tokens_a_question": len(embedded.item(requests[-1]).stem),
        "model": name,
        "processor": processor(),
        "device": str(network.device),
    }
    print(json.dumps(line))
    if difference > TOLERANCE:
        raise SystemExit(f"the scores differ by more than {TOLERANCE}")


if __name__ == "__main__":
    main()
