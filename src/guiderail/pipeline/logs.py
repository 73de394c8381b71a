"""A stage's log. It is appended to, so that a resumed stage keeps its earlier starts."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.pipeline.plan.nodes import Node, Plan

log = logging.getLogger(__name__)


def link_log(plan: Plan, node: Node) -> Path:
    """Snakemake deletes a rule's log as its job starts, so that is a link to a file beside it."""
    shown = plan.folders.logs / plan.experiment / f"{node.id}.log"
    kept = shown.with_name(f".{shown.name}")
    shown.parent.mkdir(parents=True, exist_ok=True)
    if not shown.is_symlink():
        shown.unlink(missing_ok=True)
        with suppress(FileExistsError):  # another job of this stage was quicker
            shown.symlink_to(kept.name)
    return shown


class _LogFile(logging.FileHandler):
    def handleError(self, record: logging.LogRecord) -> None:  # noqa: N802
        """On a full disk, Python would print a traceback for each line."""


@contextmanager
def logged(plan: Plan, node: Node) -> Iterator[None]:
    handler = _LogFile(link_log(plan, node), encoding="utf-8")
    handler.setFormatter(logging.Formatter("%(asctime)s %(levelname)s %(message)s"))
    handler.addFilter(lambda entry: entry.process == os.getpid())  # a worker logs its own stage
    logging.getLogger().addHandler(handler)
    try:
        yield
    except Exception as error:
        trace = (
            None if isinstance(error, GuiderailError) else (type(error), error, error.__traceback__)
        )
        handler.handle(log.makeRecord(log.name, logging.ERROR, "", 0, str(error), (), trace))
        raise
    finally:
        logging.getLogger().removeHandler(handler)
        with suppress(OSError):  # a full disk must not hide the message that names it
            handler.close()
