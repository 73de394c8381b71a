"""A study's curves and verdicts, as runs in Weights & Biases."""

import os
from collections.abc import Mapping
from functools import partial
from typing import Any

import pandas as pd

from guiderail.errors import GuiderailError

RUN = ["study", "task", "arm", "seed"]
TABLES = ("decisions", "verdicts", "speedup", "summary")
# Nothing of this machine or this program is sent. They need not be the ones that trained.
ONLY_RESULTS = {
    **dict.fromkeys(("silent", "disable_git", "x_disable_meta", "x_disable_stats"), True),
    **{"console": "off", "save_code": False, "x_save_requirements": False},
}


def log_to_wandb(tables: Mapping[str, pd.DataFrame], project: str, **options: Any) -> None:
    """A run for each curve, grouped by task and arm, and one run that holds the other tables."""
    # Its library otherwise sends reports on itself, even in offline mode.
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    try:
        import wandb
    except ImportError:
        raise GuiderailError("this needs `pip install wandb`, which is the extra `wandb`") from None
    options = {"project": project, "settings": ONLY_RESULTS, "reinit": "create_new"} | options
    start = partial(wandb.init, **options)
    for key, curve in tables.get("curves", pd.DataFrame(columns=RUN)).groupby(RUN, sort=False):
        config, group = dict(zip(RUN, key, strict=True)), "{1}/{2}".format(*key)
        points: Any = curve.drop(columns="seed").select_dtypes("number").dropna(axis=1)
        with start(name=f"{group}/seed_{key[-1]}", group=group, config=config) as run:
            run.define_metric("*", step_metric="step")
            for point in points.to_dict("records"):
                run.log(point)
    with start(name=f"{tables['summary']['study'].iloc[0]}/verdicts", job_type="verdicts") as run:
        for name in TABLES:
            cells = tables[name].astype(object).where(tables[name].notna(), None)
            run.log({name: wandb.Table(dataframe=cells)})
