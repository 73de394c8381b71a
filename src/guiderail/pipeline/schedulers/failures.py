"""What a job that fails leaves for the Snakemake that started it, which may be on another node."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote
from uuid import uuid4

from guiderail.errors import NO_ROOM, NOT_ALLOWED, GuiderailError, in_words
from guiderail.io.files import write_atomic
from guiderail.pipeline.plan.nodes import Node, Plan

# How XLA and PyTorch say it. Neither raises MemoryError.
OUT_OF_MEMORY = ("RESOURCE_EXHAUSTED", "can't allocate memory", "out of memory")
SLURM_CAUSES = {"OUT_OF_MEMORY": "memory", "TIMEOUT": "time"}


def needs_more(node: Node, of: str) -> str:
    key = {"memory": "memory_mb", "time": "minutes"}[of]
    now = getattr(node.resources, key)
    return f"raise `{key}` from {now}, as in `resources: {{{node.id}: {{{key}: {2 * now}}}}}`"


def _jax_has_no_device() -> bool:
    """With no GPU, JAX's first call fails on an assertion that says nothing."""
    try:
        return "jax" in sys.modules and not sys.modules["jax"].devices()
    except (AssertionError, RuntimeError):
        return True


def _explained(node: Node, error: Exception) -> str | None:
    if isinstance(error, GuiderailError):
        return str(error)
    if isinstance(error, OSError) and error.errno in NO_ROOM:
        return f"a write failed ({error.strerror}); make room, and the same command resumes"
    if isinstance(error, OSError) and error.errno in NOT_ALLOWED:
        return in_words(error)
    if isinstance(error, MemoryError) or any(words in str(error) for words in OUT_OF_MEMORY):
        return f"it ran out of memory; use smaller batches, or {needs_more(node, 'memory')}"
    if node.recipe.gpu and _jax_has_no_device():
        return (
            "its `resources` ask for a GPU, and JAX finds none. It needs an NVIDIA driver and the "
            f"extra `cuda`; for the processor, write `resources: {{{node.id}: {{gpus: 0}}}}`"
        )
    return None


@contextmanager
def explaining(node: Node) -> Iterator[None]:
    """A machine's limits become messages. Any other error is a bug, and keeps its traceback."""
    try:
        yield
    except Exception as error:
        if message := _explained(node, error):
            raise GuiderailError(message) from None
        raise


@dataclass(frozen=True)
class Failures:
    folder: Path

    @contextmanager
    def noting(self, node: Node) -> Iterator[None]:
        """Slurm resubmits every failed job. A bad key or a spent budget is not tried again."""
        refusal = self.folder / "refused" / quote(node.id, safe="")
        if refusal.exists():
            raise GuiderailError(refusal.read_text("utf-8"))
        # A job that is killed says nothing, but leaves this behind.
        running = self.folder / "running" / os.environ.get("SLURM_JOB_ID", uuid4().hex)
        with explaining(node):
            write_atomic(running, node.id)
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            running.unlink(missing_ok=True)
            if isinstance(error, GuiderailError):
                with suppress(OSError):  # the disk may be full
                    write_atomic(refusal, str(error))
            raise
        running.unlink(missing_ok=True)

    def ended_by_slurm(self, plan: Plan, job: str, state: str) -> str | None:
        running = self.folder / "running" / job
        if state not in (*SLURM_CAUSES, "CANCELLED", "PREEMPTED") or not running.exists():
            return None
        node, cause = plan.nodes[running.read_text("utf-8")], SLURM_CAUSES.get(state)
        running.unlink(missing_ok=True)
        return cause and f"{node.id} ran out of {cause}; {needs_more(node, cause)}"

    def refusals(self) -> Iterator[str]:
        for path in sorted(self.folder.glob("refused/[!.]*")):
            yield f"{unquote(path.name)}: {path.read_text('utf-8')}"

    def killed(self, plan: Plan) -> Iterator[str]:
        for id in sorted({path.read_text("utf-8") for path in self.folder.glob("running/[!.]*")}):
            more = needs_more(plan.nodes[id], "memory")
            yield (
                f"{id} was killed, and the same command resumes it. If memory ran out, run fewer "
                f"jobs at once with --cores or, on a cluster, {more}"
            )
