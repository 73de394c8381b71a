"""A study's curves and verdicts, as runs in Weights & Biases."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from guiderail.errors import GuiderailError

RUN = ("study", "task", "arm", "seed")
TABLES = ("decisions", "verdicts", "speedup", "summary")


def log_to_wandb(tables: Mapping[str, pd.DataFrame], project: str, **options: Any) -> None:
    """A run for each curve, grouped by task and arm, and one run that holds the other tables."""
    try:
        import wandb
    except ImportError:
        raise GuiderailError("this needs `pip install wandb`, which is the extra `wandb`") from None
    # Nothing of this machine is sent: it need not be the one that trained.
    quiet = wandb.Settings(
        silent=True,
        console="off",
        disable_git=True,
        x_disable_meta=True,
        x_disable_stats=True,
        x_save_requirements=False,
    )
    options = {"project": project, "settings": quiet, "reinit": "create_new"} | options
    curves = tables.get("curves", pd.DataFrame(columns=RUN))
    for key, curve in curves.groupby(list(RUN), sort=False):
        config, group = dict(zip(RUN, key, strict=True)), "{1}/{2}".format(*key)
        with wandb.init(
            name=f"{group}/seed_{key[-1]}", group=group, config=config, **options
        ) as run:
            run.define_metric("*", step_metric="step")
            for point in (
                curve.drop(columns="seed").select_dtypes("number").dropna(axis=1).to_dict("records")
            ):
                run.log(point)
    study = tables["summary"]["study"].iloc[0]
    with wandb.init(name=f"{study}/verdicts", job_type="verdicts", **options) as run:
        run.log(
            {
                name: wandb.Table(
                    dataframe=tables[name].astype(object).where(tables[name].notna(), None)
                )
                for name in TABLES
            }
        )
