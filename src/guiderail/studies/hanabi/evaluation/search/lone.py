"""Belief and search for one player, outside any experiment."""

import hashlib
import shutil
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd

from guiderail.envs.hanabi.variants import Variant
from guiderail.errors import GuiderailError
from guiderail.io.files import digest
from guiderail.stats.statistics import estimate
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.search import belief_training, trials
from guiderail.studies.hanabi.evaluation.search.belief import Belief, load_belief, save_belief
from guiderail.studies.hanabi.evaluation.search.settings import Believing, Sparta
from guiderail.studies.hanabi.evaluation.search.sparta import Searcher
from guiderail.studies.hanabi.learning.agents import Player


def train_belief(
    variant: Variant, policy: Player, settings: Believing, seed: int, out: Path
) -> Belief:
    """Its checkpoints lie beside `out` until it ends, so that the same training can resume."""
    weights = [hashlib.sha256(np.asarray(x).tobytes()).hexdigest() for x in jax.tree.leaves(policy)]
    key = digest([variant.name, weights, settings.model_dump(), seed])
    folder = out.with_name(f"{out.name}.unfinished-{key[:12]}")
    run = SimpleNamespace(seed=seed, checkpoints=folder / "checkpoints", events=folder / "events")
    save_belief(out, belief := belief_training.learn(run, variant, policy, settings))
    shutil.rmtree(folder)
    return belief


def cross_entropy(belief: Belief, policy: Player, games: int) -> pd.DataFrame:
    """In nats a card, by the model and by counting, over games that training never saw."""
    table = belief_training.tested(belief, policy, games)
    nats = {name: np.average(table[name], weights=table["cards"]) for name in ("belief", "counts")}
    return pd.DataFrame([{"games": games} | nats]).round(4)


def named_belief(path: Path, variant: Variant) -> Belief:
    found: object
    if path.suffix.lower() == ".pthw":
        from guiderail.studies.hanabi.learning.pretrained.networks import imported

        found = imported(path)
    else:
        found = load_belief(path)
    if not isinstance(found, Belief) or found.variant != variant:
        raise GuiderailError(f"{path}: is no belief model for the {variant.name} game")
    return found


def gain(
    belief: Belief, policy: Player, partner: Player, settings: Sparta, deals: int
) -> pd.DataFrame:
    """Both mean scores, and their difference with its 95% interval over the deals."""
    variant, scores = belief.variant, []
    for deal in range(deals):
        ways = trials.Greedy(variant, policy), Searcher(policy, belief, settings)
        scores.append([trials.play(variant, me, partner, deal, matches.SEARCH) for me in ways])
    alone, searching = np.array(scores, float).T
    mean, low, high = estimate(searching - alone)
    row = {"deals": deals, "alone": alone.mean(), "search": searching.mean()}
    return pd.DataFrame([row | {"gain": mean, "low": low, "high": high}]).round(4)
