"""Words and scripted guides for Gymnasium's Taxi, which fetches a passenger and delivers them."""

from functools import cache

__all__ = ["ACTIONS", "FORMULA", "describe", "features", "progress", "rule"]

Place = tuple[int, int]  # a row and a column

MOVES = {"go south": (1, 0), "go north": (-1, 0), "go east": (0, 1), "go west": (0, -1)}
ACTIONS = (*MOVES, "pick up", "drop off")
SIDE, STANDS = 5, ((0, 0), (0, 4), (4, 0), (4, 3))
WALLS = ((0, 1), (1, 1), (3, 0), (4, 0), (3, 2), (4, 2))  # each on the east side of that place
FURTHEST = 8  # moves between two places


def _read(observation: int) -> tuple[Place, Place, bool]:
    """The taxi, where it should go next, and whether the passenger is aboard."""
    rest, destination = divmod(int(observation), len(STANDS))
    taxi, passenger = divmod(rest, len(STANDS) + 1)
    aboard = passenger == len(STANDS)
    return divmod(taxi, SIDE), STANDS[destination if aboard else passenger], aboard


def _exits(place: Place) -> dict[str, Place]:
    near = {move: (place[0] + down, place[1] + east) for move, (down, east) in MOVES.items()}
    return {
        move: other
        for move, other in near.items()
        if min(other) >= 0 and max(other) < SIDE
        if other[1] == place[1] or min(place, other) not in WALLS
    }


@cache
def _distances(goal: Place) -> dict[Place, int]:
    found, todo = {goal: 0}, [goal]
    for place in todo:
        for other in set(_exits(place).values()) - found.keys():
            found[other] = found[place] + 1
            todo.append(other)
    return found


def describe(observation: int) -> str:
    """Whether the passenger is aboard, where to go from here, and which ways are open.

    Args:
        observation: The environment's own.
    """
    taxi, goal, aboard = _read(observation)
    gaps = {"south": goal[0] - taxi[0], "east": goal[1] - taxi[1]}
    gaps |= {"north": -gaps["south"], "west": -gaps["east"]}
    way = " and ".join(f"{gap} {side}" for side, gap in gaps.items() if gap > 0) or "here"
    roads = ", ".join(move.removeprefix("go ") for move in _exits(taxi))
    subject = "is aboard, and the destination is" if aboard else "is waiting"
    return f"Roads lead {roads}. The passenger {subject} {way}."


def rule(observation: int) -> list[str]:
    """Every action that begins a shortest trip.

    Args:
        observation: As in `describe`.
    """
    taxi, goal, aboard = _read(observation)
    far = _distances(goal)
    moves = [move for move, other in _exits(taxi).items() if far[other] < far[taxi]]
    return moves or ["drop off" if aboard else "pick up"]


def features(observation: int) -> dict[str, int]:
    """Whether the passenger is aboard, the moves to the next stop, and the taxi's place.

    Args:
        observation: As in `describe`.
    """
    taxi, goal, aboard = _read(observation)
    found = {"passenger_aboard": aboard, "distance_to_next_stop": _distances(goal)[taxi]}
    return found | {"row": taxi[0], "column": taxi[1]}


def progress(observation: int) -> int:
    """It rises with each action of a shortest trip.

    Args:
        observation: As in `describe`.
    """
    taxi, goal, aboard = _read(observation)
    return (FURTHEST + 1) * aboard - _distances(goal)[taxi]


FORMULA = "9 * passenger_aboard - distance_to_next_stop"
