"""Words and scripted guides for Craftax-Classic, with its symbolic observations."""

from typing import Any, NamedTuple

import numpy as np

__all__ = ["ACTIONS", "FORMULA", "describe", "features", "progress", "rule"]

MOVES = {"go left": (0, -1), "go right": (0, 1), "go up": (-1, 0), "go down": (1, 0)}
TOOLS = [f"{kind} {tool}" for tool in ("pickaxe", "sword") for kind in ("wood", "stone", "iron")]
ACTIONS = (
    *("wait", *MOVES, "interact", "sleep"),
    *(f"place {thing}" for thing in ("stone", "table", "furnace", "plant")),
    *(f"make {tool}" for tool in TOOLS),
)
# The observation is a map with a channel for each of `THINGS`, and then `AMOUNTS` in tenths.
ROWS, COLUMNS, CENTRE = 7, 9, (3, 4)
BLOCKS = (
    *("nothing", "the edge", "grass", "water", "stone", "tree", "wood", "path", "coal", "iron"),
    *("diamond", "table", "furnace", "sand", "lava", "plant", "ripe plant"),
)
THINGS = (*BLOCKS, "zombie", "cow", "skeleton", "arrow")
GOODS = ("wood", "stone", "coal", "iron", "diamond", "sapling")
NEEDS = {"food": "hungry", "drink": "thirsty", "energy": "tired"}
AMOUNTS = (*GOODS, *TOOLS, "health", *NEEDS)
MAP = ROWS * COLUMNS * len(THINGS)
GROUND = ("grass", "path", "sand")
SOUGHT = ("tree", "water", "cow", "stone", "coal", "table")
LOW, PLENTY = 6, 3


class Scene(NamedTuple):
    ahead: str
    ways: dict[str, str]  # the first move towards the nearest of each thing that can be reached
    beside: set[str]
    has: dict[str, int]
    asleep: bool


def _scene(observation: Any) -> Scene:
    numbers = np.asarray(observation)
    channels = numbers[:MAP].reshape(ROWS, COLUMNS, -1)
    uppermost = len(THINGS) - 1 - channels[..., ::-1].argmax(axis=-1)
    things = {place: THINGS[number] for place, number in np.ndenumerate(uppermost)}
    amounts = (10 * numbers[MAP : MAP + len(AMOUNTS)]).round().astype(int).tolist()
    down, right = list(MOVES.values())[numbers[-6:-2].argmax()]
    ways, todo, seen = dict[str, str](), [(CENTRE, "")], {CENTRE}
    for (row, column), first in todo:  # a breadth-first search
        for move, (rows, columns) in MOVES.items():
            if (place := (row + rows, column + columns)) in things and place not in seen:
                seen.add(place)
                ways.setdefault(things[place], first or move)
                if things[place] in GROUND:
                    todo.append((place, first or move))
    beside = {THINGS[number] for number in uppermost[2:5, 3:6].ravel()}
    ahead = things[CENTRE[0] + down, CENTRE[1] + right]
    return Scene(ahead, ways, beside, dict(zip(AMOUNTS, amounts, strict=True)), numbers[-1] > 0)


def describe(observation: Any) -> str:
    """What is ahead, the way to what is in sight, what the player carries, and what it needs.

    Args:
        observation: The environment's own.
    """
    ahead, ways, beside, has, asleep = _scene(observation)
    if asleep:
        return "You are asleep."
    goods = [f"{has[g] if has[g] < PLENTY else 'much'} {g}" for g in GOODS if has[g]]
    carried = goods + [f"a {tool}" for tool in TOOLS if has[tool]]
    return " ".join(
        [
            *(f"For {thing}, {ways[thing]}." for thing in SOUGHT if thing in ways),
            *(f"You are {feeling}." for need, feeling in NEEDS.items() if has[need] < LOW),
            f"You have {', '.join(carried) or 'nothing'}.",
            *(f"You are by a {thing}." for thing in ("table", "furnace") if thing in beside),
            f"In front of you: {ahead}.",
        ]
    )


def rule(observation: Any) -> str | None:
    """It gathers, builds and crafts up to the stone tools, and sees to its needs.

    Args:
        observation: As in `describe`.
    """
    ahead, ways, beside, has, asleep = _scene(observation)
    if asleep:
        return "wait"
    wanted = {"zombie": True, "skeleton": True, "ripe plant": True}
    wanted |= {"water": has["drink"] < LOW, "cow": has["food"] < LOW, "tree": has["wood"] < PLENTY}
    wanted |= {thing: has[thing] < PLENTY for thing in ("coal", "stone") if has["wood pickaxe"]}
    if wanted.get(ahead):
        return "interact"
    possible = [tool for tool in TOOLS if "iron" not in tool and has[tool.split()[0]]]
    tools = [tool for tool in possible if has["wood"] and not has[tool]]
    if tools and "table" in beside:
        return f"make {tools[0]}"
    if tools and has["wood"] >= PLENTY and ahead in GROUND and "table" not in ways:
        return "place table"
    if has["sapling"] and ahead == "grass":
        return "place plant"
    if has["energy"] < LOW:
        return "sleep"
    wanted = {"table": bool(tools)} | wanted
    return next((ways[t] for t, on in wanted.items() if on and t in SOUGHT and t in ways), None)


def features(observation: Any) -> dict[str, Any]:
    """How much the player has of each good and tool, and its health, food, drink and energy.

    Args:
        observation: As in `describe`.
    """
    return {name.replace(" ", "_"): 10 * observation[MAP + at] for at, name in enumerate(AMOUNTS)}


def progress(observation: Any) -> Any:
    """A point for each of up to three of every good, and three for each kind of tool.

    Args:
        observation: As in `describe`.
    """
    has = 10 * observation[MAP : MAP + len(GOODS) + len(TOOLS)]
    return has[: len(GOODS)].clip(max=PLENTY).sum() + PLENTY * has[len(GOODS) :].clip(max=1).sum()


FORMULA = "min(wood, 3) + min(stone, 3) + 3 * (min(wood_pickaxe, 1) + min(stone_pickaxe, 1))"
