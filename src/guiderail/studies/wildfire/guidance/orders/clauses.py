"""Cuts a sentence into clauses. Each has its planes and one place, in either order."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from guiderail.studies.wildfire.guidance.orders.phrases import Phrases, Where, Who

CORRECTIONS = frozenset(("oops", "cancel"))
NO_COMMAND = frozenset(("is", "dont", "stay"))
PAUSES = frozenset((",", "and"))
ANEW = "anew"  # a pause follows a cancel, as in "scratch that, 1 go west"


@dataclass
class Clause:
    who: list[Who] = field(default_factory=list)
    but: list[Who] = field(default_factory=list)
    where: Where | None = None
    marks: set[str] = field(default_factory=set)  # its other symbols

    @property
    def commands(self) -> bool:
        return bool(self.marks & {"go", "join"})

    @property
    def releases(self) -> bool:
        sends = ANEW in self.marks and (self.where or self.commands)
        return bool(self.who and "cancel" in self.marks and not (sends or "dont" in self.marks))

    @property
    def whole(self) -> bool:
        return bool(self.who and (self.where or "there" in self.marks))


def clauses(phrases: Phrases, symbols: str) -> Iterator[Clause]:
    clause, between = Clause(), set[str]()  # the symbols since the last plane or place
    for mention in phrases.mentions(symbols):
        if isinstance(mention, str):
            between |= {mention, ANEW} if mention in PAUSES and "cancel" in between else {mention}
            if mention == "go" and between & PAUSES:
                between.discard("not")  # "leave it, and go north"
            # A remark or a denial ends at a pause, and says nothing of a command after it.
            ends = clause.releases and ANEW not in clause.marks
            if mention in (",", "but") and (ends or (clause.marks | between) & NO_COMMAND):
                clause.marks |= between
                yield clause
                clause, between = Clause(), set()
            elif mention == "there" and not clause.where:
                clause.marks |= between
                between = set()
        elif between & {"not", "except"}:  # "2, not 0", "from the top", "instead of the village"
            clause.but += [mention] if isinstance(mention, Who) else []
            between -= {"not", "except", ","}
        else:
            if isinstance(mention, Who) and mention.named and _awaits_place(clause, between):
                mention = phrases.place(str(mention.named[0]))
            if _ends(clause, mention, between):
                clause.marks |= between & {"instead", "also"} if between & PAUSES else set()
                yield clause
                clause = Clause()
            clause.marks |= between
            between = set()
            if isinstance(mention, Who):
                clause.who.append(mention)
            elif mention.landmark or not (clause.where and clause.where.landmark):
                clause.where = mention
    if clause.whole and between & CORRECTIONS and "is" not in between:
        yield clause
        clause = Clause()
    clause.marks |= between - NO_COMMAND if clause.whole and between & PAUSES else between
    yield clause


def _awaits_place(clause: Clause, between: set[str]) -> bool:
    """As in "1, go to 3"."""
    return "to" in between and bool(clause.who) and not clause.whole


def _ends(clause: Clause, mention: Who | Where, between: set[str]) -> bool:
    if between & CORRECTIONS:
        return bool(clause.who or clause.where)
    if isinstance(mention, Who):
        return clause.whole or bool(clause.who and (between | clause.marks) & {"stay", "is"})
    breaks = between & {*PAUSES, "then", "but", "is", "dont"}
    return bool(clause.where and breaks and (clause.who or between != {","}))
