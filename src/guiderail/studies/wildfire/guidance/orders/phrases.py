"""The phrases of an order that name planes or places, and what they mean in a scene."""

import re
from collections.abc import Callable, Iterator
from math import dist
from typing import NamedTuple

from guiderail.envs.wildfire.island import WAYPOINTS, bearings, region_at, region_of
from guiderail.studies.wildfire.guidance.reports import Point, Scene

WAY = r"(?:[nsewc] (?:sector )?(?:(?:of |in |to )(?=[nsewc] ))?)+(?:, (?:in )?c (?![nsewc] ))?"
COMPASS = rf"(?:(?:up |down )(?:in |to )?(?=[nsewc] )|[ns] (?:sector )?, (?=[we] ))?{WAY}"
STEPS = r"(?:(?:[nsew]|up|down) (?:and (?=[nsew] |up |down ))?)+"
LOAD = r"(?:(?:is |and )*(?:full|empty) )"
NOUN = r"(?:(?:plane|who|ask) )"
ID = r"(?:plane )*\d+ "
LANDMARK = rf"(?:(?:fire |village |{ID})(?!sector [nsew]))"
ANCHOR = rf"(?:{LANDMARK}|{COMPASS})"
NEAREST = r"(?:nearest|farthest) "


class Where(NamedTuple):
    point: Callable[[int], Point | None]  # for each plane; None if there is no such place
    landmark: bool = False
    plane: int | None = None  # the one that is to be joined


class Who(NamedTuple):
    """`choose` gets the place that they are sent to, and the planes that have a task already."""

    choose: Callable[[Where | None, set[int]], list[int]]
    named: tuple[int, ...] = ()  # where they are given by number
    near: Where | None = None  # what "there" then means


Mention = Who | Where | str  # any other symbol stands for itself


def _axes(symbols: str) -> tuple[int | None, int | None]:
    """Right and up. Where both ends of an axis are named, the later holds."""
    words = symbols.split()
    named = [w for w in words if w not in ("up", "down")]
    right = [{"w": -1, "e": 1}[w] for w in words if w in ("w", "e")]
    ups = {"n": 1, "s": -1, "up": 1, "down": -1}
    up = [ups[w] for w in named if w in ups] or [
        ups[w] for w in words if w in ups and "c" not in words
    ]
    return right[-1] if right else None, up[-1] if up else None


def _shifted(point: Point | None, way: str, steps: int) -> Point | None:
    """Off the map there is no such place."""
    if point is None:
        return None
    x, y = (
        at + steps * (by or 0)
        for at, by in zip(bearings(region_at(point)), _axes(way), strict=True)
    )
    return WAYPOINTS[region_of(x, y)] if max(abs(x), abs(y)) <= 1 else None


def _numbers(symbols: str) -> list[int]:
    return [int(number[:9]) for number in re.findall(r"\d+", symbols)]


