"""What a model was asked in a guidance stage, set beside the right answers."""

from collections.abc import Iterator, Sequence

from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.guidance import cuts
from guiderail.studies.excavation.guidance.model_guides import Choosing
from guiderail.studies.excavation.guidance.prompts import DEEDS, WHO, Prompts
from guiderail.studies.excavation.guidance.words import WHEREABOUTS, Whereabouts
from guiderail.studies.excavation.settings import Limits
from guiderail.study import Case, Question

RIGHT_DEEDS: dict[Whereabouts, tuple[str, ...]] = {
    "under": ("bucket",),
    "left": ("swing left",),
    "right": ("swing right",),
    "ahead": ("forward",),
    "behind": ("back",),
    "aside": ("turn left", "turn right"),
}


def partition_questions(prompts: Prompts, map: Map, limits: Limits) -> list[Question]:
    """None where there was no choice to make."""
    if prompts.form != "choices":
        return [prompts.partition(map, limits)]
    among = cuts.candidates(map, limits) if map.work.any() else {}
    return [prompts.cut(map, among)] if len(prompts.offered(map, among)) > 1 else []


def in_episodes(guide: Choosing, offers: Sequence[bool]) -> Iterator[Case]:
    """Who should take the last few cells has no known answer."""
    for may_intervene in offers:
        for (nearly_done, stuck), scores in guide.delegations(may_intervene).items():
            question = guide.prompts.who(nearly_done, stuck, may_intervene)
            state = [
                "few cells are left" if nearly_done else "much is left",
                "it is stuck" * bool(stuck),
            ]
            told = f"Who drives, when {' and '.join(filter(None, state))}?"
            right = WHO["intervention"] if stuck else "" if nearly_done else WHO["driver"]
            case = Case.scored(told, question.choices, scores.probabilities)
            yield case._replace(rule=right, task="delegator").answering(question)
    for (loaded, where), scores in guide.deeds().items():
        told = f"The spot to {'dump' if loaded else 'dig'} {WHEREABOUTS[where]}."
        case, rights = Case.scored(told, DEEDS, scores.probabilities), RIGHT_DEEDS[where]
        rule = case.choice if case.choice in rights else " or ".join(rights)
        yield case._replace(rule=rule, task="operator").answering(guide.prompts.deed(loaded, where))
