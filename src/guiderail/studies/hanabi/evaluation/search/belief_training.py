"""Training a belief model on a policy's self-play, and testing it on games that it has not seen."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array

from guiderail.envs.hanabi.variants import Variant
from guiderail.rl import loop, optimiser
from guiderail.rl.loop import Scalars
from guiderail.rl.optimiser import TrainState
from guiderail.rl.schedule import ramp
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.search.belief import FILE, Belief, save_belief
from guiderail.studies.hanabi.evaluation.search.settings import BeliefTraining, Believing
from guiderail.studies.hanabi.learning import games, header
from guiderail.studies.hanabi.learning.agents import Player, load_agent
from guiderail.study import Job, Run, seed_folder

MAX_ROWS = 200  # of scalars in a run


def run(job: Job[BeliefTraining]) -> None:
    def train_seed(run: Run) -> None:
        policy = load_agent(job.inputs["policy"] / seed_folder(run.seed) / header.FILE)
        save_belief(run.out / FILE, learn(run, policy.variant, policy, job.settings.believing))

    job.each_seed(train_seed)


def learn(run: loop.RunContext, variant: Variant, policy: Player, settings: Believing) -> Belief:
    weights_key, key = jax.random.split(jax.random.key(run.seed))
    first: Belief = jax.jit(partial(Belief.new, variant, settings.network))(weights_key)

    def iteration(learning: TrainState, index: int) -> tuple[TrainState, list[Scalars]]:
        lr = settings.lr * ramp(1 - index / settings.iterations, settings.lr_decay)
        learning, nats = _round(
            learning, first, policy, settings, lr, jax.random.fold_in(key, index)
        )
        row = {"step": (index + 1) * settings.minibatches, "cross_entropy": float(nats)}
        return learning, [] if index % -(-settings.iterations // MAX_ROWS) else [row]

    learning, _ = loop.train(
        run, optimiser.init(first.params, settings), iteration, settings.iterations
    )
    return replace(first, params=learning.params)


@partial(jax.jit, static_argnames="settings")
def _round(
    learning: TrainState, belief: Belief, policy: Player, settings: Believing, lr: float, key: Array
) -> tuple[TrainState, Array]:
    def loss(params: Any, played: games.Games) -> tuple[Array, Array]:
        found = replace(belief, params=params).surprise(played)
        of_move = found.model / found.cards.clip(1)
        return of_move.sum(axis=1).mean(), found.model.sum() / found.cards.sum()

    def update(learning: TrainState, played: games.Games) -> tuple[TrainState, Array]:
        grads, nats = jax.grad(loss, has_aux=True)(learning.params, played)
        return optimiser.apply_gradients(learning, grads, lr, settings), nats

    played = games.explore(belief.variant, policy, settings, key)
    parts = jax.tree.map(lambda x: x.reshape(settings.minibatches, -1, x.shape[1]), played)
    learning, nats = lax.scan(update, learning, parts)
    return learning, nats.mean()


def tested(belief: Belief, policy: Player, count: int) -> pd.DataFrame:
    """Cross-entropy a card at each move of greedy self-play, on the evaluation's deals."""
    played = matches.match(belief.variant, policy, policy, count).games
    surprise = jax.jit(Belief.surprise)
    blocks = [
        surprise(belief, games.Games(*(part[at : at + matches.BLOCK] for part in played)))
        for at in range(0, count, matches.BLOCK)
    ]
    model, counts, cards = np.concatenate(blocks, axis=1, dtype=float).sum(axis=1)
    (moves,) = cards.nonzero()
    table = {"move": moves + 1, "cards": cards[moves].astype(int)}
    nats = {"belief": model, "counts": counts}
    return pd.DataFrame(
        table | {name: (sums[moves] / cards[moves]).round(6) for name, sums in nats.items()}
    )
