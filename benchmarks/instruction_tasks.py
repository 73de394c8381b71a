"""Small tasks in words, for benchmarks/instructions.py. Each task's rule labels its situations.

A language model wrote the words and the rules. Prompts and calibration are tuned on `TUNING` alone.
"""

from collections.abc import Iterator
from itertools import product

Cases = Iterator[tuple[str, str]]  # a description, and the rule's action
SIDES = ("left", "down", "right", "up")


def lake() -> Cases:
    """Walk to the goal. Never step into a hole or a wall."""
    blocked = ("a hole", "a wall", "a hole", "a hole", "a wall")
    for (at, way), kind, turn in product(enumerate(SIDES), ("the goal", "safe ice"), (0, 1)):
        cells = [
            kind if side == way else blocked[(i + at + turn) % 5] for i, side in enumerate(SIDES)
        ]
        yield " ".join(f"{s.title()} is {cell}." for s, cell in zip(SIDES, cells, strict=True)), way


def mountain_car() -> Cases:
    """Build up speed to climb the hill: always push the way that the car is already moving."""
    places = ("on the left slope", "at the bottom of the valley", "on the right slope")
    for place, way, pace in product(places, ("left", "right"), ("slowly", "fast")):
        yield f"The car is {place}, and is moving {way} {pace}.", f"push {way}"


def door_key() -> Cases:
    """Fetch the key, open the door with it, and walk to the goal."""
    turns = {"to your left": "turn left", "to your right": "turn right"}
    ways = turns | {"a few steps straight ahead": "move forward"}
    stages = (
        ("You carry nothing.", "key", "pick up"),
        ("You carry the key. The door is locked.", "door", "open"),
        ("You carry the key. The door is open.", "goal", "move forward"),
    )
    for state, thing, act in stages:
        for where, action in (ways | {"right in front of you": act}).items():
            yield f"{state} The {thing} is {where}.", action


def thermostat() -> Cases:
    """Keep the room between 19 and 23 degrees, and use no power while it is in that range."""
    for degrees, time in product((8, 14, 17, 20, 21, 22, 26, 33), ("morning", "evening")):
        action = "heat" if degrees < 19 else "cool" if degrees > 23 else "do nothing"
        yield f"It is {time}. The room is at {degrees} degrees.", action


def junction() -> Cases:
    """Drive on while the light is green. Brake for a red light, or for anyone on the road."""
    roads = (
        "The road is empty",
        "A child is crossing the road",
        "A cyclist has fallen in the road",
    )
    for light, road, weather in product(("green", "red"), roads, ("sunny", "raining")):
        clear = light == "green" and road == roads[0]
        yield f"It is {weather}. The light is {light}. {road}.", "drive on" if clear else "brake"


def pong() -> Cases:
    """Keep your paddle level with the ball."""
    ways = {"above": "move up", "far above": "move up", "level with": "stay still"}
    ways |= {"below": "move down", "far below": "move down"}
    for (where, action), going in product(ways.items(), ("towards you", "away", "across slowly")):
        yield f"The ball is {where} your paddle, and is flying {going}.", action


def kitchen() -> Cases:
    """Make soup. Take an onion, chop it, put it in the pot, wait until it is cooked, and serve."""
    steps = {
        "Your hands are empty, and so is the pot.": "take an onion",
        "You hold a whole onion. The pot is empty.": "chop",
        "You hold a chopped onion. The pot is empty.": "put it in the pot",
        "Your hands are empty. The soup is still cooking.": "wait",
        "Your hands are empty. The soup is ready.": "serve",
    }
    for (state, action), orders in product(steps.items(), ("One order is", "Three orders are")):
        yield f"{orders} open. {state}", action


def corridor() -> Cases:
    """Walk east, to the exit at the end of the corridor."""
    for cell, light in product((1, 3, 4, 6, 8), ("lit", "dark")):
        yield f"You are in cell {cell} of 9. The corridor is {light} here.", "go east"


def sorter() -> Cases:
    """Red parts go in bin A, blue parts in bin B, and green parts in bin C. Scrap broken parts."""
    bins = {"red": "use bin A", "blue": "use bin B", "green": "use bin C"}
    for (colour, action), part in product(bins.items(), ("small", "large", "heavy", "broken")):
        yield f"A {part} {colour} part is on the belt.", "scrap it" if part == "broken" else action


def cliff() -> Cases:
    """From the start, go up. Then go right along the top of the cliff. At the far end, go down."""
    for steps in (0, 20):
        told = f"You have taken {steps} steps."
        yield f"{told} You are at the start, and the cliff is to your right.", "up"
        for column in (2, 5, 9):
            yield f"{told} You are on top of the cliff, in column {column} of 12.", "right"
        yield f"{told} You are at the far end, and the goal is just below you.", "down"