class Phrases:
    """Each method reads one kind of phrase, from the named groups of its pattern in `KINDS`."""

    def __init__(self, scene: Scene) -> None:
        self.scene = scene

    def mentions(self, symbols: str) -> Iterator[Mention]:
        at = 0
        while at < len(symbols):
            for pattern, read in KINDS:
                if found := pattern.match(symbols, at):
                    yield read(self, **found.groupdict(""))
                    at = found.end()
                    break
            else:
                end = symbols.index(" ", at)
                yield symbols[at:end]
                at = end + 1

    def place(self, anchor: str) -> Where:
        if "fire" in anchor:
            return self.fire()
        if "village" in anchor:
            return Where(lambda _: self.scene.village, landmark=True)
        if ids := _numbers(anchor):
            return Where(lambda _: self._at(ids[0]), landmark=True, plane=ids[0])
        if not anchor or "self" in anchor:
            return Where(self._at)
        right, up = _axes(anchor)
        return Where(lambda _: WAYPOINTS[region_of(right or 0, up or 0)])

    def fire(self, rank: str = "", anchor: str = "") -> Where:
        """Of several, each plane's nearest, unless the phrase says what it is near."""
        near, best = self.place(anchor).point, max if "farthest" in rank else min

        def point(plane: int) -> Point | None:
            to = near(plane)
            return to and best(self.scene.fires, key=lambda fire: dist(fire, to), default=None)

        return Where(point, landmark=True)

    def fire_in(self, way: str) -> Where:
        """A person sees the whole map, and may know of a fire that no plane sees."""
        there = [fire for fire in self.scene.fires if _lies(fire, way)]
        named = self.place(way).point
        return Where(
            lambda p: min(there, key=lambda f: dist(f, named(p) or f), default=named(p)), True
        )

    def offset(self, way: str, steps: str = "", anchor: str = "") -> Where:
        start = self.place(anchor).point
        return Where(lambda plane: _shifted(start(plane), way, int(steps[:9] or 1)))

    def two_offsets(self, steps: str, way: str, more: str, then: str) -> Where:
        start = self.offset(way, steps).point
        return Where(lambda plane: _shifted(start(plane), then, int(more[:9])))

    def opposite(self, anchor: str) -> Where:
        start = self.place(anchor).point
        return Where(lambda plane: (point := start(plane)) and (-point[0], -point[1]))

    def listed(self, ids: str) -> Who:
        numbers = _numbers(ids)
        if "through" in ids or " to " in ids:
            numbers = [plane for plane in self.scene.planes if numbers[0] <= plane <= numbers[-1]]
        return Who(lambda *_: numbers, named=tuple(numbers))

    def ordinal(self, which: str) -> Who:
        last = max(self.scene.planes, default=0)
        return Who(lambda *_: [{"first": 0, "second": 1, "third": 2}.get(which, last)])

    def alternate(self, which: str) -> Who:
        return Who(lambda *_: [p for p in self.scene.planes if p % 2 == (which == "odd")])

    def ranked(self, rank: str, before: str = "", after: str = "", anchor: str = "") -> Who:
        """With no anchor, it is those nearest to where they are sent."""
        count = max(_numbers(before + after), default=1)
        sign = -1 if "farthest" in rank else 1

        def choose(sent: Where | None, taken: set[int]) -> list[int]:
            where = self.place(anchor) if anchor else sent
            points = {p: where and where.point(p) for p in self._loaded(before + after)}
            gaps = {p: dist(self.scene.planes[p].position, to) for p, to in points.items() if to}
            free = (p for p in gaps if p not in taken and p not in _numbers(anchor))
            return sorted(free, key=lambda plane: sign * gaps[plane])[:count]

        return Who(choose, near=self.place(anchor) if anchor else None)

    def some(self, count: str) -> Who:
        return self.ranked("nearest", count)

    def outermost(self, way: str) -> Who:
        right, up = _axes(way)
        reach = {
            p: x * (right or 0) + y * (up or 0) for p, ((x, y), _) in self.scene.planes.items()
        }
        return Who(lambda *_: sorted(reach, key=reach.__getitem__)[-1:])

    def group(self, words: str, anchor: str = "") -> Who:
        planes = [plane for plane in self._loaded(words) if self._within(plane, anchor)]
        return Who(lambda _, taken: [p for p in planes if "rest" not in words or p not in taken])

    def _at(self, plane: int) -> Point | None:
        return self.scene.planes[plane].position if plane in self.scene.planes else None

    def _loaded(self, words: str) -> list[int]:
        unwanted = "empty" if "full" in words else "full" if "empty" in words else None
        states = {p: "full" if plane.water else "empty" for p, plane in self.scene.planes.items()}
        return [plane for plane, state in states.items() if state != unwanted]

    def _within(self, plane: int, anchor: str) -> bool:
        position = self.scene.planes[plane].position
        if not anchor or re.fullmatch(COMPASS, anchor):
            return not anchor or _lies(position, anchor)
        point = self.place(anchor).point(plane)
        return point is not None and region_at(point) == region_at(position)


def _lies(point: Point, way: str) -> bool:
    """A side alone is its whole row or column here: "the planes in the north"."""
    wanted = [0 if axis is None and "c" in way.split() else axis for axis in _axes(way)]
    return all(w in (None, at) for w, at in zip(wanted, bearings(region_at(point)), strict=True))


