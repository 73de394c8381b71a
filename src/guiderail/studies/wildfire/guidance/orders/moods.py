"""Tells orders from remarks and questions. Only the known shapes of an order are sure to be one."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal

from guiderail.studies.wildfire.guidance.orders.clauses import CORRECTIONS
from guiderail.studies.wildfire.guidance.orders.phrases import Who
from guiderail.studies.wildfire.guidance.orders.shapes import Part

Mood = Literal["order", "release", "doubtful", "remark", "question"]

_OPENING = r"(?:(?:ok|okay|hey|yo|um|uh|oh|well|and|now|please|wait|actually|right) )*"
_AUXILIARY = (
    "is are was were am does did has had should shall isnt arent wasnt werent doesnt didnt "
    "shouldnt wouldnt couldnt hasnt can cant could would will wont may might"
)
ASKS = re.compile(
    rf"{_OPENING}(?:how|what|where|why|who|which|whats|wheres|whos|hows|"
    rf"{_AUXILIARY.replace(' ', '|')}|want me|do (?:you|we|they|i|the|all|any|both|planes))\b"
)
REQUESTS = re.compile(
    rf"{_OPENING}(?:(?:can|could|would|will) (?:you|u)|(?:can|could) (?:we|i)(?= get| have)"
    r"|could(?! (?:we|i|it|they)\b)|(?:can|would|will)(?=.* (?:please|kindly)\b))\b"
)
SUGGESTS = re.compile(rf"{_OPENING}(?:how about|what about|why not|why dont|can|shall)\b")
TAG = re.compile(r"\b(?:ok|okay|please|pls|alright|yeah|copy|got it|understood|w\w+ you) \?$")
REPORTS = re.compile(r"\b(?:said|says|told|wrote|typed|example|suppose|imagine|wonder)\b")
LABEL = re.compile(r"(?:\w+ )*(?:status|update|report|fyi|note|warning|news|positions?|score)$")
# In the present or the future these still give a plane its job: "2 takes the north".
ASSIGNS = re.compile(
    r"\b(?:go|head|take|cover|guard|protect|defend|handle|patrol|attack|move|get|stay|sit)e?s?\b"
)
# With no plane named, only these verbs send them all.
RALLIES = re.compile(
    r"\b(?:go|goto|head|fly|move|send|proceed|protect|defend|guard|cover|save|attack|hit|fight|"
    r"douse|extinguish|tackle|engage|converge|regroup|gather|assemble|rally|return|\w+ to)\b"
)

_SUBJECT = r"P(?:A?P|&|[nt]+L)*"
SHAPES: list[tuple[str, Mood]] = [
    (r"LI.*WP", "order"),  # north is where I want 1
    (r"[^VHTWMK]*I.*[VHM]", "doubtful"),  # I think 1 should go north
    (r"[^VHTWMK]*I", "remark"),
    (r".*E|(?!.*L[^I]*[SOLP][^I]*I).*I", "doubtful"),  # 1 should have gone north
    (r"[^PVHWSt]*L[^P]*[VHTWMF][^P]*$", "remark"),  # the fire will hit the village
    (r".*D|[P&A]*K", "order"),
    (r"A?[VH]|t+L.*V|n?LWP|[PXn]*&V", "order"),
    (rf"X?{_SUBJECT}A?(?:[Xt]?V|M[MVHGtnL]|M$|Wt)|QM?V[^X]*$", "order"),
    (r"S?W(?:[PQnL]|t[^X]*$|$)|S[MF]?V.*P|M[VtnL]|X[VM]P", "order"),
    (rf"{_SUBJECT}(?:H|T|FV)t*L[^XGA]*$", "order"),  # for some verbs: see `_sure_of_verb`
    # With no verb:
    (r"(?:[P&]|n?t+n?[LP]|L)*$|X?t?P[P&]*$", "order"),
    (r"X?[P&]*X?n*t+n?L[XL]*$", "order"),  # 1 hustle to the east flank
]
_SHAPES = [(re.compile(shape), mood) for shape, mood in SHAPES]
# An unknown word that can only be a verb: "1 skedaddle north", "stick plane 1 in the north"
AS_A_VERB = re.compile(r"(?:plane )*(?:\d+ )?unknown (?:[nsew] )+$|unknown plane \d+ in ")
PLEASE = re.compile(r"\b(?:please|pls|plz|asap)\b")
# What follows a plane's name and a pause is an order unless it tells, so more shapes are sure.
TO_A_PLANE = re.compile("n?LW[VX]*$|(?!X+Vn)[XOSAMtn]*[VHWt][XOVAtn]*L[XLAtn]*$")
BEFORE_AN_OBJECT = re.compile(  # 2, keep the village safe
    r"\w+ (?:on the|up to|down to) |\w+(?<![sy]) (?:(?:for )?(?:the|that|those)|it|your\w*) "
)
VERB = re.compile("[VHTWMFIK]")


@dataclass
class Segment:
    """The words between two pauses."""

    parts: list[Part] = field(default_factory=list)
    mood: Mood = "order"
    released: list[Who] = field(default_factory=list)

    @property
    def shape(self) -> str:
        letters = "".join(part.letters for part in self.parts)
        return letters.replace("YP", "P").replace("Y", "I").strip(",&")

    @property
    def text(self) -> str:
        return " ".join(word for part in self.parts for word in part.words if word != ",")

    @property
    def symbols(self) -> str:
        return "".join(part.symbols for part in self.parts)

    @property
    def whos(self) -> list[Who]:
        return [part.who for part in self.parts if part.who]

    @property
    def addresses(self) -> bool:
        """It only names planes."""
        return bool(re.fullmatch("[CX]?P[P&]*", self.shape))

    def read(self, *, trusting: bool) -> str:
        """Its symbols. What is no order is marked as told, and a later order may refer to it."""
        if self.mood == "order" or (trusting and self.mood == "doubtful"):
            return self.symbols
        pause = ", " * self.symbols.startswith((", ", "and ", "but ", "then "))
        if self.mood == "release":
            return f"{pause}{''.join(part.symbols for part in self.parts if part.who)}stay , "
        if not re.search("[PL]", self.shape):
            return pause + "".join(f"{s} " for s in self.symbols.split() if s in CORRECTIONS)
        told = re.sub(r"\b(?:go|join|swap|stay|dont) ", "", self.symbols.removeprefix(pause))
        return f"{pause}is {told}is , "


def segments(parts: Iterable[Part]) -> list[Segment]:
    """A sentence, cut at its pauses, with the mood of each piece."""
    found = list(_cut(parts))
    requested = [_drop_request(segment) for segment in found]
    named = any("P" in segment.shape for segment in found)
    polite = named and any(PLEASE.search(segment.text) for segment in found)
    before = Segment()
    for segment in found:
        segment.mood = _mood(segment, before, named=named)
        if polite and segment.mood == "doubtful" and not VERB.search(segment.shape):
            segment.mood = "order"
        before = segment if segment.shape else before
    _find_releases(found)
    _spread_doubt(found, requested=any(requested) and named)
    return found


def _cut(parts: Iterable[Part]) -> Iterator[Segment]:
    segment = Segment()
    for part in parts:
        shape = segment.shape
        commands = re.search("PM?V.*L|VP.*L|PtL", shape)
        adds = part.letters == "&" and (commands or VERB.search(shape) or "not " in segment.symbols)
        aside = part.letters == "I" and commands and part.words[0] not in ("is", "was")
        if part.letters == "," or adds or aside:
            yield segment
            segment = Segment()
        segment.parts.append(part)
    yield segment


def _drop_request(segment: Segment) -> bool:
    """ "Could you" only makes an order polite."""
    if not (request := REQUESTS.match(segment.text)):
        return False
    opening = request[0].split()
    for at, part in enumerate(segment.parts):
        if part.words[0] in opening[:1] and part.letters != "P":
            segment.parts[at] = part._replace(letters="", words=("kindly",))
            del opening[0]
        elif part.words[0] == "have":
            segment.parts[at] = part._replace(letters="V")
    return True


def _mood(segment: Segment, before: Segment, *, named: bool) -> Mood:
    shape = segment.shape.replace("C", "")
    joined = segment.symbols.startswith("and ")
    told = before.mood not in ("order", "release")
    if told and (joined or shape.startswith("H")) and shape[:1] != "P":
        return before.mood  # 1 flew north and hit the fire
    if joined and before.mood == "order" and before.shape == "V":
        shape = re.sub("^X", "V", shape)  # go and shield the village
    if before.addresses and TO_A_PLANE.match(shape):
        return "order" if _sure_of_verb(segment, named=named) else "doubtful"
    if before.addresses and shape == "IGtL":
        return "doubtful"  # 1, you're going to the north
    if not VERB.search(shape) and "L" in shape:
        if (told and {*"PL"} <= {*before.shape}) or LABEL.match(before.text):
            return "doubtful"  # 1 is north, 2 south
        if before.mood == "order" and re.search("[VHTWM].*L", before.shape) and "G" not in shape:
            return "order" if "P" in shape or "X" not in shape else "remark"  # and 2 in the south
        symbols = segment.symbols.removeprefix(", ")
        if AS_A_VERB.match(symbols) or BEFORE_AN_OBJECT.match(segment.text):
            shape = shape.replace("X", "V", 1) if "P" in shape or before.addresses else shape
    mood: Mood = next((mood for known, mood in _SHAPES if known.match(shape)), "doubtful")
    return "doubtful" if mood == "order" and not _sure_of_verb(segment, named=named) else mood


def _sure_of_verb(segment: Segment, *, named: bool) -> bool:
    shape, text = segment.shape, segment.text
    if re.match(rf"{_SUBJECT}[TF]", shape):
        return bool(ASSIGNS.search(text))
    unknown = next((part.words[0] for part in segment.parts if part.letters == "X"), "")
    if re.match("P+X", shape) and not VERB.search(shape) and unknown.endswith("s"):
        return False  # 2 minutes to the village
    if re.match("[PQ]V", shape) and re.search(
        r"^(?:our|the|these) planes |(?:well|already)$", text
    ):
        return False  # our planes cover the north well
    if re.search(r"\bhit\b", text) and ("village" in segment.symbols or text.startswith("your ")):
        return False  # your drop hit the fire
    return named or not re.match("A?[VH].*L", shape) or bool(RALLIES.search(text))


def _find_releases(found: list[Segment]) -> None:
    """ "Plane 1, cancel" takes a task back, where "1 north, cancel that" only corrects itself."""
    for at, segment in enumerate(found):
        if re.fullmatch("[P&A]*K[^IE]*", segment.shape) and not re.search("V.*L", segment.shape):
            beside = [*found[:at][-1:], *found[at + 1 :][: len(found) == at + 2]]
            called = [who for other in beside if other.addresses for who in other.whos]
            segment.released = segment.whos or called
            segment.mood = "release" if segment.released else "order"


def _spread_doubt(found: list[Segment], *, requested: bool) -> None:
    """A question mark, a condition or a quotation bears on more than its own piece."""
    text = " ".join(segment.text for segment in found)
    marked = text.endswith("?") and not requested and not TAG.search(text)
    conditional = any("C" in s.shape and re.search("[VHTWMFILXG]", s.shape) for s in found)
    asked, quoted = False, bool(REPORTS.search(text))
    for segment in found:
        asks = bool(ASKS.match(segment.text)) and not TAG.search(segment.text)
        asked |= asks
        if asked and marked and not SUGGESTS.match(segment.text):
            segment.mood = "question"
        elif segment.mood != "remark" and (asks or marked or conditional or quoted):
            segment.mood = "doubtful"
