"""LLM-BC: a network that imitates the base controller, from demonstrations by the plan alone."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import safetensors.numpy
import torch
from torch import nn

from guiderail.envs.manipulation.episode import ACTIONS
from guiderail.io import write_table
from guiderail.rl import loop
from guiderail.rl.loop import Scalars
from guiderail.studies.manipulation.learning import learner
from guiderail.studies.manipulation.learning.control.episode import GuidedEpisodes, case
from guiderail.studies.manipulation.learning.inputs import NOTHING_TO_CLONE, episodes_for, explain
from guiderail.studies.manipulation.learning.policy import Policy
from guiderail.studies.manipulation.learning.settings import Clone
from guiderail.studies.manipulation.settings import Cloning, Demonstrating
from guiderail.study import Job, Run, folder_for

DEMONSTRATIONS = "demonstrations.safetensors"
HELD_OUT = 5  # one episode in so many
PATIENCE = 5  # episodes tried for each one wanted


class Demonstrations(NamedTuple):
    """A row a step."""

    inputs: np.ndarray
    commands: np.ndarray
    episode: np.ndarray


def demonstrations(episodes: GuidedEpisodes, seed: int, wanted: int) -> Demonstrations | None:
    """Episodes whose pick was finished, whatever came of them. A bad plan may give too few."""
    rng, kept = np.random.default_rng(seed), list[list[Any]]()
    for number in range(PATIENCE * wanted):
        episodes.reset(case("demonstrate", seed, number), lambda _, v: int(rng.integers(len(v))))
        inputs = []
        while not episodes.ending:
            inputs.append(episodes.clone_input(episodes.now))
            episodes.step(episodes.alone())
        if episodes.ending.picked:
            kept.append(
                [inputs, np.array(episodes.commands, np.float32), [len(kept)] * len(inputs)]
            )
        if len(kept) == wanted:
            break
    return Demonstrations(*map(np.concatenate, zip(*kept, strict=True))) if kept[1:] else None


def imitate(
    place: loop.RunContext, shown: Demonstrations, settings: Clone
) -> tuple[Policy, list[Scalars]]:
    """The clone, and its error after each epoch."""
    torch.manual_seed(place.seed)
    inputs, commands = torch.tensor(shown.inputs), torch.tensor(shown.commands)
    held_out = shown.episode % HELD_OUT == 0
    network = learner.layers([inputs.shape[1], *settings.widths, ACTIONS], nn.ReLU)[:-1]
    optimiser = torch.optim.Adam(
        network.parameters(), settings.lr, weight_decay=settings.weight_decay
    )
    learner.fuse([optimiser])
    live = learner.views({"network": network.state_dict(), "optimiser": optimiser.state_dict()})

    def error(rows: np.ndarray) -> torch.Tensor:
        return nn.functional.mse_loss(network(inputs[rows]), commands[rows])

    def epoch(state: dict[str, np.ndarray], index: int) -> tuple[Any, list[Scalars]]:
        learner.write(live, state)
        rows = np.random.default_rng([place.seed, index]).permutation(np.flatnonzero(~held_out))
        for start in range(0, len(rows), settings.batch):
            optimiser.zero_grad()
            torch.autograd.backward(error(rows[start : start + settings.batch]))
            optimiser.step()
        with torch.no_grad():
            return live, [{"step": index + 1, "held_out_error": error(held_out).item()}]

    last, history = loop.train(place, live, epoch, settings.epochs)
    learner.write(live, last)
    return Policy("clone", learner.arrays_of("actor", network)), history


def demonstrate(job: Job[Demonstrating]) -> None:
    """The dataset stage. A run with no usable plan writes only why."""

    def record(run: Run) -> None:
        episodes = episodes_for(job.settings.problem, run.seed, job.inputs["plans"])
        if not isinstance(episodes, GuidedEpisodes):
            explain(run, str(episodes))
        elif shown := demonstrations(episodes, run.seed, job.settings.episodes):
            safetensors.numpy.save_file(shown._asdict(), run.out / DEMONSTRATIONS, {"format": "1"})
        else:
            explain(run, NOTHING_TO_CLONE)

    job.each_seed(record)


@learner.without_denormals()
def clone(job: Job[Cloning]) -> None:
    def clone_seed(run: Run) -> None:
        path = folder_for(job.inputs["demonstrations"], run.seed) / DEMONSTRATIONS
        if not path.exists():
            return explain(run, "there are no demonstrations")
        shown = Demonstrations(**safetensors.numpy.load_file(path))
        policy, history = imitate(run, shown, job.settings.clone)
        policy.require_finite()
        policy.save(run.out)
        return write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(clone_seed)
