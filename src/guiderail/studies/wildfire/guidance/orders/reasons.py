"""What a person is told when an order, or a part of it, does nothing."""

from guiderail.studies.wildfire.guidance.orders.grammar import Reading
from guiderail.studies.wildfire.guidance.reports import Scene

UNSURE = "This may not be an order, so nothing has moved."
UNDO = "It names no plane. To take a task back, say for example 'plane 1 cancel'."
PLACES = frozenset(("n", "s", "e", "w", "c", "fire", "village"))
WORDS_SHOWN = 5


def for_reading(reading: Reading, scene: Scene) -> str:
    notes = []
    if reading.missing:
        planes = ", ".join(map(str, scene.planes)) or "none"
        notes.append(f"It names a plane that is not there. The planes in the air are: {planes}.")
    if reading.nowhere:
        notes.append("It names a place that is off the map, or a fire where none is burning.")
    return " ".join(notes) if notes or reading.tasks or reading.released else _why_not(reading)


def _why_not(reading: Reading) -> str:
    symbols, moods = reading.symbols, reading.moods
    if "question" in moods and "order" not in moods:
        return "This reads as a question, and the console only takes orders."
    if "remark" in moods and "order" not in moods:
        return "This reads as a remark, and not as an order."
    if "cancel" in symbols and not symbols & PLACES:
        return UNDO
    if symbols & {"dont", "stay", "cancel"}:
        return "It sends no plane anywhere. Planes keep the tasks that they have."
    if symbols & {"full", "empty"} and symbols & PLACES:
        return "No plane has such a tank at the moment."
    unknown = ", ".join(reading.unknown[:WORDS_SHOWN])
    lacking = "It does not say which planes go where"
    if not symbols & PLACES:
        lacking = "It names no region, fire or village"
    water = " A plane that is sent anywhere with an empty tank refills at the sea by itself."
    refill = "water" in reading.words or any(word.startswith("refil") for word in reading.words)
    return f"{lacking}.{f' Unknown words: {unknown}.' * bool(unknown)}{water * refill}"


def for_answer(*, usable: bool, sent: bool, dropped: int) -> str:
    """Of a model that read the whole order."""
    if not usable:
        return "The model's answer could not be used, though it was asked twice."
    if dropped:
        return "Part of the model's answer could not be used."
    return "" if sent else "The model found no order in it."
