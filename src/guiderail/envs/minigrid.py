"""Words and a scripted guide for MiniGrid and BabyAI. Both use only what the agent itself sees."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

__all__ = ["ACTIONS", "describe", "rule"]

ACTIONS = ("turn left", "turn right", "move forward", "pick up", "drop", "open", "finish")
LEFT, RIGHT, FORWARD, PICK_UP, DROP, OPEN, FINISH = ACTIONS

# MiniGrid's codes, in the three channels of its image.
KINDS = "unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava", "agent"
COLOURS = "red", "green", "blue", "purple", "yellow", "grey"
STATES = "open", "closed", "locked"
THINGS = KINDS[4:9]
NAMED = re.compile(rf"(?:({'|'.join(COLOURS)}) )?\b({'|'.join(THINGS)})\b")
HEADINGS = (0, 1), (1, 0), (0, -1), (-1, 0)  # clockwise, from the agent's own

Place = tuple[int, int]  # cells to the agent's right, and ahead of it
HERE, IN_FRONT = (0, 0), (0, 1)


class Cell(NamedTuple):
    kind: str
    colour: str
    state: str

    @property
    def name(self) -> str:
        if self.kind not in THINGS:
            return {"wall": "a wall", "lava": "lava"}.get(self.kind, "free floor")
        words = f"{self.state} " * (self.kind == "door") + f"{self.colour} {self.kind}"
        return "the goal" if self.kind == "goal" else f"a{'n' * (words[0] == 'o')} {words}"

    @property
    def passable(self) -> bool:
        return self.kind in ("empty", "floor") or (self.kind, self.state) == ("door", "open")


class View(NamedTuple):
    cells: dict[Place, Cell]  # those in sight
    carried: Cell | None
    mission: str

    @classmethod
    def of(cls, observation: Mapping[str, Any]) -> "View":
        columns = observation["image"].tolist()
        middle, last = len(columns) // 2, len(columns) - 1
        cells = {
            (x - middle, last - y): Cell(KINDS[kind], COLOURS[colour], STATES[state])
            for x, column in enumerate(columns)
            for y, (kind, colour, state) in enumerate(column)
            if kind
        }
        carried, cells[HERE] = cells[HERE], Cell("empty", "", "")  # its own cell shows its load
        return cls(cells, carried if carried.kind in THINGS else None, observation["mission"])

    def places(self, colour: str, kind: str) -> list[Place]:
        """The nearest first. An empty colour is any."""
        found = (p for p, c in self.cells.items() if c.kind == kind and colour in ("", c.colour))
        return sorted(found, key=lambda place: (abs(place[0]) + place[1], place))


def describe(observation: Mapping[str, Any]) -> str:
    """The mission, the agent's load, the cell in front, and where the things that matter lie.

    Those are the things that the mission names, and any door. Only the nearest of each is told.

    Args:
        observation: MiniGrid's own, with its `image` and `mission`.
    """
    view = View.of(observation)
    wanted = dict.fromkeys([*NAMED.findall(view.mission), ("", "door")])
    nearest = dict.fromkeys(place for thing in wanted for place in view.places(*thing)[:1])
    sentences = [
        f"Your mission: {view.mission}.",
        f"You carry {view.carried.name if view.carried else 'nothing'}.",
        f"Right in front of you is {view.cells[IN_FRONT].name}.",
        *(f"You see {view.cells[p].name} {_where(*p)}." for p in nearest if p != IN_FRONT),
    ]
    return " ".join(sentences)


def _where(right: int, ahead: int) -> str:
    side = "to your right" if right > 0 else "to your left"
    return "straight ahead" if not right else f"ahead and {side}" if ahead else side


def rule(observation: Mapping[str, Any]) -> str:
    """A scripted guide, with no memory: the shortest way in sight to the next thing to do.

    It knows goals, keys and doors, and missions to go to, pick up or open one thing. With none of
    these in sight, it walks on and turns at obstacles.

    Args:
        observation: As in `describe`.
    """
    view = View.of(observation)
    for places, act in _aims(view):
        if places and (action := _first_move(view, places, act)):
            return action
    return FORWARD if view.cells[IN_FRONT].passable else RIGHT


def _aims(view: View) -> Iterator[tuple[list[Place], str]]:
    """Things to face, and what to do then, in the order of preference."""
    mission, load = view.mission, view.carried
    colour, kind = (NAMED.findall(mission) or [("", "goal")])[-1]
    doors = {place: view.cells[place] for place in view.places("", "door")}
    shut = {place: door for place, door in doors.items() if not door.passable}
    key = load.colour if load and load.kind == "key" else None
    openable = [
        place for place, door in shut.items() if door.state == "closed" or door.colour == key
    ]
    targets = view.places(colour, kind)
    if kind == "goal":
        yield targets, FORWARD
    elif re.search(r"\bgo to\b", mission):
        yield targets, FINISH
        if kind == "door":  # opening one would end the episode
            return
    elif kind == "door":
        yield [place for place in targets if place in openable], OPEN
    else:
        yield targets, RIGHT if load else PICK_UP
    yield openable, OPEN
    if not load and ("use the key" in mission or len(shut) > len(openable)):
        yield view.places("", "key"), PICK_UP
    yield [place for place in doors if place not in shut], FORWARD


def _first_move(view: View, places: list[Place], act: str) -> str | None:
    """By a breadth-first search over cells and headings."""
    queue, seen = deque([(HERE, 0, "")]), {(HERE, 0)}
    while queue:
        at, heading, first = queue.popleft()
        front = at[0] + HEADINGS[heading][0], at[1] + HEADINGS[heading][1]
        if front in places:
            return first or act
        free = front in view.cells and view.cells[front].passable
        moves = [(front, heading, FORWARD)] * free
        moves += [(at, (heading + 1) % 4, RIGHT), (at, (heading - 1) % 4, LEFT)]
        for place, facing, action in moves:
            if (place, facing) not in seen:
                seen.add((place, facing))
                queue.append((place, facing, first or action))
    return None
