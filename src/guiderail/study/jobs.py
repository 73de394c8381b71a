"""What the jobs of most studies do alike."""

import shutil
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from guiderail.llm import cases
from guiderail.llm.transcript import TRANSCRIPT
from guiderail.stats.terms import Fidelity
from guiderail.study.stages import Job, Run, seed_folder

if TYPE_CHECKING:
    import pandas as pd


def evaluate_each_seed(
    job: Job[Any], evaluate: Callable[[Run], Mapping[str, "pd.DataFrame"]], *tables: str
) -> None:
    """The body of an evaluate stage. A seed that was evaluated before is taken from the store.

    Args:
        job: The stage's. Its settings have `seeds`.
        evaluate: Gives one run's tables, by name.
        tables: Their names, such as `episodes`. Each is joined for all seeds, as `<name>.csv`.
    """
    from guiderail.io.tables import join_tables, write_table  # planning does without pandas

    def write(run: Run) -> None:
        for name, table in evaluate(run).items():
            write_table(run.out / f"{name}.csv", table)

    job.each_seed(write)
    folders = [job.out / seed_folder(seed) for seed in job.settings.seeds]
    join_tables(job.out, folders, [f"{name}.csv" for name in tables])


def share_guidance(job: Job[Any]) -> None:
    (source,) = job.inputs.values()
    for path in (*source.rglob(Fidelity.FILE), *source.glob(TRANSCRIPT), *source.glob(cases.FILE)):
        copy = job.out / path.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        shutil.copyfile(path, copy)
