"""What Snakemake's Slurm executor leaves undone."""

import asyncio
import time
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


def stop_promptly() -> None:
    """After Ctrl-C, the executor would sleep out its pause between two queries: up to 180 s."""
    from snakemake_executor_plugin_slurm import Executor

    async def sleep(executor: Any) -> None:
        until = time.monotonic() + executor.next_seconds_between_status_checks
        while executor.wait and time.monotonic() < until:
            await asyncio.sleep(0.25)

    Executor.sleep = sleep
