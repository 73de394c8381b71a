"""Scoring choices by the likelihood of their tokens, with a shared prefix computed once."""

import copy
from collections.abc import Iterator, Sequence, Set
from itertools import takewhile
from typing import Any, NamedTuple, Self

import torch

BATCH_TOKENS = 4096  # with the prefix, whose cache every row of a batch gets a copy of

Tokens = tuple[int, ...]


def _shared(rows: Sequence[Sequence[int]]) -> Tokens:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return tuple(column[0] for column in columns)


class Item(NamedTuple):
    """A question in tokens: what all its choices share, and how each goes on."""

    stem: Tokens
    endings: list[Tokens]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]], end_token: int) -> Self:
        whole = [tuple(row) for row in rows]
        # Otherwise "1" would be credited with the chance of "10" as well.
        if any(a != b and b[: len(a)] == a for a in whole for b in whole):
            whole = [(*row, end_token) for row in whole]
        stem = _shared(whole)[: min(map(len, whole)) - 1]
        return cls(stem, [row[len(stem) :] for row in whole])

    def rows(self) -> list[Tokens]:
        """What the network must read. Choices of one token all need the same single row."""
        return list(dict.fromkeys(self.stem + ending[:-1] for ending in self.endings))


def _batches(items: Sequence[Item]) -> Iterator[list[int]]:
    """Questions of like length together, so that little is padding."""
    batch: list[int] = []
    rows = 0
    widths = [max(map(len, item.rows())) for item in items]
    for at in sorted(range(len(items)), key=widths.__getitem__):
        more = len(items[at].rows())
        if batch and (rows + more) * widths[at] > BATCH_TOKENS:
            yield batch
            batch, rows = [], 0
        batch.append(at)
        rows += more
    yield batch


@torch.inference_mode()
def choice_probabilities(
    network: Any, items: Sequence[Item], wanted: Set[int]
) -> Iterator[dict[int, list[float]]]:
    """For the `wanted` items, by index, a batch at a time.

    The prefix and the batches move scores by about 1e-5, so both are formed from all the items:
    a resumed stage then gives the bytes of an unbroken one.
    """
    if not wanted:
        return
    prefix = _shared([item.stem[:-1] for item in items])
    cache = None
    if prefix:
        tokens = torch.tensor([prefix], device=network.device)
        cache = network(input_ids=tokens, use_cache=True, logits_to_keep=1).cache
    for batch in _batches(items):
        if not wanted.isdisjoint(batch):
            scores = _score_batch(network, cache, len(prefix), [items[at] for at in batch])
            yield {at: s for at, s in zip(batch, scores, strict=True) if at in wanted}


def _score_batch(network: Any, cache: Any, known: int, items: list[Item]) -> list[list[float]]:
    rows = {row: None for item in items for row in item.rows()}
    row_at = {row: at for at, row in enumerate(rows)}
    width = max(map(len, rows))
    # Padding goes on the right, where a causal model's earlier positions never see it.
    padded = [row[known:] + row[-1:] * (width - len(row)) for row in rows]
    if cache is not None:
        cache = copy.deepcopy(cache)
        cache.batch_repeat_interleave(len(rows))
    first = min(len(item.stem) for item in items) - 1  # the first position that predicts a choice
    logits = network(
        input_ids=torch.tensor(padded, device=network.device),
        cache=cache,
        logits_to_keep=width - first,
    ).logits[:, first - width :]
    scores = []
    for item in items:
        start = len(item.stem) - 1 - first
        totals = [
            _logprob(logits[row_at[item.stem + ending[:-1]], start:], ending)
            for ending in item.endings
        ]
        scores.append(torch.tensor(totals, dtype=torch.float64).softmax(0).tolist())
    return scores


def _logprob(logits: torch.Tensor, tokens: Tokens) -> float:
    logprobs = logits[: len(tokens)].double().log_softmax(-1)
    return float(logprobs[range(len(tokens)), tokens].sum())


def continuation_logprob(network: Any, output: Any, tokens: Tokens) -> float:
    """Of `tokens`, after the single row that gave `output`."""
    logits = output.logits[0, -1:]
    if len(tokens) > 1:
        more = network(
            input_ids=torch.tensor([tokens[:-1]], device=network.device),
            cache=copy.deepcopy(output.cache),
        )
        logits = torch.cat([logits, more.logits[0]])
    return _logprob(logits, tokens)
