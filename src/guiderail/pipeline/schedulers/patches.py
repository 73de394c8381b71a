"""All that we change in private parts of Snakemake and its Slurm executor, which are pinned."""

import asyncio
import time
from collections.abc import Callable
from typing import Any


def rest_between_jobs(scheduler: Any) -> None:
    """Snakemake sets a timer after each look at the waiting jobs, and looks when any timer rings.

    So each job that ends adds a look a second, for ever. The timer is there for its limit on the
    rate of starting jobs, and is needed only while that limit remembers one.
    """
    limiter, look_again = scheduler.job_rate_limiter, scheduler._schedule_reevalutation

    def if_limited(seconds: float) -> None:
        if not limiter or limiter._jobs or scheduler.workflow.dag.queue_input_jobs:
            look_again(seconds)

    scheduler._schedule_reevalutation = if_limited


def watch_slurm_jobs(on_state: Callable[[str, str], None]) -> None:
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


def stop_slurm_promptly() -> None:
    """After Ctrl-C, the executor would sleep out its pause between two queries: up to 180 s."""
    from snakemake_executor_plugin_slurm import Executor

    async def sleep(executor: Any) -> None:
        until = time.monotonic() + executor.next_seconds_between_status_checks
        while executor.wait and time.monotonic() < until:
            await asyncio.sleep(0.25)

    Executor.sleep = sleep
