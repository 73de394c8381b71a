"""Scoring choices by the likelihood of their tokens, with each distinct token computed once.

The questions of a batch and their choices form a tree. It goes through the network as one row, in
which each token sees only those above it.
"""

import copy
from collections.abc import Iterator, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from typing import Any, NamedTuple, Self

import torch
from transformers import DynamicCache

BATCH_TOKENS = 512  # past the common prefix; attention's cost grows with the square of this
TAKE_TREES = ("llama", "qwen3", "smollm3")  # known to, which spares a large one seconds of trial

Tokens = tuple[int, ...]


def _shared(rows: Sequence[Sequence[int]]) -> Tokens:
    columns = takewhile(lambda column: len(set(column)) == 1, zip(*rows, strict=False))
    return tuple(column[0] for column in columns)


class Item(NamedTuple):
    """A question in tokens: what all its choices share, and how each goes on."""

    stem: Tokens
    endings: list[Tokens]

    @classmethod
    def of(cls, rows: Sequence[Sequence[int]]) -> Self:
        whole = [tuple(row) for row in rows]
        stem = _shared(whole)[: min(map(len, whole)) - 1]
        return cls(stem, [row[len(stem) :] for row in whole])

    def shares(self, totals: torch.Tensor) -> list[float]:
        """From log-likelihoods. That of "jump" holds that of "jump left", which is taken off."""
        whole = totals.double().softmax(0)
        own, places = whole.clone(), {ending: at for at, ending in enumerate(self.endings)}
        for at, ending in enumerate(self.endings):
            starts = (ending[:length] for length in range(len(ending) - 1, 0, -1))
            if start := next((start for start in starts if start in places), None):
                own[places[start]] -= whole[at]
        return (own if own.equal(whole) else own.clamp(min=0) / own.clamp(min=0).sum()).tolist()

    def rows(self) -> list[Tokens]:
        """What the network must read. Choices of one token all need the same single row."""
        return list(dict.fromkeys(self.stem + ending[:-1] for ending in self.endings))


@dataclass
class _Tree:
    """The distinct tokens of some rows. Each comes after its parent."""

    nodes: dict[tuple[int, int], int] = field(default_factory=dict)  # by parent and token

    def path(self, row: Tokens) -> list[int]:
        """The node of each token. Those that are new are added."""
        path = [-1]
        for token in row:
            path.append(self.nodes.setdefault((path[-1], token), len(self.nodes)))
        return path[1:]

    def visible(self) -> torch.Tensor:
        seen = torch.eye(len(self.nodes), dtype=torch.bool)
        for (parent, _), node in self.nodes.items():
            if parent >= 0:
                seen[node] |= seen[parent]
        return seen


def _batches(items: Sequence[Item], known: int) -> Iterator[list[int]]:
    """Questions that begin alike go together. A batch has room beyond its first, however long."""
    batch, tree, limit = list[int](), _Tree(), 0
    for at in sorted(range(len(items)), key=items.__getitem__):
        for row in items[at].rows():
            tree.path(row[known:])
        limit = limit or len(tree.nodes) + BATCH_TOKENS
        batch.append(at)
        if len(tree.nodes) >= limit:
            yield batch
            batch, tree, limit = [], _Tree(), 0
    if batch:
        yield batch


def _rescaled_from(config: Any) -> int | None:
    """The length past which all of a row's positions are scaled otherwise, as in Phi-3."""
    rope = getattr(config, "rope_parameters", None) or {}
    longrope = rope.get("rope_type") == "longrope"
    return rope.get("original_max_position_embeddings") if longrope else None


