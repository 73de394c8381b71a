"""The questions that the study puts to a model, from the files in prompts/excavation/."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from string import ascii_uppercase
from typing import Any

import numpy as np

from guiderail.envs.excavation import picture
from guiderail.envs.excavation.machine import ACTIONS, DIRECTIONS
from guiderail.envs.excavation.site import MIN_SIZE, Box, Map, Snapshot
from guiderail.errors import GuiderailError
from guiderail.io.text import read_text
from guiderail.llm.config import Form
from guiderail.llm.prompt import read_prompt
from guiderail.studies.excavation.evaluation.stuck import REASONS
from guiderail.studies.excavation.guidance import words
from guiderail.studies.excavation.guidance.cuts import BLOCKS, Cuts
from guiderail.studies.excavation.guidance.guides import Glance, Moment
from guiderail.studies.excavation.guidance.partition import Region, centred, told_shares
from guiderail.studies.excavation.guidance.states import OUTLOOKS, Outlook, Progress, State
from guiderail.studies.excavation.settings import Asking, Cast, Delegation, Limits
from guiderail.study import Question

PARTITION_TOKENS, TOKENS_A_REGION = 400, 80
MAX_PROMPT_BYTES = 1_000_000
RECENT = 10  # actions and rewards that a model is told of
NO_MACHINES = np.zeros((0, 5), int)


@dataclass(frozen=True)
class Prompts:
    files: Mapping[str, Path]
    form: Form
    pictures: bool

    @classmethod
    def of(cls, asking: Asking, copies: Mapping[Path, Path] | None = None) -> "Prompts":
        files = {name: (copies or {}).get(path, path) for name, path in asking.prompts.items()}
        return cls(files, asking.form, asking.pictures)

    def partition(self, map: Map, limits: Limits) -> Question:
        question = self._showing(
            "partitioning_exact" if limits.exact else "partitioning",
            Snapshot(map, NO_MACHINES),
            (0, 0, map.size - 1, map.size - 1),
            map_size=map.size,
            max_partitions=limits.machines,
            max_side=limits.max_side or map.size,
        )
        return replace(question, max_tokens=PARTITION_TOKENS + TOKENS_A_REGION * limits.machines)

    def named(self, map: Map, offered: Mapping[Cuts, Sequence[Region]]) -> dict[str, Cuts]:
        """The choices. They are the cuts' lines, unless the prompt gives letters or shares."""
        source = read_text(self.files["partitioning_choice"], MAX_PROMPT_BYTES)
        fields = re.findall(r"""[.'"](letter|shares)\b""", source)  # as cut.letter or cut["letter"]
        if "letter" in fields:
            return dict(zip(ascii_uppercase, offered, strict=False))
        if "shares" in fields:
            return {" and ".join(told_shares(offered[cuts], map)): cuts for cuts in offered}
        return {" and ".join(_lines(cuts)): cuts for cuts in offered}

    def cut(self, map: Map, offered: Mapping[Cuts, Sequence[Region]]) -> Question:
        named = self.named(map, offered)
        told = [
            {"letter": name, "lines": _lines(cuts), "shares": told_shares(offered[cuts], map)}
            for name, cuts in named.items()
        ]
        sketch = "" if self.pictures else words.sketch(map)
        sizes = {"map_size": map.size, "block": map.size // BLOCKS}
        sizes["machines"] = len(next(iter(offered.values())))
        question = self._read(
            "partitioning_choice", tuple(named), cuts=told, sketch=sketch, **sizes
        )
        whole = (0, 0, map.size - 1, map.size - 1)
        return self._pictured(question, Snapshot(map, NO_MACHINES), whole)

    def delegation(self, moment: Moment, may_intervene: bool, settings: Delegation) -> Question:
        recent = moment.stuck and settings.stuck_context
        return self._showing(
            "delegation" if may_intervene else "delegation_no_intervention",
            moment.snapshot(),
            moment.region.box,
            map_number=moment.number,
            step=moment.step,
            cells_left=int(moment.glance.work_left),
            idle=moment.idle,
            stuck=REASONS[moment.stuck] if moment.stuck else "",
            actions=list(moment.actions[-RECENT:]) if recent else [],
            rewards=[f"{reward:.4f}" for reward in moment.rewards[-RECENT:]] if recent else [],
            around=words.around(moment.glance) if settings.progress_context else [],
        )

    def about(self, state: State) -> Question:
        """Its choices come in a shuffled order, which is the same for all states."""
        order = np.random.default_rng(0).permutation(len(state.choices))
        choices = tuple(state.choices[at] for at in order)
        if isinstance(state, Outlook):
            return self._read("excavator_choice", choices, options=choices, **state._asdict())
        values = state._asdict() | {"stuck": REASONS[state.stuck] if state.stuck else ""}
        return self._read("delegation_choice", choices, options=choices, **values)

    def command(self, moment: Moment) -> Question:
        return replace(self.action(moment), system=self._read("excavator_llm_simple").text)

    def action(self, moment: Moment) -> Question:
        row, col, base, cabin, load = moment.glance.pose.tolist()
        return self._showing(
            "excavator_action",
            moment.snapshot(),
            moment.region.box,
            step=moment.step,
            position=f"row {row}, column {col}",
            direction=words.heading(base),
            arm_direction=words.heading(base + cabin),
            bucket_status="loaded" if load else "empty",
            allowed=np.flatnonzero(moment.glance.allowed).tolist(),
            actions=list(moment.actions[-RECENT:]),
            around=words.around(moment.glance),
        )

    def _showing(self, name: str, snapshot: Snapshot, box: Box, **values: Any) -> Question:
        legend = words.PICTURE_LEGEND if self.pictures else words.TEXT_LEGEND
        text = "" if self.pictures else words.text_map(snapshot, box)
        return self._pictured(
            self._read(name, legend=legend, text_map=text, **values), snapshot, box
        )

    def _pictured(self, question: Question, snapshot: Snapshot, box: Box) -> Question:
        return replace(
            question, images=(picture.for_a_model(snapshot, box),) if self.pictures else ()
        )

    def _read(self, name: str, choices: tuple[str, ...] = (), **values: Any) -> Question:
        question = read_prompt(self.files[name], choices, **values)
        for field in set(re.findall(r"\{(\w+)\}", question.text)) & values.keys():
            message = f"write {{{{ {field} }}}} for {{{field}}}: prompts are Jinja templates"
            raise GuiderailError(f"{self.files[name]}: {message}")
        return question


def _lines(cuts: Cuts) -> list[str]:
    return [*(f"row {at}" for at in cuts[0]), *(f"column {at}" for at in cuts[1])]


def needed(form: Form, cast: Cast, *, partitions: bool, exact: bool) -> list[str]:
    """The names of the prompts that a model in these roles is asked with."""
    offers, operates = cast.offers if cast.delegator == "model" else (), cast.operator == "model"
    if form == "choices":
        read = {
            "partitioning_choice": partitions,
            "delegation_choice": bool(offers),
            "excavator_choice": operates,
        }
    else:
        read = {
            "partitioning": partitions and not exact,
            "partitioning_exact": partitions and exact,
            "delegation": True in offers,
            "delegation_no_intervention": False in offers,
            "excavator_llm_simple": operates,
            "excavator_action": operates,
        }
    return [name for name in read if read[name]]


def trial(name: str) -> Callable[[Path], object]:
    """Fills a prompt in once, so that its faults show while config is read."""

    def fill(path: Path) -> object:
        prompts = Prompts({name: path}, "text", pictures=False)
        blank, counts = np.zeros((MIN_SIZE, MIN_SIZE), int), np.zeros(DIRECTIONS, int)
        map, region = Map(blank, blank > 0, blank > 0, blank, blank[:0, :3]), centred((0, 0, 9, 9))
        glance = Glance._make((*[counts] * 5, counts[0], counts[:5], counts[:ACTIONS]))
        moment = Moment(
            *("single", 1, 1, region, [0], [0.0], glance, lambda: Snapshot(map, NO_MACHINES)),
            *(0, "low_reward", np.random.default_rng(0), Counter()),
        )
        limits = Limits(machines=2, exact=name.endswith("exact"), max_side=None)
        delegation = Delegation(every=1, stuck_context=True, progress_context=True)
        trials: dict[str, Callable[[], object]] = {
            "partitioning": lambda: prompts.partition(map, limits),
            "partitioning_choice": lambda: prompts.cut(
                map, {((at,), ()): [region] * at for at in (1, 2)}
            ),
            "delegation": lambda: prompts.delegation(moment, name == "delegation", delegation),
            "delegation_choice": lambda: prompts.about(Progress(True, True, True, "low_reward")),
            "excavator_llm_simple": lambda: read_prompt(path),
            "excavator_action": lambda: prompts.action(moment),
            "excavator_choice": lambda: prompts.about(OUTLOOKS[0]),
        }
        return trials[name.removesuffix("_exact").removesuffix("_no_intervention")]()

    return fill
