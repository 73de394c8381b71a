"""Marks for the questions about situations that random play never met."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from guiderail.envs import Task
from guiderail.envs.situations import Met
from guiderail.experiment import Arm
from guiderail.llm.cases import Case, read_cases, save_cases
from guiderail.study import Job, Run

JOURNAL = "asked.jsonl"


@contextmanager
def marking(job: Job[Any], run: Run, task: Task, arm: Arm) -> Iterator[None]:
    """Saves their cases. A journal beside the checkpoints keeps those from before a kill."""
    if not (arm.guide == "model" and job.settings.marked):
        yield
        return
    run.checkpoints.mkdir(parents=True, exist_ok=True)
    with (run.checkpoints / JOURNAL).open("a+", buffering=1) as journal:
        task.reader.witness = lambda met: journal.write(json.dumps(met) + "\n")
        try:
            yield
        finally:
            task.reader.witness = None
        journal.seek(0)
        met = [Met(*json.loads(line)) for line in journal]
    save_cases(run.out, further_cases(task, arm, met, read_cases(job.inputs["guidance"])))


def further_cases(task: Task, arm: Arm, met: Sequence[Met], known: Sequence[Case]) -> list[Case]:
    """For the first step with each description, unless its question has a case already."""
    if not (firsts := {one.description: one for one in reversed(met)}):
        return []
    mechanism: Any = arm.mechanism_on(task.having_met([firsts[text] for text in sorted(firsts)]))
    marked = {case.questions for case in known}
    return [case for case in mechanism.cases(arm.advice, 0) if case.questions not in marked]
