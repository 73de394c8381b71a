"""Every question that a model was asked, marked right or wrong, for the report's search."""

import base64
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jinja2.utils import htmlsafe_json_dumps
from PIL import Image

from guiderail.llm import wording
from guiderail.llm.cases import Case, question_key, read_cases
from guiderail.llm.record import Record
from guiderail.llm.transcript import records_under
from guiderail.report.specs import SummarySpec
from guiderail.report.terms import TWINS

MARKS = ("unusable", "wrong", "unmarked", "right")  # the worst first
BYTES = 7_000_000  # for all the questions of one report
PICTURE_BYTES, THUMBNAIL = 6_000_000, 192  # for all their pictures, and the pixels of each
LEAST_LETTERS = 40
RIVALS = 3  # choices that are shown beside the top one
PIECE = re.compile(r".*?(?:\n|[.?!] |$)")  # a line or a sentence, which questions often share


@dataclass(frozen=True)
class Asked:
    mark: str
    arms: str
    about: str  # its situation in a few words, if the study gave them
    question: str
    answer: str
    wanted: str  # the right answer, where the given one is not
    detail: str
    pictures: tuple[bytes, ...]
    weight: tuple[float, float]  # among those with its mark, the greater comes first


def questions_of(spec: SummarySpec, inputs: Mapping[str, Path]) -> list[Asked]:
    """A model's twin adds only what no other arm has asked, since it gives the answers away."""
    found: dict[tuple[str, str], Asked] = {}
    keys = set[str]()
    for arm in sorted(spec.arms, key=lambda arm: arm.guide in TWINS):
        folders, label = [inputs[stage] for stage in arm.stages], spec.label_of(arm.name)
        cases = defaultdict(list)
        for case in (case for folder in folders for case in read_cases(folder)):
            for key in case.questions:
                cases[key].append(case)
        for record in records_under(folders):
            request, key = record.request, record.request.key
            if arm.guide in TWINS and key in keys:
                continue
            who = f"{label}, before it was moved" if arm.guide in TWINS else label
            words = request.text, request.lead  # earlier releases left pictures out of the key
            own = cases[question_key(*words, request.pictures)] or cases[question_key(*words)]
            asked = _asked(record, own, who)
            if same := found.get((key, asked.mark)):
                asked = replace(same, arms=f"{same.arms}; {who}")
            found[key, asked.mark] = asked
            keys.add(key)
    return sorted(found.values(), key=lambda a: (MARKS.index(a.mark), *(-w for w in a.weight)))


def _asked(record: Record, cases: list[Case], arm: str) -> Asked:
    """A question that several situations rest on is wrong if half of their visits go wrong.

    The mark is for the model's own top choice, whatever calibration or a mask then made of it.
    """
    request, reply = record.request, record.reply
    ranked = sorted(zip(reply.probabilities, request.choices, strict=False), key=lambda r: -r[0])

    def overruled(case: Case) -> bool:
        return bool(ranked) and case.choice in request.choices and case.choice != ranked[0][1]

    def is_wrong(case: Case) -> bool:
        if overruled(case):
            return f" or {ranked[0][1]} or " not in f" or {case.rule} or "
        return case.differs

    judged = [case for case in cases if case.rule]
    missed = [*filter(is_wrong, judged)]
    wrong = 2 * sum(case.visits for case in missed) >= sum(case.visits for case in judged)
    mark = (
        "unusable" if record.fault else "unmarked" if not judged else "wrong" if wrong else "right"
    )
    case = max(missed if mark == "wrong" else cases, key=lambda case: case.visits, default=None)
    stated = wording.stated_choice(reply.text, request) if request.choices and not ranked else None
    answer = reply.text if stated is None else request.choices[stated]
    details = []
    if record.fault:
        details.append(f"It could not be used: {record.fault}.")
    if request.earlier:
        details.append("It was asked again after an unusable answer.")
    if request.images:
        details.append(f"It was shown {len(request.images)} image(s).")
    if ranked:
        answer, *rivals = (f"{choice} ({chance:.0%})" for chance, choice in ranked[: 1 + RIVALS])
        details.append(f"Its next choices were {', '.join(rivals)}.")
        if case and overruled(case):
            answer += f". Once calibrated or kept to what is allowed: {case.choice}"
    sureness = ranked[0][0] if ranked else 0
    return Asked(
        mark=mark,
        arms=arm,
        about=case.situation if case else "",
        question="\n\n".join(
            filter(None, [request.system, request.text, request.lead and f"{request.lead} ..."])
        ),
        answer=answer,
        wanted=case.rule if case and mark == "wrong" else "",
        detail=" ".join(details),
        pictures=tuple(request.pictures),
        weight=(case.visits if case else 0, -sureness if mark == "right" else sureness),
    )


def packed(studies: Sequence[Sequence[Asked]]) -> Iterator[dict[str, Any]]:
    """For each study's page. Long texts lose their middles, if all would not fit in `BYTES`."""
    letters = max(
        (len(a.question) + len(a.answer) for of_study in studies for a in of_study), default=0
    )
    whole = True
    while True:
        data = [
            htmlsafe_json_dumps(_pack(of_study, letters), ensure_ascii=False, separators=(",", ":"))
            for of_study in studies
        ]
        size = sum(len(text.encode(errors="replace")) for text in data)
        if size <= BYTES or letters <= LEAST_LETTERS:
            break
        fits = BYTES // sum(map(len, studies))
        letters, whole = max(LEAST_LETTERS, min(letters * 2 // 3, 4 * fits)), False
    room = PICTURE_BYTES // max(1, sum(any(a.pictures for a in of_study) for of_study in studies))
    for of_study, text in zip(studies, data, strict=True):
        counts = Counter(asked.mark for asked in of_study)
        marks = {mark: counts[mark] for mark in MARKS if counts[mark]}
        pictures = htmlsafe_json_dumps(dict(_thumbnails(of_study, room)))
        yield {
            "data": text,
            "pictures": pictures,
            "total": len(of_study),
            "marks": marks,
            "shortened": not whole,
        }


def _thumbnails(questions: Sequence[Asked], room: int) -> Iterator[tuple[int, list[str]]]:
    """By the question's place. The worst answers get theirs first."""
    for at, asked in enumerate(questions):
        if asked.pictures and room > 0:
            addresses = [*map(_thumbnail, asked.pictures)]
            room -= sum(map(len, addresses))
            yield at, addresses


def _thumbnail(picture: bytes) -> str:
    image, file = Image.open(io.BytesIO(picture)).convert("RGB"), io.BytesIO()
    image.thumbnail((THUMBNAIL, THUMBNAIL))
    image.save(file, "WEBP")
    return f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"


def _pack(questions: Sequence[Asked], letters: int) -> dict[str, Any]:
    """Each text is a list of places in `pieces`."""
    pieces: dict[str, int] = {}

    def place(text: str) -> list[int]:
        if len(text) > letters:
            text = f"{text[: letters // 3]} [...] {text[-2 * letters // 3 :]}"
        return [pieces.setdefault(piece, len(pieces)) for piece in PIECE.findall(text) if piece]

    rows = [
        [
            MARKS.index(a.mark),
            *map(place, (a.arms, a.about, a.question, a.answer, a.wanted, a.detail)),
        ]
        for a in questions
    ]
    return {"marks": MARKS, "pieces": list(pieces), "rows": rows}
