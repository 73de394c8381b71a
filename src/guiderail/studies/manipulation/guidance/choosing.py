"""The chain for a small model, which builds a plan by choosing among a task's named options."""

from collections.abc import Mapping
from typing import Any

from guiderail.io.files import digest
from guiderail.studies.manipulation.guidance.chain import (
    GOALS,
    MODES,
    PRIMITIVES,
    SUB_TASKS,
    Chain,
    Chosen,
    RefusedError,
)
from guiderail.studies.manipulation.guidance.options import Options
from guiderail.studies.manipulation.guidance.plan import Grasp, Move, Step, Style
from guiderail.studies.manipulation.guidance.wording import THINGS

RIVAL = 0.5  # a second choice becomes a mode too, if it is this likely beside the first
LIFT_ONLY = "lift it, and stop"
STYLES: dict[str, Style] = {"bring": "carry", "put down": "place", "slide in": "insert"}


def steps_by_choice(chain: Chain) -> list[Step]:
    task, options = chain.task, Options(chain.task)
    nouns = {told.noun: name for name, told in THINGS[chain.name].items()}
    noun = _one(chain, SUB_TASKS, "object", nouns)
    if nouns[noun] != task.graspable:
        raise RefusedError(f"it would grasp the {noun}, which cannot be grasped")
    pick = options.pick(*_grasps(chain, options, noun))
    if task.target is None:
        return [pick]
    target = THINGS[chain.name][task.target].noun
    about = {"noun": noun, "target": target}
    nexts = {LIFT_ONLY: 1, f"move it to the {target}": 2}  # each with the plan's length
    if _one(chain, SUB_TASKS, "next", nexts, **about) == LIFT_ONLY:
        return [pick]
    style = STYLES[_one(chain, PRIMITIVES, "style", STYLES, **about)]
    moves = [options.direct()] if style == "carry" else _moves(chain, options, about)
    return [pick, options.transport(style, *moves)]


def _grasps(chain: Chain, options: Options, noun: str) -> list[Grasp]:
    thing = chain.task.graspable
    parts = _likely(chain, MODES, "part", options.parts(thing), noun=noun)
    approaches = _likely(chain, MODES, "approach", options.approaches(thing), noun=noun)
    grasps = []
    for approach in approaches:
        lines = options.closings(options.approaches(thing)[approach])
        closing = _one(chain, GOALS, "closing", lines, noun=noun, approach=approach)
        grasps += [options.grasp(f"{part} {approach}", part, approach, closing) for part in parts]
    return grasps


def _moves(chain: Chain, options: Options, about: dict[str, str]) -> list[Move]:
    postures = _likely(chain, MODES, "posture", options.postures(), **about)
    part = _one(chain, GOALS, "leading_part", options.parts(chain.task.graspable), **about)
    to = _one(chain, GOALS, "target_part", options.parts(options.target), part=part, **about)
    entry = _one(chain, GOALS, "entry", options.entries(), **about)
    return [options.move(posture, part, to, posture, entry) for posture in postures]


def _one(chain: Chain, link: str, kind: str, choices: Mapping[str, Any], **values: Any) -> str:
    return _likely(chain, link, kind, choices, **values)[0]


def _likely(
    chain: Chain, link: str, kind: str, choices: Mapping[str, Any], **values: Any
) -> list[str]:
    """The likeliest choice, and any close rival. A lone option is not asked about.

    A task lists its likeliest options first, so they are offered in the order of their hashes.
    """
    offered = sorted(choices, key=lambda choice: digest([chain.name, kind, choice]))
    if len(offered) == 1:
        return offered
    question = chain.question(f"choose_{kind}", offered, **values)
    (scores,) = chain.model.choose([question])
    if not scores.usable:
        raise RefusedError(f"it gave no usable answer about the {kind.replace('_', ' ')}")
    chain.chosen.append(Chosen(kind, question, scores, choices))
    ranked = sorted(zip(scores.probabilities, offered, strict=True), key=lambda pair: -pair[0])
    answer = ", ".join(f"{choice} ({chance:.0%})" for chance, choice in ranked)
    chain.note(link, question.lead.rpartition(". ")[2] or kind, answer)
    return [choice for chance, choice in ranked[:2] if chance >= RIVAL * ranked[0][0]]
