"""Reads an order without a model: it pairs planes with places, and follows corrections."""

from collections.abc import Mapping
from typing import NamedTuple

from guiderail.envs.wildfire.island import region_at
from guiderail.studies.wildfire.guidance.orders.clauses import CORRECTIONS, Clause, clauses
from guiderail.studies.wildfire.guidance.orders.phrases import Phrases, Where, Who
from guiderail.studies.wildfire.guidance.orders.words import UNKNOWN, read_words, sentences
from guiderail.studies.wildfire.guidance.reports import Scene

Planes = list[int]


class Reading(NamedTuple):
    tasks: dict[int, int]
    released: tuple[int, ...]  # planes whose tasks are taken back
    missing: tuple[int, ...]  # planes that the scene does not have
    nowhere: int  # planes that were sent to a place that it does not have
    unknown: tuple[str, ...]  # words
    wants_place: bool  # planes were sent somewhere, and an unknown word may say where


def read_order(text: str, scene: Scene, learnt: Mapping[str, str] | None = None) -> Reading:
    """`learnt` gives symbols for words that the grammar lacks."""
    phrases, unknown = Phrases(scene), list[str]()
    order = _Order(phrases)
    for sentence in sentences(text):
        symbols, lacking = read_words(sentence, learnt or {})
        unknown += lacking
        for clause in clauses(phrases, symbols):
            order.add(clause)
    return order.outcome(tuple(dict.fromkeys(unknown)))


class _Order:
    """The clauses so far, each made whole from those before it."""

    def __init__(self, phrases: Phrases) -> None:
        self._phrases, self._scene = phrases, phrases.scene
        self._kept: list[tuple[Planes, Where | None]] = []  # with no place, they are to stay
        self._withdrawn: list[tuple[Planes, Where | None]] = []  # by a "cancel that"
        self._correcting = False
        self._waiting: Planes | None = None  # spoken of, and given no place yet
        self._place: Where | None = None  # spoken of last
        self._released: set[int] = set()
        self._wants_place = False

    def add(self, clause: Clause) -> None:
        marks = clause.marks
        if clause.releases:  # a plane that this order has sent is only left out of it
            self._released.update(freed := self._choose(clause.who, clause.where))
            self._deny(freed, None)
            return
        self._correcting |= bool(marks & CORRECTIONS)
        if "cancel" in marks and not self._withdrawn:
            self._withdrawn, self._kept = self._kept[-1:], self._kept[:-1]
        self._place = next((who.near for who in clause.who if who.near), self._place)
        where = clause.where or (self._place if "there" in marks else None)
        planes = self._choose(clause.who, where) if clause.who else None
        if clause.but:
            spared = self._choose(clause.but, where)
            planes = planes and [plane for plane in planes if plane not in spared]
            self._deny(spared if self._correcting or not (planes or where) else [], None)

        if "swap" in marks and planes and len(planes) == 2:
            self._kept += [([a], self._phrases.place(str(b))) for a, b in (planes, planes[::-1])]
        elif "dont" in marks or ("stay" in marks and not where):
            self._deny(planes or [], where)
            self._waiting = planes or self._waiting
        elif "is" in marks and not (clause.commands or "stay" in marks):
            self._waiting = planes or self._waiting
        elif planes is not None or where:
            planes, where = self._completed(clause, planes, where)
            if planes is not None and where:
                self._kept.append(([plane for plane in planes if plane != where.plane], where))
            self._waiting = None if where else planes
            self._correcting, self._withdrawn = False, []
        self._place = where or self._place

    def outcome(self, unknown: tuple[str, ...]) -> Reading:
        tasks, nowhere, there = dict[int, int](), 0, self._scene.planes
        for planes, where in self._kept:
            for plane in filter(there.__contains__, planes):
                tasks.pop(plane, None)
                if where and (point := where.point(plane)):
                    tasks[plane] = region_at(point)
                elif where:
                    nowhere += 1
        sent = {plane for planes, where in self._kept if where for plane in planes}
        released = self._released - sent
        missing = tuple(sorted((sent | released) - there.keys()))
        freed = tuple(sorted(released & there.keys()))
        tasks = dict(sorted(tasks.items()))
        return Reading(tasks, freed, missing, nowhere, unknown, self._wants_place)

    def _completed(
        self, clause: Clause, planes: Planes | None, where: Where | None
    ) -> tuple[Planes | None, Where | None]:
        marks, before = clause.marks, (self._withdrawn or self._kept)[-1:]
        if before and (self._correcting or "instead" in marks):
            return self._corrected(marks, *before[0], planes, where)
        if planes is None:
            to_all = clause.commands and not ("is" in marks or self._kept)
            return self._waiting or (list(self._scene.planes) if to_all else None), where
        if where is None and UNKNOWN in marks:
            self._wants_place |= clause.commands or "to" in marks
        elif where is None and (clause.commands or "also" in marks):
            where = self._place
        return planes, where

    def _corrected(
        self,
        marks: set[str],
        old_planes: Planes,
        old_place: Where | None,
        planes: Planes | None,
        where: Where | None,
    ) -> tuple[Planes, Where | None]:
        """It takes the place of the clause before, unless it only adds to it or narrows it."""
        replaces = planes is None or where is None
        planes, where = old_planes if planes is None else planes, where or old_place
        if not (set(planes) < set(old_planes) or "also" in marks):
            replaces |= "instead" in marks or any(_same(where, old_place, p) for p in planes)
        if replaces and not self._withdrawn:
            self._kept.pop()
        return planes, where

    def _deny(self, planes: Planes, where: Where | None) -> None:
        """It takes back only what it names."""
        sent = {plane: place for kept, place in self._kept for plane in kept}
        if held := [plane for plane in planes if not where or _same(where, sent.get(plane), plane)]:
            self._kept.append((held, None))

    def _choose(self, whos: list[Who], where: Where | None) -> Planes:
        """Numbers outrank a group: "team, 1 and 2 go north" speaks to all, and sends two."""
        taken = {plane for planes, _ in self._kept for plane in planes}
        named = [who for who in whos if who.named] or whos
        return list(dict.fromkeys(plane for who in named for plane in who.choose(where, taken)))


def _same(one: Where | None, other: Where | None, plane: int) -> bool:
    a, b = (where and where.point(plane) for where in (one, other))
    return bool(a and b and region_at(a) == region_at(b))
