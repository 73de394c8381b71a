"""The evaluate stages: each arm by itself and with the scripted partner, and arms together."""

import logging
from collections import defaultdict
from itertools import combinations, product
from typing import Any

import numpy as np
import pandas as pd

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.io import read_table, write_table
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.matches import Match
from guiderail.studies.hanabi.evaluation.partner import Partner
from guiderail.studies.hanabi.learning import header
from guiderail.studies.hanabi.learning.agents import Agent, load_agent
from guiderail.studies.hanabi.settings import Entrant, Evaluation
from guiderail.study import Job, seed_folder

CURVE = ["step", "self_play", "bomb_outs", "colour_hints"]

log = logging.getLogger(__name__)


def _agents(job: Job[Evaluation], entrant: Entrant) -> dict[int, Agent]:
    """Without the seeds that a look has cut."""
    folders = {seed: job.inputs[stage] / seed_folder(seed) for seed, stage in entrant.runs.items()}
    return {seed: load_agent(f / header.FILE) for seed, f in folders.items() if f.exists()}


def _run(arm: str, seed: int, task: str = "") -> dict[str, Any]:
    """Tables other than the episodes describe a run whatever its task, and leave that empty."""
    return {"task": task, "backend": "jax", "arm": arm, "seed": seed}


def _pair(one: tuple[str, int], other: tuple[str, int], found: Match) -> dict[str, Any]:
    partner = {"partner_arm": other[0], "partner_seed": other[1], "games": len(found.scores)}
    return _run(*one) | partner | {"score": found.scores.mean(), "bomb_outs": found.bombed.mean()}


def arm(job: Job[Evaluation]) -> None:
    variant, count = VARIANTS[job.settings.variant], job.settings.games
    (entrant,) = job.settings.entrants
    name, agents = entrant.arm, _agents(job, entrant)
    pairs, crossed = [], defaultdict(list)
    for one, other in combinations(agents, 2):
        found = matches.match(variant, agents[one], agents[other], count)
        pairs.append(_pair((name, one), (name, other), found))
        crossed[one].append(found.scores)
        crossed[other].append(found.scores)

    tables: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for seed, agent in agents.items():
        alone = matches.match(variant, agent, agent, count)
        pairs.append(_pair((name, seed), (name, seed), alone))
        habits = matches.habits(variant, alone.games)
        for task, rule in entrant.tasks.items():
            episodes = _run(name, seed, task) | {"episode": range(count)}
            if rule:
                told = Partner.told(variant, rule)
                episodes["partner_score"] = matches.match(variant, agent, told, count).scores
            episodes["self_play"] = alone.scores
            if crossed:
                episodes["cross_play"] = np.mean(crossed[seed], axis=0)
            episodes["bomb_outs"] = alone.bombed.astype(int)
            if rule:
                episodes["instructed_hints"] = habits[f"{rule}_hints"]
                episodes["hints_followed"] = habits[f"follow_{rule}"]
            tables["episodes"].append(pd.DataFrame(episodes))
        run = _run(name, seed)
        tables["habits"].append(pd.DataFrame([run | matches.outcome(variant, alone) | habits]))
        counts = matches.action_counts(variant, alone.games).melt(
            value_name="count", ignore_index=False
        )
        tables["action_counts"].append(pd.DataFrame(run | dict(counts.reset_index())))
        path = job.inputs[entrant.runs[seed]] / seed_folder(seed) / "curve.csv"
        curve = read_table(path) if path.exists() else pd.DataFrame(columns=CURVE)  # if pretrained
        tables["curves"].append(pd.DataFrame(run | dict(curve)))
        log.info("seed %d: self-play %.2f", seed, alone.scores.mean())
    tables["cross_play"].append(pd.DataFrame(pairs))
    for table, parts in tables.items():
        write_table(job.out / f"{table}.csv", pd.concat(parts))


def between_arms(job: Job[Evaluation]) -> None:
    variant, rows = VARIANTS[job.settings.variant], []
    agents = {entrant.arm: _agents(job, entrant) for entrant in job.settings.entrants}
    for one, other in combinations(agents, 2):
        for (a, first), (b, second) in product(agents[one].items(), agents[other].items()):
            found = matches.match(variant, first, second, job.settings.games)
            rows.append(_pair((one, a), (other, b), found))
        log.info("%s has played with %s", one, other)
    write_table(job.out / "cross_play.csv", pd.DataFrame(rows))
