"""The questions that the study puts to a model, from the files in prompts/wildfire/."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from guiderail.envs.wildfire.island import REGIONS, region_at
from guiderail.io.files import digest
from guiderail.llm.cases import question_key
from guiderail.llm.config import Form
from guiderail.llm.prompt import read_prompt
from guiderail.studies.wildfire.guidance.reports import Plane, Report, Scene
from guiderail.studies.wildfire.settings import Control
from guiderail.study import Question

STRATEGY_TOKENS, TOKENS_A_PLANE = 136, 20
MEANINGS = ("fire", "village", "other")

# The prompts that each controller reads, in each form.
NEEDED: dict[tuple[str, Form], tuple[str, ...]] = {
    ("language", "choices"): ("strategy_choice",),
    ("language", "text"): ("strategy", "mediator"),
    ("rule_llm", "choices"): ("rule_choice",),
    ("rule_llm", "text"): ("rule",),
    ("human", "choices"): ("word",),
    ("human", "text"): ("mediator",),
}


def key_of(question: Question) -> int:
    return int(question_key(question.text, question.lead), 16)


@dataclass(frozen=True)
class Prompts:
    files: Mapping[str, Path]

    @classmethod
    def of(cls, control: Control, copies: Mapping[Path, Path]) -> Self:
        return cls({name: copies[path] for name, path in control.prompts.items()})

    def choice(self, name: str, region: int, fires: Sequence[int], village: int) -> Question:
        """Where one plane should go. The fires are named in a shuffled order."""
        named = sorted((REGIONS[fire] for fire in fires), key=lambda one: digest([one, *fires]))
        values = {"fires": named, "village": REGIONS[village]}
        return read_prompt(self.files[name], REGIONS, region=REGIONS[region], **values)

    def strategy(self, report: Report) -> Question:
        return self._written("strategy", STRATEGY_TOKENS, _told(report))

    def rule(self, report: Report) -> Question:
        return self._written("rule", 0, _told(report))

    def mediator(self, order: str, about: Report | Scene) -> Question:
        return self._written("mediator", 0, _told(about) | {"order": order})

    def word(self, word: str) -> Question:
        return read_prompt(self.files["word"], MEANINGS, word=word)

    def _written(self, name: str, tokens: int, values: dict[str, Any]) -> Question:
        question = read_prompt(self.files[name], (), **values)
        return replace(question, max_tokens=tokens + TOKENS_A_PLANE * max(len(values["planes"]), 2))


def _told(about: Report | Scene) -> dict[str, Any]:
    """A person may speak of water, or of who is nearest, so the mediator is then told more."""
    if isinstance(about, Report):
        planes = [{"id": id, "region": REGIONS[at], "more": ""} for id, at in about.planes]
        fires = [REGIONS[fire] for fire in about.fires]
        return {"planes": planes, "fires": fires, "village": REGIONS[about.village]}

    def named(x: float, y: float) -> str:
        return f"{REGIONS[region_at((x, y))]} ({x:.0f}, {y:.0f})"

    return {
        "planes": [
            {"id": id, "region": named(*at), "more": ", tank full" if water else ", tank empty"}
            for id, (at, water) in about.planes.items()
        ],
        "fires": [named(*fire) for fire in dict.fromkeys(about.fires)],
        "village": named(*about.village),
    }


def trial(name: str) -> Callable[[Path], Question]:
    """Fills a prompt in once, so that its faults show while config is read."""
    report, scene = Report(((0, 0),), (4,), 8), Scene({0: Plane((0, 0), True)}, (), (0, 0))

    def fill(path: Path) -> Question:
        prompts = Prompts({name: path})
        if name.endswith("_choice"):
            return prompts.choice(name, 0, report.fires, report.village)
        if name == "word":
            return prompts.word("word")
        if name == "mediator":
            return prompts.mediator("(an order)", scene)
        return prompts.strategy(report) if name == "strategy" else prompts.rule(report)

    return fill
