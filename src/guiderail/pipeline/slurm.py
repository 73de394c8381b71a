"""What Snakemake's Slurm executor leaves undone."""

from collections.abc import Callable
from typing import Any


def watch_jobs(on_state: Callable[[str, str], None]) -> None:
    """Pass on each job's state. Make a pre-empted job count against `retries`, and be resubmitted.

    The executor leaves such a job to Slurm, and waits for ever where Slurm cancels instead of
    requeuing. It has no setting for this, so its reading of job states is wrapped.
    """
    import snakemake_executor_plugin_slurm as executor

    query = executor.query_job_status

    async def preempted_as_cancelled(command: str, logger: Any) -> Any:
        states, seconds = await query(command, logger)
        if states:
            for job, state in states.items():
                on_state(job, state)
            states = {job: "CANCELLED" if s == "PREEMPTED" else s for job, s in states.items()}
        return states, seconds

    executor.query_job_status = preempted_as_cancelled
