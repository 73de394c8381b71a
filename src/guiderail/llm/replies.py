"""Which part of a reply is its answer: the last, and never the reasoning or a draft before it."""

import re
from collections.abc import Callable, Sequence

from guiderail.llm.question import T

DECORATION = " \t\r\n.,:;!*_`'\"()[]{}"
# The marks that open a model's reasoning, and those that close it.
REASONING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",
    "\u25c1think\u25b7": "\u25c1/think\u25b7",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|channel|>analysis<|message|>": "<|channel|>final<|message|>",
}
CLOSING = re.compile("|".join(map(re.escape, REASONING.values())))
# The ways to set an answer apart. Each has one group, which is the answer.
ENCLOSED = re.compile(
    r"```(?:\w*\r?\n)?(.*?)```|<answer>(.*?)</answer>"
    r"|\\boxed\{(?:\\(?:text|math)\w*\{)?([^{}]*)\}",
    re.DOTALL,
)
HEADING = re.compile(
    r"(?:^|(?<=[.!?] ))[#* ]{0,9}(?:final(?: answer| formula| version)?|answer|correction)\**:\**",
    re.IGNORECASE | re.MULTILINE,
)
ANNOUNCED = re.compile(
    r"\b(?:answer|choice|final)[*\"]*(?: is:?|:)[\s*]*+(?:option )?(?=(.{1,200}))", re.IGNORECASE
)
OBJECT_START = re.compile(r"\{\s*+(?:[\"']|\w++\s*+:)")
STRING_OR_BRACE = re.compile(r'"(?:[^"\\\n]|\\.)*+"|[{}]')


def has_reasoning(text: str) -> bool:
    """A chat template may hold the opening mark, so the reply has only the closing one."""
    return bool(CLOSING.search(text)) or text.lstrip().startswith(tuple(REASONING))


def after_reasoning(text: str) -> str:
    """Empty if the reasoning never ends."""
    rest = CLOSING.split(text)[-1].strip()
    return "" if rest.startswith(tuple(REASONING)) else rest


def final_answer(text: str) -> str:
    """What a reply ends up giving: its last code block or box, or what follows its last `Answer:`.

    Args:
        text: The reply. If it sets nothing apart, all of it is the answer.
    """
    parts = [part for part in HEADING.split(after_reasoning(text)) if part.strip()] or [""]
    enclosed = ["".join(groups) for groups in ENCLOSED.findall(parts[-1])]
    return (enclosed or parts)[-1].strip().strip("`").strip()


def final_object(text: str, schema: type[T]) -> T | None:
    """A reply's last JSON object, or None if it has none. Pydantic's error says if it is unfit.

    Args:
        text: The reply.
        schema: A pydantic class.
    """
    text = after_reasoning(text)
    if not (everything := re.match(r"[^{]*+(\{.*\})", text, re.DOTALL)):
        return None
    try:
        return schema.model_validate_json(_last_object(text) or everything[1])
    except ValueError:
        # The model was asked for one object alone, so it is first told if it wrote more.
        schema.model_validate_json(everything[1])
        raise


def _last_object(text: str) -> str:
    """By its braces, so that a faulty correction does not leave its draft standing."""
    last, end = "", 0
    while opening := OBJECT_START.search(text, end):
        depth, end = 0, len(text)
        for mark in STRING_OR_BRACE.finditer(text, opening.start()):
            depth += {"{": 1, "}": -1}.get(mark[0], 0)
            if not depth:
                end = mark.end()
                break
        last = text[opening.start() : end]
    return last


def final_option(text: str, options: Sequence[str]) -> int | None:
    """Which of some words a reply settles on, or None if that is unclear.

    Args:
        text: The reply.
        options: The words, in lower case.
    """

    def named(part: str) -> int | None:
        word = part.strip(DECORATION).lower()
        return options.index(word) if word in options else None

    return conclusion(text, named, [[option] for option in options])


def conclusion(
    text: str, named: Callable[[str], int | None], spellings: Sequence[Sequence[str]]
) -> int | None:
    """The last choice that is announced, set apart or alone on a line, if no other comes after.

    `named` says which choice a text is, and `spellings` how each may be mentioned.
    """
    text = after_reasoning(text)
    if (whole := named(text)) is not None:
        return whole

    def naming(parts: list[tuple[int, str]]) -> list[tuple[int, int]]:
        return [(end, at) for end, part in parts if (at := named(part)) is not None]

    marked = [(found.end(), "".join(found.groups(""))) for found in ENCLOSED.finditer(text)]
    for found in ANNOUNCED.finditer(text):
        for part in (found[1], re.split(r"[.,;!] | because ", found[1])[0]):
            marked.append((found.start(1) + len(part), part))
    lines = naming([(line.end(), line[0]) for line in re.finditer(".+", text)])
    listed = len({at for _, at in lines}) > 1  # the options are repeated, and none is chosen so
    if not (candidates := naming(marked) + ([] if listed else lines)):
        return None
    end, chosen = max(candidates)
    others = [word for at, words in enumerate(spellings) if at != chosen for word in words]
    return None if any(_mentions(text[end:], word) for word in others) else chosen


def _mentions(text: str, word: str) -> bool:
    """A label keeps its case, since "a" is also an article."""
    case = re.IGNORECASE if len(word) > 1 else re.NOFLAG
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text, case))
