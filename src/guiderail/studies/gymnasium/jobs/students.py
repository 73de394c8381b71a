"""What the diagnosis says of a student, and whether a fault is its own or its guide's."""

from collections.abc import Iterator

import pandas as pd

from guiderail.io.tables import labelled, write_table
from guiderail.studies.gymnasium.jobs.inputs import task_of
from guiderail.studies.gymnasium.settings import StudentTest
from guiderail.study import Fidelity, Job

LEAD = 0.05  # in fidelity, over the best constant answer
ENOUGH = 0.25  # of the way from a constant's agreement to all, that a student should have gone


def findings(arm: str, guide: str, fidelity: Fidelity) -> Iterator[tuple[str, str]]:
    share, usual = (fidelity.measures.get(f"student_{key}") for key in ("agreement", "constant"))
    right, constant = fidelity.share, fidelity.constant
    is_poor_model = False
    if guide == "model" and right is not None and constant is not None and right < constant + LEAD:
        is_poor_model = True
        text = (
            f"In arm {arm}, the model's own answers agree with the scripted guide {right:.0%} of "
            f"the time, and one answer everywhere would {constant:.0%}. No student can mend that. "
            "Reword the question, or try a larger model."
        )
        yield "poor_model", text
    if share is None or usual is None:
        return
    text = (
        f"The student of {arm} agrees with {share:.0%} of the answers that were kept from it, and "
        f"one answer everywhere would with {usual:.0%}."
    )
    if share >= usual + ENOUGH * (1 - usual) or is_poor_model:
        yield "student", text
    else:
        cure = "Raise `questions`, and check that the observation holds all that the guide is told."
        yield "poor_student", f"{text} It has not learned what its guide said. {cure}"


def run(job: Job[StudentTest]) -> None:
    settings, backend = job.settings, task_of(job, job.settings.task).env.backend
    found = findings(settings.arm, settings.guide, Fidelity.read(job.inputs["guidance"]))
    table = pd.DataFrame(found, columns=["finding", "text"])
    labels = {"task": settings.name, "backend": backend, "arm": settings.arm}
    write_table(job.out / "diagnosis.csv", labelled(table, **labels))
