"""The train stage, for an arm or for the warm start that arms share."""

import numpy as np
import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.io import write_table
from guiderail.studies.hanabi.guidance.told import load_prior, read_instruction
from guiderail.studies.hanabi.learning import header
from guiderail.studies.hanabi.learning.training import learn
from guiderail.studies.hanabi.learning.weights import load_agent, save_agent
from guiderail.studies.hanabi.settings import Training
from guiderail.study import Job, Run, folder_for


def run(job: Job[Training]) -> None:
    settings, start = job.settings, None
    if settings.start:
        start = load_agent(job.files[settings.start], settings.variant)
    elif "start" in job.inputs:
        (path,) = job.inputs["start"].rglob(header.FILE)
        start = load_agent(path)
        if start.network != settings.network:
            found = start.network.model_dump_json()
            raise GuiderailError(f"the pretrained start has another `network`: {found}")
    text = read_instruction(job.files[settings.instruction]) if settings.instruction else ""

    def train_seed(run: Run) -> None:
        prior = None
        if "prior" in job.inputs:
            prior = np.array(load_prior(folder_for(job.inputs["prior"], run.seed)))
        agent, history = learn(run, settings, start, prior)
        save_agent(run.out / header.FILE, agent, text)
        write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(train_seed)
