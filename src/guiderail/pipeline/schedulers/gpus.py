"""This machine's GPUs, for stages that no cluster has given any."""

import getpass
import logging
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from guiderail.errors import GuiderailError
from guiderail.io.progress import NOTICE

VISIBLE = "CUDA_VISIBLE_DEVICES"
PAUSE_SECONDS = 1

log = logging.getLogger(__name__)


def local_gpus() -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them."""
    if VISIBLE in os.environ:
        names = (name.strip() for name in os.environ[VISIBLE].split(","))
        return [name for name in dict.fromkeys(names) if name and not name.startswith("-")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=index", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()


@contextmanager
def own_gpus(count: int) -> Iterator[None]:
    """Wait for so many, and show this process only those: JAX takes most of the first it sees."""
    names = local_gpus() if count and "SLURM_JOB_ID" not in os.environ else []
    if count > len(names) > 0:
        raise GuiderailError(f"its `resources` ask for {count} GPUs, and there are {len(names)}")
    waited = False
    while names:
        with ExitStack() as locks:
            if len(taken := _take(names, count, locks)) == count:
                os.environ[VISIBLE] = ",".join(taken)
                yield
                return
        if not waited:
            log.info("waiting for a GPU that another job is using", extra=NOTICE)
        waited = True
        time.sleep(PAUSE_SECONDS)
    yield


def _take(names: list[str], count: int, locks: ExitStack) -> list[str]:
    taken: list[str] = []
    for name in names:
        file = f"guiderail-gpu-{getpass.getuser()}-{name.replace('/', '-')}.lock"
        if len(taken) < count:
            with suppress(Timeout):
                locks.enter_context(FileLock(Path(tempfile.gettempdir(), file), blocking=False))
                taken.append(name)
    return taken