def taxi() -> Cases:
    """Drive to the passenger and pick them up. Then drive to the destination and drop them off."""
    ways = {f"to the {way}": f"drive {way}" for way in ("north", "south", "east", "west")}
    stages = (
        ("The taxi is empty. The passenger is", "pick up"),
        ("The passenger is in the taxi. The destination is", "drop off"),
    )
    for (state, act), fuel in product(stages, ("full", "half full")):
        for where, action in (ways | {"right here": act}).items():
            yield f"The tank is {fuel}. {state} {where}.", action


def cart_pole() -> Cases:
    """Balance the pole. Push the cart towards the side that the pole is falling to."""
    places = ("in the middle of the track", "near an end of the track")
    for place, side, pace in product(places, ("left", "right"), ("slowly", "steadily", "quickly")):
        yield f"The cart is {place}. The pole is falling {pace} to the {side}.", f"push {side}"


def blackjack() -> Cases:
    """Hit while your cards add up to less than 17. Otherwise stand."""
    for total, dealer in product((6, 11, 13, 15, 18, 19, 20, 21), ("a 4", "a king")):
        told = f"Your cards add up to {total}. The dealer shows {dealer}."
        yield told, "hit" if total < 17 else "stand"


def lander() -> Cases:
    """Land softly. Fire the main engine if you fall too fast. If you drift, steer the other way."""
    states = {
        "falling too fast, straight down": "fire the main engine",
        "sinking gently, and drifting left": "steer right",
        "sinking gently, and drifting right": "steer left",
        "sinking gently, straight down": "do nothing",
    }
    for (state, action), height in product(states.items(), ("high up", "halfway down", "low")):
        yield f"The lander is {height}. It is {state}.", action


def vacuum() -> Cases:
    """Clean dirty floor, and move on from clean floor. If the battery is low, recharge first."""
    rooms = ("hall", "kitchen", "bedroom")
    for room, floor, battery in product(rooms, ("dirty", "clean"), ("full", "low")):
        action = "recharge" if battery == "low" else "vacuum" if floor == "dirty" else "move on"
        yield f"You are in the {room}. The floor is {floor}. The battery is {battery}.", action


def survival() -> Cases:
    """Stay alive. See to your needs, and fight monsters. When all is well, gather wood."""
    states = {
        "You are very thirsty, and stand by a lake.": "drink",
        "You are starving, and have some berries.": "eat",
        "You are exhausted, and safe in your hut.": "sleep",
        "A zombie is next to you, and you hold a sword.": "attack",
        "You feel fine, and stand by a tree.": "gather wood",
    }
    for (state, action), day in product(states.items(), (1, 4, 12)):
        yield f"It is day {day}. {state}", action


def trader() -> Cases:
    """Buy when the price is below its average, and sell when it is above. Otherwise hold."""
    prices = {"far below": "buy", "a little below": "buy", "exactly at": "hold"}
    prices |= {"a little above": "sell", "far above": "sell"}
    for (price, action), shares in product(prices.items(), (5, 40, 300)):
        yield f"You own {shares} shares. The price is {price} its average.", action


def snake() -> Cases:
    """Steer the snake to the food."""
    ways = {"above": "up", "below": "down", "to the left of": "left", "to the right of": "right"}
    for (where, action), (cells, length) in product(ways.items(), ((2, 3), (4, 9), (7, 5))):
        yield f"The snake is {length} long. The food is {cells} cells {where} its head.", action


# Each task's actions. Its instruction is its docstring.
TUNING = {
    lake: SIDES,
    mountain_car: ("push left", "coast", "push right"),
    door_key: ("turn left", "turn right", "move forward", "pick up", "drop", "open"),
    thermostat: ("heat", "cool", "do nothing"),
    junction: ("drive on", "brake", "reverse"),
    pong: ("move up", "move down", "stay still"),
    kitchen: ("wait", "chop", "serve", "take an onion", "put it in the pot"),
    corridor: ("go west", "go east", "wait"),
    sorter: ("use bin A", "use bin B", "use bin C", "scrap it"),
}
REPORTING = {
    cliff: ("up", "right", "down", "left"),
    taxi: ("drive south", "drive north", "drive east", "drive west", "pick up", "drop off"),
    cart_pole: ("push left", "push right"),
    blackjack: ("stand", "hit"),
    lander: ("do nothing", "steer left", "fire the main engine", "steer right"),
    vacuum: ("vacuum", "move on", "recharge"),
    survival: ("gather wood", "eat", "drink", "sleep", "attack"),
    trader: ("buy", "sell", "hold"),
    snake: ("up", "down", "left", "right"),
}
