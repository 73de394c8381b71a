"""Tells DVC what Snakemake has done, so that it has nothing to do again."""

import logging
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.locks import in_turn
from guiderail.pipeline import dvc_file, layout
from guiderail.pipeline.plan import Plan
from guiderail.pipeline.receipts import survey


def record(plan: Plan) -> None:
    """Only stages whose receipts hold: a bare `dvc commit` would bless stale outputs too."""
    from dvc.exceptions import DvcException
    from dvc.repo import Repo, lock_repo
    from dvc.scm import SCMError

    logging.getLogger("dvc").setLevel(logging.ERROR)

    with in_turn(layout.STORE / "locks" / "dvc", "another run to finish with DVC"):
        dvc_file.refresh(plan)
        if not Path(".dvc").is_dir():
            return
        done = {"plan"} | {id for id, status in survey(plan).items() if status.done}
        try:
            # The internal API writes the lock once. `dvc commit` takes seconds a stage.
            with Repo() as repo, lock_repo(repo):
                stages = repo.stage.load_file(str(dvc_file.dvc_path(plan.experiment)))
                behind = [stage for stage in stages if stage.name in done and stage.changed()]
                for stage in behind:
                    stage.save()
                    stage.commit()
                if behind:
                    behind[0].dvcfile.dump_stages(behind, update_pipeline=False)
        except (DvcException, SCMError) as error:
            raise GuiderailError(
                f"the results are whole, but DVC could not record them ({error}); "
                f"mend that and run `guiderail plan {plan.experiment} --record`"
            ) from None
