"""Which work a free worker takes next: a whole stage, or runs of a stage that is under way."""

import threading
from collections.abc import Sequence
from graphlib import TopologicalSorter
from typing import NamedTuple

from guiderail.pipeline.plan.nodes import KINDS, Node


class Task(NamedTuple):
    node: Node
    helping: bool  # with the runs of a stage that another worker has


def asks_embedded(node: Node) -> bool:
    return bool(node.model and node.model.embedded)


def _in_order(todo: Sequence[Node]) -> list[Node]:
    """Parents first. A model is asked as early as it can be: it may fail, and it takes longest."""
    nodes = {node.id: node for node in todo}
    graph = TopologicalSorter({n.id: nodes.keys() & n.needs.values() for n in todo})
    models = [node.model for node in todo if node.model]
    ranks = {
        node.id: (
            node.kind != "dataset",
            models.index(node.model) if node.model else len(models),
            KINDS.index(node.kind),
            place,
        )
        for place, node in enumerate(todo)
    }
    graph.prepare()
    ready, ordered = set[str](), []
    while ready := ready | set(graph.get_ready()):
        ready.remove(first := min(ready, key=ranks.__getitem__))
        ordered.append(nodes[first])
        graph.done(first)
    return ordered


def _may_overlap(one: Node, other: Node) -> bool:
    """One embedded model is in memory at a time. If its answers depend on their batch, they also
    depend on who asks first, so its runs keep the order that one worker gives them.
    """
    if one.model and other.model and asks_embedded(one) and asks_embedded(other):
        return one.model == other.model and one.model.ignores_batch
    return True


class Schedule:
    """The workers' threads share it."""

    def __init__(self, todo: Sequence[Node]) -> None:
        self._unfinished = {node.id: node for node in _in_order(todo)}
        self._workers: dict[str, set[int]] = {}  # that each stage which has begun has had
        self._begun: dict[str, set[str]] = {}  # its runs that some worker has come to
        self._changed = threading.Condition()
        self.error: BaseException | None = None  # the first

    @property
    def needs_embedded_model(self) -> bool:
        with self._changed:
            return any(map(asks_embedded, self._unfinished.values()))

    @property
    def is_over(self) -> bool:
        """All is done, or something has failed."""
        return bool(self.error or not self._unfinished)

    def wait(self, seconds: float) -> bool:
        """At most so long, until it is over. Says whether it is."""
        with self._changed:
            return self._changed.wait_for(lambda: self.is_over, seconds)

    def take(self) -> Task | None:
        """Waits for some work. None once it is over."""
        with self._changed:
            while not self.is_over:
                if task := self._new_stage() or self._stage_to_help():
                    self._workers.setdefault(task.node.id, set()).add(threading.get_ident())
                    return task
                self._changed.wait()
        return None

    def note_run(self, node: Node, run: str) -> None:
        with self._changed:
            if run not in self._begun.setdefault(node.id, set()):
                self._begun[node.id].add(run)
                self._changed.notify_all()

    def finish(self, node: Node) -> None:
        with self._changed:
            del self._unfinished[node.id]
            self._changed.notify_all()

    def fail(self, error: BaseException) -> None:
        with self._changed:
            self.error = self.error or error
            self._changed.notify_all()

    def _new_stage(self) -> Task | None:
        asking: list[Node] = []  # the stages before this one that ask an embedded model
        for node in self._unfinished.values():
            waits = node.id in self._workers or self._unfinished.keys() & node.needs.values()
            if not waits and all(_may_overlap(node, other) for other in asking):
                return Task(node, helping=False)
            if asks_embedded(node):
                asking.append(node)
        return None

    def _stage_to_help(self) -> Task | None:
        """The one with the most runs left, among those whose first has begun."""
        left = {
            id: len(node.seeds) - len(self._begun[id])
            for id, node in self._unfinished.items()
            if id in self._begun and _may_overlap(node, node)
            if threading.get_ident() not in self._workers[id]
        }
        if not left or left[most := max(left, key=left.__getitem__)] <= 0:
            return None
        return Task(self._unfinished[most], helping=True)
