"""The shape of a sentence: a letter for the part that each word or phrase plays in it.

P planes           L a place           Q "planes", with no number    X an unknown word
V a verb: go       T goes              H hit, which may be past      K stop or cancel
W want or need     M should or can     F will                        D don't
I a word that tells: is, went, nice    G an unknown word in -ing     A still, already
S I or we          O it, they          E maybe, could                C if, when
t to               n in, at, near      & and                         , a pause
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from guiderail.studies.wildfire.guidance.orders.phrases import Phrases, Where, Who
from guiderail.studies.wildfire.guidance.orders.words import LEXICON, NOBODY, UNKNOWN, Words

_BY_WORD = {
    "V": "leave abandon flee escape exit quit vacate",
    "H": "hit put set",
    "K": "stop halt cancel abort belay dismissed",
    "W": "want need needs",
    "M": "should must can needed gotta ought",
    "F": "will gonna",
    "I": "am isnt arent wasnt werent hasnt havent hadnt didnt doesnt wouldnt couldnt theres heres "
    "im ive weve youve theyre hes shes gone flown sent took taken lost came got made said "
    "says told wrote seen found caught kept knew know guess believe bet fear doubt reckon suppose "
    "like likes hate hates keeps lives appears feels sounds wants tends almost nearly barely "
    "ago earlier yesterday soon always often usually sometimes twice stuck idle beware mind "
    "forgot seem",
    "A": "still already currently just again",
    "S": "i we ill",
    "O": "it they he she",
    "E": "maybe perhaps possibly probably might may could would",
    "C": "if when whenever once unless after whether",
    "n": "over across along",
    ",": "because cause cuz since before until so though although",
}
BY_WORD = {word: letter for letter, words in _BY_WORD.items() for word in words.split()}
BY_SYMBOL = {"is": "I", "dont": "D", "to": "t", "in": "n", "and": "&", "except": "&", UNKNOWN: "X"}
BY_SYMBOL |= dict.fromkeys((",", "but", "then"), ",")
VERBS = frozenset(("go", "join", "swap", "stay"))
SEVERAL = re.compile(r"\w+s|aircraft|craft|crew|any")
RELATIVE = frozenset(("that", "which", "who"))


class Part(NamedTuple):
    letters: str
    words: tuple[str, ...]
    symbols: str  # each with a space after it
    who: Who | None = None


def parts_of(words: Words, phrases: Phrases) -> Iterator[Part]:
    before, numbered = "", False
    for mention, said, symbols in _phrases(words, phrases):
        if symbols in ("plane ", "who ") and not SEVERAL.fullmatch(said[0]):
            # "plane A" or "someone", which must not be taken for an order to all
            mention, symbols = phrases.listed(NOBODY), f"plane {NOBODY} "
        if isinstance(mention, Who):
            tells = symbols.startswith("is ") and before not in RELATIVE
            describes = numbered and not mention.named  # "1 closest to the fire"
            yield Part("I" * tells + "A" * describes + "P", said, symbols, mention)
        elif isinstance(mention, Where):
            yield Part(_of_place(said, symbols), said, symbols)
        else:
            yield Part(_letter(said[0], mention, before), said, symbols)
        before, numbered = said[-1], isinstance(mention, Who) and bool(mention.named)


def _phrases(
    words: Words, phrases: Phrases
) -> Iterator[tuple[Who | Where | str, tuple[str, ...], str]]:
    """Each mention with its words, and between them the words that the grammar skips."""
    pairs = iter(words.pairs)
    for mention, symbols in phrases.spans(words.symbols):
        said, wanted = list[str](), symbols.count(" ")
        while wanted:
            word, symbol = next(pairs)
            wanted -= bool(symbol)
            if symbol or said:
                said.append(word)
            else:
                yield "", (word,), ""
        yield mention, tuple(said), symbols
    yield from (("", (word,), "") for word, _ in pairs)


def _of_place(said: tuple[str, ...], symbols: str) -> str:
    """A fire with its whereabouts is as likely news as a place to go to."""
    if symbols.startswith("join "):
        return "VL"
    news = said[0].startswith("burn") or (symbols.startswith("fire ") and len(said) > 1)
    return "C" * (BY_WORD.get(said[0]) == "C") + "n" * news + "L"


def _letter(word: str, symbol: str, before: str) -> str:
    opens = before in ("", ",", "lets", "please", "and", "then", "now", "ok", "okay")
    if word == "have":
        return "V" if opens else "I"
    if word in ("its", "thats", "youre"):
        return "O" * opens if word == "its" else "Y"
    if word in BY_WORD:
        return BY_WORD[word]
    if symbol in VERBS:
        stems = word.removesuffix("s"), word.removesuffix("es"), word.replace("ies", "y")
        return "T" if any(stem != word and stem in LEXICON for stem in stems) else "V"
    if symbol == UNKNOWN and re.search("[aeiouy].*ing$", word):
        return "G"
    return "Q" if symbol in ("plane", "who") else BY_SYMBOL.get(symbol, "")