_RANGE = rf"{ID}through {ID}|plane \d+ to \d+ (?!sector|[nsew] of)"
_IDS = rf"{ID}(?:(?:, |and )*{ID}(?!sector|through))*"
_GROUP = rf"(?:(?:all|rest) (?:of )?(?:\d (?:of )?(?=plane|go|to|,))?)+{LOAD}?{NOUN}*{LOAD}?"
_SUBSET = rf"(?:1 )?{LOAD}{NOUN}*|(?:1 |{NOUN}+){LOAD}"
_PICKED = rf"(?P<words>{_GROUP}|{_SUBSET}|1 |{NOUN}+)"
_THEN_GOES = r"(?=(?:, )?(?:go|join|to|except|but) )"
_KINDS: list[tuple[str, Callable[..., Who | Where]]] = [
    (rf"(?P<rank>{NEAREST})fire (?:(?:to )(?P<anchor>village |{ID}(?=$)))?", Phrases.fire),
    (
        rf"fire (?:is )?(?P<rank>{NEAREST})(?:to |not )?"
        rf"(?P<anchor>village |{COMPASS}|plane \d+ )?",
        Phrases.fire,
    ),
    (rf"fire (?:in |to )?(?P<way>{COMPASS})(?!of )", Phrases.fire_in),
    (rf"(?P<way>{COMPASS})(?:most )?fire ", Phrases.fire_in),
    (r"(?P<way>[nsew] )most (?:plane|1) ", Phrases.outermost),
    (rf"(?:1 |{NOUN}+)(?:is )?farthest (?:to )?(?P<way>[nsew] )", Phrases.outermost),
    (
        rf"(?P<before>(?:[2-6] )?{LOAD}?(?:1 |{NOUN}+)?(?:of )?{LOAD}?)"
        rf"(?:is |and )*(?P<rank>{NEAREST})"
        rf"(?P<after>(?:[1-6] )?{LOAD}?{NOUN}?{LOAD}?)"
        rf"(?:(?:to |not )?(?P<anchor>{ANCHOR})(?=.*(?:go|join|to|there|\?) ))?",
        Phrases.ranked,
    ),
    (
        rf"{_PICKED}(?:is )?in (?P<anchor>{ANCHOR}){_THEN_GOES}",
        Phrases.group,
    ),
    (rf"(?P<words>{_GROUP}|{_SUBSET})", Phrases.group),
    (rf"(?:all )?(?P<which>even|odd) {NOUN}*", Phrases.alternate),
    (r"(?P<which>first|second|third|last) plane ", Phrases.ordinal),
    (
        rf"(?P<steps>\d+) (?:sector )?(?P<way>{STEPS})(?:and |, )"
        rf"(?P<more>\d+) sector (?P<then>{STEPS})",
        Phrases.two_offsets,
    ),
    (
        rf"(?:(?P<steps>\d+) )?sector (?:to |farthest )?(?P<way>{STEPS})"
        rf"(?:(?:of|not) (?P<anchor>self |{ANCHOR}))?",
        Phrases.offset,
    ),
    (rf"(?P<way>{STEPS})(?:in )?(?P<steps>[12]) (?:sector |$)", Phrases.offset),
    (rf"(?P<way>{STEPS})(?:of|not) (?P<anchor>self |{LANDMARK})", Phrases.offset),
    (rf"opposite (?:sector )?(?:(?:of |not |to )?(?P<anchor>self |{LANDMARK}))?", Phrases.opposite),
    (
        rf"(?:join (?:go |to |and )?|(?:to )?ask |there sector )(?P<anchor>{ID})(?:is )?",
        Phrases.place,
    ),
    (r"(?:to )?ask (?P<anchor>fire |village )is ", Phrases.place),
    (r"(?P<count>[1-6] (?:full |empty )?)plane (?!\d)", Phrases.some),
    (rf"(?P<ids>{_RANGE}|{_IDS})", Phrases.listed),
    (rf"(?P<anchor>fire |village |{COMPASS})", Phrases.place),
]
KINDS = [(re.compile(pattern), read) for pattern, read in _KINDS]
