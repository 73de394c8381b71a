"""One run of either learner, round by round."""

from importlib import import_module
from typing import Any

import jax
import numpy as np

from guiderail.rl import loop, ppo, schedule
from guiderail.rl.checkpoint import Scalars
from guiderail.studies.hanabi import matches
from guiderail.studies.hanabi.agents import Agent
from guiderail.studies.hanabi.settings import Ppo, Training
from guiderail.studies.hanabi.variants import VARIANTS


def learn(
    place: loop.Place, settings: Training, start: Agent | None, prior: np.ndarray | None
) -> tuple[Agent, list[Scalars]]:
    """The last agent, never the best: choosing by test scores would flatter it."""
    variant, learner = VARIANTS[settings.variant], settings.learner
    method = import_module(learner.MODULE)
    weights_key, begin_key, key = jax.random.split(jax.random.key(place.seed), 3)
    first = start or Agent.new(variant, settings.network, weights_key)
    logits = np.zeros(first.bonus.shape, np.float32) if prior is None else learner.beta * prior
    logits = logits.astype(np.float32)

    def agent_at(progress: Any, index: int) -> Agent:
        """instructQ keeps the prior in its choices. instructPPO has it only in its loss."""
        pull = 0 if isinstance(learner, Ppo) else strength(index)
        return Agent(variant, settings.network, progress.learning.params, pull * logits)  # type: ignore[arg-type]

    def strength(index: int) -> float:
        return 0.0 if prior is None else schedule.stepped(learner.strength, index / learner.rounds)

    def test(progress: Any, index: int, done: int) -> Scalars:
        agent = agent_at(progress, index)
        found = matches.match(variant, agent, agent, settings.test_games, matches.CURVES)
        habits = matches.habits(variant, found.games)
        return {
            "step": done * learner.updates,
            "self_play": float(found.scores.mean()),
            "bomb_outs": float(found.bombed.mean()),
            "colour_hints": round(habits["colour_hints"], 6),
        }

    def one_round(progress: Any, index: int) -> tuple[Any, list[Scalars]]:
        rows = [test(progress, 0, 0)] if index == 0 else []
        share, agent = index / learner.rounds, agent_at(progress, index)
        lr = learner.lr * schedule.ramp(1 - share, learner.lr_decay)
        rest = schedule.ramp(share, learner.bomb_ramp), jax.random.fold_in(key, index)
        if isinstance(learner, Ppo):
            entropy = schedule.stepped(learner.entropy, share) if prior is None else 0.0
            weights = ppo.Weights(lr, entropy, strength(index))
            progress = method.train_round(progress, agent, learner, logits, weights, *rest)
        else:
            progress = method.train_round(progress, agent, learner, lr, *rest)
        if (
            index + 1
        ) * settings.tests // learner.rounds > index * settings.tests // learner.rounds:
            rows.append(test(progress, index, index + 1))
        return jax.block_until_ready(progress), rows  # type: ignore[no-untyped-call]

    progress = jax.jit(method.begin, static_argnums=1)(first, learner, begin_key)
    progress, history = loop.train(place, progress, one_round, learner.rounds)
    return agent_at(progress, learner.rounds - 1), history
