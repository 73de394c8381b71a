"""The progress bar of `guiderail.run`, over stages that may run side by side."""

import threading
from collections import defaultdict
from collections.abc import Sequence

from tqdm import tqdm

from guiderail.pipeline.plan.nodes import Node

BAR = "{percentage:3.0f}%|{bar:20}| {elapsed} {desc}"
# On the bar, beside 1 for any other stage.
RUN_WEIGHT, ASKING_WEIGHT = 10, 50


def _weight(node: Node) -> int:
    if node.kind == "train":
        return RUN_WEIGHT * len(node.seeds)
    return ASKING_WEIGHT if node.kind == "guidance" and node.model else 1


class ProgressBar:
    """Any thread may move it."""

    def __init__(self, todo: Sequence[Node], *, shown: bool) -> None:
        self._total, hidden = sum(map(_weight, todo)), not (shown and todo)
        self._bar = tqdm(total=self._total, bar_format=BAR, miniters=0, disable=hidden)
        self._shares = defaultdict[str, dict[str, float]](dict)  # by stage, and by part of it
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._tick, daemon=True).start()

    def show(self, node: Node, what: str, share: float) -> None:
        """`what` and `share` are as a job reports them."""
        with self._lock:
            self._bar.set_description_str(f"{node.name}: {what}", refresh=False)
            if node.kind == "guidance":
                self._move(node, "", share * _weight(node))
            elif node.kind == "train" and what.startswith("seed"):
                self._move(node, what, share * RUN_WEIGHT)

    def finish(self, node: Node) -> None:
        with self._lock:
            self._move(node, "the rest", _weight(node) - sum(self._shares[node.id].values()))

    def close(self, *, done: bool) -> None:
        self._closed.set()
        with self._lock:
            if done:
                self._bar.set_description_str("done")
            self._bar.close()

    def _move(self, node: Node, part: str, to: float) -> None:
        self._shares[node.id][part] = to
        done = sum(sum(parts.values()) for parts in self._shares.values())
        self._bar.update(min(done, self._total) - self._bar.n)

    def _tick(self) -> None:
        """The clock goes on while a model loads, or works through a batch."""
        while not self._closed.wait(1):
            with self._lock:
                self._bar.refresh()
