"""Tells DVC what Snakemake has done, so that it has nothing to do again."""

import logging
from functools import cache
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import (
    digest,
    json_text,
    read_json,
    write_atomic,
    yaml_text,
)
from guiderail.io.locks import in_turn
from guiderail.pipeline import layout
from guiderail.pipeline.cache.receipts import survey
from guiderail.pipeline.plan.nodes import Plan
from guiderail.pipeline.reads.digests import content_digest
from guiderail.pipeline.schedulers import dvc_file

OWN_FILES = "dvc.yaml and dvc.lock"  # the name of no stage


def _marks(plan: Plan) -> dict[str, str]:
    """For each stage, a digest that changes with all that DVC records of it."""
    digest_of = cache(content_digest)
    marks = {"plan": digest(plan.model_dump_json())}
    for id, node in plan.nodes.items():
        receipts = (plan.receipt(plan.nodes[stage]) for stage in (id, *node.needs.values()))
        marks[id] = digest([*map(digest_of, (*receipts, plan.folder(node) / layout.PROVENANCE))])
    path = dvc_file.dvc_path(plan.experiment)
    return marks | {OWN_FILES: digest([*map(digest_of, (path, path.with_suffix(".lock")))])}


def _not_done(plan: Plan) -> set[str]:
    """They are never recorded. A bare `dvc commit` would bless their outputs too."""
    return {id for id, status in survey(plan).items() if not status.done}


def _noted(plan: Plan) -> Path:
    return layout.STORE / "recorded" / f"{plan.experiment}.json"


def unrecorded(plan: Plan) -> set[str]:
    """The stages that may differ from dvc.lock. DVC itself takes seconds to say so."""
    marks = _marks(plan)
    try:
        before = dict(read_json(_noted(plan)))
    except (FileNotFoundError, ValueError, TypeError):
        before = {}
    changed = {id for id, mark in marks.items() if before.get(id) != mark}
    return changed and (set(marks) if OWN_FILES in changed else changed) - _not_done(plan)


def record(plan: Plan) -> None:
    from dvc.exceptions import DvcException
    from dvc.scm import SCMError

    for name in ("dvc", "dvc_data", "dvc_objects"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        with in_turn(layout.STORE / "locks" / "dvc", "another run to finish with DVC"):
            dvc_file.refresh(plan)
            if Path(".dvc").is_dir():
                _commit(dvc_file.dvc_path(plan.experiment), unrecorded(plan))
                marks, left = _marks(plan), _not_done(plan)
                write_atomic(_noted(plan), json_text({n: marks[n] for n in marks if n not in left}))
    except (DvcException, SCMError, OSError) as error:
        raise GuiderailError(
            f"DVC could not record the stages that finished ({error}). They are whole; "
            f"mend that and run `guiderail plan {plan.experiment} --record`"
        ) from None


def _commit(path: Path, doubtful: set[str]) -> None:
    """This writes the lock once. `dvc commit` takes seconds a stage."""
    from dvc.dvcfile import load_file
    from dvc.repo import Repo, lock_repo
    from dvc.stage.serialize import to_lockfile

    with Repo() as repo, lock_repo(repo):
        file = load_file(repo, str(path))
        stages = (file.stages[name] for name in file.stages if name in doubtful)
        behind = [stage for stage in stages if stage.changed()]
        for stage in behind:
            stage.save()
            stage.commit(relink=False)  # which would delete outputs, to copy them back
            # DVC only logs a copy that fails.
            for out in (out for out in stage.outs if out.changed_cache()):
                raise OSError(f"{out} could not be copied to its cache; the disk may be full")
        if behind:
            # DVC's own writer parses the lock again, in pure Python, to keep its comments.
            locked = {"schema": "2.0", "stages": {}} | file.lockfile_contents
            for stage in behind:
                locked["stages"] |= to_lockfile(stage)
            write_atomic(path.with_suffix(".lock"), yaml_text(locked))