class Scorer:
    """An `exact` network's scores do not depend on the batch, so it may build on earlier calls."""

    def __init__(self, network: Any, *, exact: bool = False) -> None:
        self._exact = exact
        self._last: tuple[Tokens, Any] = (), None  # a row, and a cache that begins with it
        self._network, config = network, network.config.get_text_config()
        layers = DynamicCache(config=config).layers
        windows = [getattr(layer, "sliding_window", None) for layer in layers]
        local = getattr(config, "window_size", None)  # GPT-Neo's, over places in the row
        windows += [local, _rescaled_from(config)]
        self._window = min(filter(None, windows), default=torch.inf)  # a mask would override it
        # Some networks keep a mask of their own, of one of these sizes.
        sizes = (getattr(config, "max_position_embeddings", None), local)
        self._most_nodes = min(filter(None, sizes), default=torch.inf)
        self._tolerance = 1e-3 if network.dtype == torch.float32 else 0.3
        self._trusted: list[tuple[int, int]] = []  # see `_agrees`

    @cached_property
    def takes_trees(self) -> bool:
        """Recurrent layers and some kinds of position ignore a mask, and no setting tells which."""
        if self._network.config.model_type in TAKE_TREES:
            return True
        items = [Item((5, 6, 7, 8, 9), [(10, 11), (12, 13)]), Item((5, 14), [(15, 16), (17,)])]
        try:
            found = self._as_tree(items, self._read((5,)), 1, checked=False)
        except (AttributeError, IndexError, RuntimeError, TypeError, ValueError):
            return False
        pairs = zip(found, map(self._as_rows, items), strict=True)
        return all(torch.allclose(*pair, rtol=0, atol=self._tolerance) for pair in pairs)

    @torch.inference_mode()
    def probabilities(
        self, items: Sequence[Item], wanted: Set[int]
    ) -> Iterator[dict[int, list[float]]]:
        """For the `wanted` items, by index, a batch at a time.

        The prefix and the batches move scores by about 1e-5, so both are formed from all the items:
        a resumed stage then gives the bytes of an unbroken one.
        """
        if not wanted:
            return
        longest = max(len(row) for item in items for row in item.rows())
        if longest >= self._window or not self.takes_trees:
            yield from ({at: items[at].shares(self._as_rows(items[at]))} for at in sorted(wanted))
            return
        if self._exact:
            order = sorted(wanted)
            for batch in _batches([items[at] for at in order], 0):
                places = [order[at] for at in batch]
                totals = self._after_last([items[at] for at in places])
                yield {at: items[at].shares(t) for at, t in zip(places, totals, strict=True)}
            return
        prefix = _shared([item.stem[:-1] for item in items])
        batches = list(_batches(items, len(prefix)))
        cache, known = (self._read(prefix), len(prefix)) if prefix and batches[1:] else (None, 0)
        for batch in (batch for batch in batches if not wanted.isdisjoint(batch)):
            totals = self._as_tree([items[at] for at in batch], copy.deepcopy(cache), known)
            pairs = zip(batch, totals, strict=True)
            yield {at: items[at].shares(total) for at, total in pairs if at in wanted}

    def _after_last(self, items: list[Item]) -> list[torch.Tensor]:
        (row, cache), self._last = self._last, ((), None)
        known = len(_shared([row, *(item.stem[:-1] for item in items)]))
        if not known:
            cache = DynamicCache(config=self._network.config)
        elif extra := cache.get_seq_length() - known:
            cache.crop(-extra)
        totals = self._as_tree(items, cache, known)
        if self._window == torch.inf:  # or the cache may have lost its beginning
            self._last = items[0].stem[: cache.get_seq_length()], cache
        return totals

    def _tensor(self, values: Any) -> torch.Tensor:
        return torch.as_tensor(values, device=self._network.device)

    def _read(self, tokens: Tokens) -> Any:
        return self._network(
            input_ids=self._tensor([tokens]), use_cache=True, logits_to_keep=1
        ).cache

    def _as_tree(
        self, items: list[Item], cache: Any, known: int, *, checked: bool = True
    ) -> list[torch.Tensor]:
        """Each choice's log-likelihood. `cache` holds the first `known` tokens of every item."""
        tree = _Tree()
        paths = [
            [
                tree.path((item.stem + ending[:-1])[known:])[-len(ending) :]
                for ending in item.endings
            ]
            for item in items
        ]
        if known + len(tree.nodes) > self._most_nodes:
            return [*map(self._as_rows, items)]
        kept = sorted({node for own in paths for path in own for node in path})
        seen, dtype = tree.visible(), self._network.dtype
        mask = torch.zeros(len(seen), known + len(seen), dtype=dtype)
        mask[:, known:].masked_fill_(~seen, torch.finfo(dtype).min)
        logits = self._network(
            input_ids=self._tensor([[token for _, token in tree.nodes]]),
            position_ids=self._tensor(known - 1 + seen.sum(dim=1)[None]),
            attention_mask=self._tensor(mask[None, None]),
            cache=cache,
            use_cache=cache is not None,
            logits_to_keep=self._tensor(kept),
        ).logits[0]
        row_of = {node: row for row, node in enumerate(kept)}
        totals = [
            torch.tensor(
                [
                    _logprob(logits[[row_of[node] for node in path]], ending)
                    for path, ending in zip(own, item.endings, strict=True)
                ],
                dtype=torch.float64,
            )
            for own, item in zip(paths, items, strict=True)
        ]
        if checked and not self._agrees(items[-1], totals[-1], known + len(tree.nodes)):
            return [*map(self._as_rows, items)]
        return totals

    def _agrees(self, item: Item, totals: torch.Tensor, size: int) -> bool:
        """Whether a tree of `size` tokens gave its last `item` what a plain call gives.

        Attention may go by a token's place in the row, which only a large tree shows. A tree is
        trusted if one that was as large, and moved its last token as far, has passed.
        """
        last = Item(item.stem, item.endings[-1:])
        moved = size - len(last.rows()[0])
        passed = any(size <= larger and moved <= further for larger, further in self._trusted)
        if passed or self._network.config.model_type in TAKE_TREES:
            return True
        if agrees := bool(abs(self._as_rows(last)[0] - totals[-1]) <= self._tolerance):
            self._trusted.append((size, moved))
        return agrees

    def _as_rows(self, item: Item) -> torch.Tensor:
        """The plain way, which any network takes: a call for each distinct row."""
        totals = dict[Tokens, float]()
        for row in item.rows():
            count = len(row) - len(item.stem) + 1
            output = self._network(
                input_ids=self._tensor([row]), use_cache=False, logits_to_keep=count
            )
            endings = (ending for ending in item.endings if item.stem + ending[:-1] == row)
            totals |= {ending: _logprob(output.logits[0, -count:], ending) for ending in endings}
        return torch.tensor([totals[ending] for ending in item.endings], dtype=torch.float64)


def _logprob(logits: torch.Tensor, tokens: Tokens) -> float:
    logprobs = logits[: len(tokens)].float().log_softmax(-1)
    return float(logprobs[range(len(tokens)), tokens].double().sum())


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
