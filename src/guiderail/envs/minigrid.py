"""Words and scripted guides for MiniGrid and BabyAI. All use only what the agent itself sees."""

import re
from collections import deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

from guiderail.envs.minigrid_memo import memoised

__all__ = [
    "ACTIONS",
    "FORMULA",
    "GOALS",
    "PLAN",
    "describe",
    "features",
    "memoised",
    "progress",
    "rule",
]

ACTIONS = ("turn left", "turn right", "move forward", "pick up", "drop", "open", "finish")
LEFT, RIGHT, FORWARD, PICK_UP, DROP, OPEN, FINISH = ACTIONS

# MiniGrid's codes, in the three channels of its image.
KINDS = "unseen", "empty", "wall", "floor", "door", "key", "ball", "box", "goal", "lava", "agent"
COLOURS = "red", "green", "blue", "purple", "yellow", "grey"
STATES = "open", "closed", "locked"
THINGS = KINDS[4:9]
PORTABLE = "key", "ball", "box"
HEADINGS = (0, 1), (1, 0), (0, -1), (-1, 0)  # clockwise, from the agent's own
# BabyAI's locations, each as a direction from where the agent began.
LOCATIONS = {
    "in front of you": (0, 1),
    "on your right": (1, 0),
    "behind you": (0, -1),
    "on your left": (-1, 0),
}
NAMED = re.compile(
    rf"(?:({'|'.join(COLOURS)}) )?\b({'|'.join(THINGS)}|object)\b(?: ({'|'.join(LOCATIONS)}))?"
)

REMEMBERED = 4096  # views. Most of those in training have been seen before.

Info = Mapping[str, Any] | None
Start = tuple[int, int, int] | None  # how far right and ahead the agent has come, and its turns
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


@dataclass(frozen=True, eq=False)
class View:
    cells: dict[Place, Cell]  # those in sight
    carried: Cell | None
    mission: str

    @classmethod
    def of(cls, observation: Mapping[str, Any]) -> "View":
        image = observation["image"]
        return cls._read(image.astype("u1").tobytes(), len(image), observation["mission"])

    @classmethod
    @lru_cache(REMEMBERED)
    def _read(cls, image: bytes, side: int, mission: str) -> "View":
        columns: Any = memoryview(image).cast("B", (side, side, 3)).tolist()
        middle, last = len(columns) // 2, len(columns) - 1
        cells = {
            (x - middle, last - y): Cell(KINDS[kind], COLOURS[colour], STATES[state])
            for x, column in enumerate(columns)
            for y, (kind, colour, state) in enumerate(column)
            if kind
        }
        carried, cells[HERE] = cells[HERE], Cell("empty", "", "")  # its own cell shows its load
        return cls(cells, carried if carried.kind in THINGS else None, mission)

    def places(self, colour: str, kind: str) -> list[Place]:
        """The nearest first. An empty colour is any."""
        kinds = PORTABLE if kind == "object" else (kind,)
        found = (p for p, c in self.cells.items() if c.kind in kinds and colour in ("", c.colour))
        return sorted(found, key=lambda place: (abs(place[0]) + place[1], place))

    def named(self, colour: str, kind: str, location: str, start: Start) -> list[Place]:
        """Where the things lie that a phrase of the mission may mean, the likeliest first."""
        places = self.places(colour, kind)
        if not location:
            return places
        if start:
            return [place for place in places if _lies(location, place, *start)]
        # The agent may have moved, and would then be facing what lay to one side.
        fitting = [place for place in places if place[0] == 0 or _lies(location, place, 0, 0, 0)]
        return sorted(fitting, key=lambda place: not _lies(location, place, 0, 0, 0)) or places


def _lies(location: str, place: Place, right: int, ahead: int, turns: int) -> bool:
    """Whether a place is in that location, for an agent that has come so far from its start."""
    for _ in range(turns):
        place = place[1], -place[0]
    across, along = LOCATIONS[location]
    return (right + place[0]) * across + (ahead + place[1]) * along > 0


