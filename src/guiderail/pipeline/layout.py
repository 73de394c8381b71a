"""Where things lie in a project. All paths start at its root, where every command works."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from guiderail.errors import GuiderailError

CHOICE = Path("config/config.yaml")
EXPERIMENTS = Path("config/experiments")
STUDIES = Path("config/studies")
CATALOG = Path("config/models.yaml")
RESULTS = Path("results")
STORE = Path("store")
LOGS = Path("logs")
OUTPUTS = RESULTS, STORE, LOGS
DVC_EXPERIMENTS = "/.dvc/tmp/exps/"  # where `dvc exp run` puts its copies of a project

RECEIPT = "receipt.json"
PROVENANCE = "provenance.json"
OUTPUT_MARK = ".guiderail"  # in a folder that `guiderail.run` writes to
PARTIAL_REPORT = "partial-report.html"


@dataclass(frozen=True)
class Folders:
    """Where a run writes. In a project, that is the working folder."""

    root: Path = Path()
    shared_answers: Path | None = None  # a store of answers that lies elsewhere
    ledger: str = ""  # that counts their cost there, if it is not the experiment's own

    @property
    def results(self) -> Path:
        return self.root / RESULTS

    @property
    def store(self) -> Path:
        return self.root / STORE

    @property
    def answers(self) -> Path:
        return self.shared_answers or self.store

    @property
    def logs(self) -> Path:
        return self.root / LOGS

    @property
    def runs(self) -> Path:
        return self.store / "runs"

    @property
    def work(self) -> Path:
        return self.store / "work"

    def launch_lock(self, experiment: str) -> Path:
        return self.store / "locks" / "launch" / experiment


PROJECT = Folders()


@contextmanager
def sole_run(experiment: str, folders: Folders = PROJECT) -> Iterator[None]:
    lock = FileLock(folders.launch_lock(experiment))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        other = "Snakemake" if folders == PROJECT else "call"
        message = f"another {other} is running '{experiment}' in this folder"
        raise GuiderailError(message) from None
    try:
        yield
    finally:
        lock.release()


def enter_project() -> None:
    """Go to the project that holds this folder, or else to the one that `./run` belongs to."""
    here = Path.cwd()
    for folder in (here, *here.parents, Path(os.environ.get("GUIDERAIL_PROJECT", here))):
        if (folder / CHOICE).is_file():
            os.chdir(folder)
            _share_store()
            return
    raise GuiderailError(f"this is not in a guiderail project: there is no {CHOICE} here or above")


def _share_store() -> None:
    """A copy that DVC has made uses the project's own store, with its answers, runs and budget."""
    project, is_copy, _ = Path.cwd().as_posix().partition(DVC_EXPERIMENTS)
    if is_copy and not STORE.exists():
        (project / STORE).mkdir(exist_ok=True)
        STORE.symlink_to(project / STORE)


def expose_modules() -> None:
    """Config may name the user's modules. They come last, so that none can hide a library."""
    if (root := str(Path.cwd())) not in sys.path:
        sys.path.append(root)
