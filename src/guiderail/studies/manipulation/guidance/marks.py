"""A model's plan, and each choice that made it, set beside the scripted plan's working modes."""

from collections.abc import Iterator
from typing import Any

from guiderail.report.terms import readable
from guiderail.studies.manipulation.guidance.chain import Chain
from guiderail.studies.manipulation.guidance.fidelity import steps_right
from guiderail.studies.manipulation.guidance.plan import Pick, Plan, Step
from guiderail.studies.manipulation.guidance.scripted import scripted_plan
from guiderail.study import Case


def cases(chain: Chain, plan: Plan | None) -> Iterator[Case]:
    """A step that is right is named as the known one is."""
    task, known = chain.name, scripted_plan(chain.name).steps
    given = plan.steps if plan else ()
    for at, right in enumerate(steps_right(task, plan)):
        rule = _in_words(known[at], 1) if at < len(known) else "no step"
        choice = _in_words(given[at], None) if at < len(given) else "no step"
        case = Case(f"{task}, step {at + 1}", rule if right else f"another goal: {choice}", rule)
        yield case.answering(*(q for asked in chain.written[at + 1 : at + 2] for q in asked))
    answers = dict(_answers(known))
    for kind, question, scores, meanings in chain.chosen:
        rights = (name for name in meanings if kind in answers and meanings[name] == answers[kind])
        told = question.lead.rpartition(". ")[2] or kind.replace("_", " ")
        case = Case.scored(f"{readable(task)}: {told} ...", question.choices, scores.probabilities)
        yield case._replace(rule=next(rights, ""), task="choices").answering(question)


def _in_words(step: Step, modes: int | None) -> str:
    return f"{step.primitive} ({' or '.join(mode.name for mode in step.modes[:modes])})"


def _answers(steps: tuple[Step, ...]) -> Iterator[tuple[str, Any]]:
    """What the right choice stands for, by the kind of question."""
    yield from {"object": steps[0].object, "next": len(steps)}.items()
    for step in steps:
        if isinstance(step, Pick):
            grasp = step.modes[0]
            yield "part", grasp.point
            yield "approach", grasp.approach
            yield "closing", grasp.closing
        else:
            move = step.modes[0]
            aligned = {"align": move.align} if move.align else {}
            yield "posture", {"orientation": move.orientation} | aligned
            yield from {"leading_part": move.object_point, "target_part": move.target_point}.items()
            yield "style", step.style
            if move.entry:  # otherwise any will do
                yield "entry", move.entry