def describe(observation: Mapping[str, Any], info: Info = None) -> str:
    """The mission, the agent's load, the cell in front, and where the things that matter lie.

    Those are the things that the mission names, and any door. Only the nearest of each is told.

    Args:
        observation: MiniGrid's own, with its `image` and `mission`.
        info: In a run, it says where the agent began, from where BabyAI means "on your left".
            Without it, such a location is guessed from where the agent stands.
    """
    return _describe(*_seen(observation, info))


def _seen(observation: Mapping[str, Any], info: Info) -> tuple[View, Start]:
    start = (info or {}).get("from_start")
    return View.of(observation), None if start is None else tuple(start)


@lru_cache(REMEMBERED)
def _describe(view: View, start: Start) -> str:
    wanted = [*NAMED.findall(view.mission), ("", "door", "")]
    found = (view.named(colour, kind, location, start) for colour, kind, location in wanted)
    nearest = dict.fromkeys(places[0] for places in found if places)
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


def rule(observation: Mapping[str, Any], info: Info = None) -> str:
    """A scripted guide, with no memory: the shortest way in sight to the next thing to do.

    It knows goals, keys and doors, and missions to go to, pick up or open one thing. With none of
    these in sight, it walks on and turns at obstacles.

    Args:
        observation: MiniGrid's own, with its `image` and `mission`.
        info: Where the agent began, as for `describe`.
    """
    return _rule(*_seen(observation, info))


@lru_cache(REMEMBERED)
def _rule(view: View, start: Start) -> str:
    for places, act in _aims(view, start):
        if places and (action := _first_move(view, places, act)):
            return action
    return FORWARD if view.cells[IN_FRONT].passable else RIGHT


def _aims(view: View, start: Start) -> Iterator[tuple[list[Place], str]]:
    """Things to face, and what to do then, in the order of preference."""
    mission, load = view.mission, view.carried
    colour, kind, location = (NAMED.findall(mission) or [("", "goal", "")])[-1]
    doors = {place: view.cells[place] for place in view.places("", "door")}
    shut = {place: door for place, door in doors.items() if not door.passable}
    key = load.colour if load and load.kind == "key" else None
    openable = [
        place for place, door in shut.items() if door.state == "closed" or door.colour == key
    ]
    targets = view.named(colour, kind, location, start)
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
    if location and start:  # it is in the first room, and known on sight
        return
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


def features(observation: Mapping[str, Any]) -> dict[str, float]:
    """Measures of a room with a key, a door and a goal. The last two say nothing of the task.

    Args:
        observation: As in `describe`.
    """
    return {
        "carrying_the_key": has_key(observation),
        "door_is_seen_open": sees_open_door(observation),
        "goal_is_in_sight": bool(View.of(observation).places("", "goal")),
        "facing_a_wall": faces_wall(observation),
        "standing_in_a_corner": in_corner(observation),
    }


def progress(observation: Mapping[str, Any]) -> float:
    """From 0 to 3, in such a room: 1 for the key, 2 for an open door, and 3 for the goal in sight.

    Args:
        observation: As in `describe`.
    """
    seen = features(observation)
    return max(
        seen["carrying_the_key"], 2 * seen["door_is_seen_open"], 3 * seen["goal_is_in_sight"]
    )


def has_key(observation: Mapping[str, Any]) -> bool:
    carried = View.of(observation).carried
    return bool(carried and carried.kind == "key")


def sees_open_door(observation: Mapping[str, Any]) -> bool:
    view = View.of(observation)
    return any(view.cells[place].passable for place in view.places("", "door"))


def faces_goal(observation: Mapping[str, Any]) -> bool:
    return View.of(observation).cells[IN_FRONT].kind == "goal"


def faces_wall(observation: Mapping[str, Any]) -> bool:
    return View.of(observation).cells[IN_FRONT].kind == "wall"


def in_corner(observation: Mapping[str, Any]) -> bool:
    cells = View.of(observation).cells
    return faces_wall(observation) and "wall" in (cells[-1, 0].kind, cells[1, 0].kind)


GOALS = {
    "face a wall": faces_wall,
    "open the door": sees_open_door,
    "stand in a corner": in_corner,
    "walk up to the goal": faces_goal,
    "pick up the key": has_key,
}
PLAN = ("pick up the key", "open the door", "walk up to the goal")
FORMULA = "carrying_the_key + door_is_seen_open + goal_is_in_sight"
