"""The strict form of tasks, in which a model answers: `agent <id> go to <row> <column>`."""

import re
from collections.abc import Collection, Mapping

from guiderail.envs.wildfire.island import REGIONS
from guiderail.llm.replies import final_answer

UNITY_NAME = re.compile(r"agent\W*team\W*0_", re.IGNORECASE)
LIST_MARK = re.compile(r"^\s*\d{1,2}[.)]\s")
LINE = re.compile(rf"agent ?([0-9]{{1,9}}) go to (?:the )?({'|'.join(REGIONS)})")
NOTHING = "none"


def read_tasks(answer: str, planes: Collection[int]) -> tuple[dict[int, int], int]:
    """As `read_lines`, past a draft. Blocks that are about different planes all count."""
    last = final_answer(answer)
    draft, _ = read_lines(answer[: answer.rfind(last)], planes)
    tasks, dropped = read_lines(last, planes)
    corrects = draft.keys() & tasks.keys() or (draft and last.lower().rstrip(".") == NOTHING)
    return (tasks, dropped) if corrects else read_lines(answer, planes)


def read_lines(text: str, planes: Collection[int]) -> tuple[dict[int, int], int]:
    """A region for each plane, from its last line, and how many lines were dropped."""
    tasks, dropped = {}, 0
    for line in text.splitlines():
        words = " ".join(re.findall(r"[^\W_]+", UNITY_NAME.sub("agent ", LIST_MARK.sub("", line))))
        found = LINE.fullmatch(words := words.lower().replace("centre", "center"))
        if found and int(found[1]) in planes:
            tasks[int(found[1])] = REGIONS.index(found[2])
        elif words not in ("", NOTHING):
            dropped += 1
    return tasks, dropped


def fault_in(planes: Collection[int], answer: str) -> str | None:
    """What a model is told before it is asked again."""
    tasks, dropped = read_tasks(answer, planes)
    if dropped and not tasks:
        return f"it was not '{NOTHING}', and sent no listed agent as 'agent ID go to ROW COLUMN'"
    return None


def in_words(tasks: Mapping[int, int], released: Collection[int] = ()) -> str:
    """For a person to read."""
    sent = (f"Plane {plane}, go to the {region_name(at)}." for plane, at in sorted(tasks.items()))
    return " ".join([*sent, *(f"Plane {plane}, cancel." for plane in released)])


def region_name(region: int) -> str:
    return REGIONS[region].replace("center center", "center")
