"""The stage of a look before the last: which tasks are decided, and so take no more seeds."""

import logging
from collections import defaultdict

from guiderail.report.decisions import read_answers
from guiderail.report.specs import GATE, LookSpec, Stopped, Work
from guiderail.report.summary import joined
from guiderail.stats import looks

log = logging.getLogger(__name__)


def run(job: Work[LookSpec]) -> None:
    spec = job.settings
    episodes = joined(spec.study, [f for name, f in job.inputs.items() if name != GATE], "episodes")
    earlier = Stopped.read(job.inputs[GATE]).tasks if GATE in job.inputs else {}
    tasks = {task: seeds for task, seeds in earlier.items() if seeds}
    by_task = defaultdict(list)
    if len(episodes := episodes[~episodes["task"].isin(tasks)]):
        so_far = episodes[episodes["seed"] < spec.look]
        for decision in looks.decisions(so_far, spec, read_answers(spec, job.inputs)):
            by_task[decision.setting.task].append(decision)
            log.info("%s, %s: %s", decision.setting.task, decision.arm, decision.ruling.outcome)
    for task, decided in by_task.items():
        is_over = all(decision.ruling.is_final for decision in decided)
        tasks[task] = max(decision.look for decision in decided) if is_over else 0
    Stopped(first=spec.design.looks[0], tasks=dict(sorted(tasks.items()))).save(job.out)
