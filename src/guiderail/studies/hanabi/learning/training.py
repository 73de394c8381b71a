"""One run of either learner, iteration by iteration."""

from importlib import import_module
from typing import Any

import jax
import numpy as np

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.rl import loop, ppo, ramp, stepped
from guiderail.rl.loop import Scalars
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.learning.agents import Agent
from guiderail.studies.hanabi.settings import Ppo, Training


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
        weight = 0 if isinstance(learner, Ppo) else strength(index)
        return Agent(variant, settings.network, progress.learning.params, weight * logits)  # type: ignore[arg-type]

    def strength(index: int) -> float:
        return 0.0 if prior is None else stepped(learner.strength, index / learner.iterations)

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

    def iteration(progress: Any, index: int) -> tuple[Any, list[Scalars]]:
        rows = [test(progress, 0, 0)] if index == 0 else []
        share, agent = index / learner.iterations, agent_at(progress, index)
        lr = learner.lr * ramp(1 - share, learner.lr_decay)
        rest = ramp(share, learner.bomb_ramp), jax.random.fold_in(key, index)
        if isinstance(learner, Ppo):
            entropy = stepped(learner.entropy, share) if prior is None else 0.0
            random = np.random.default_rng([place.seed, index])
            order = ppo.permutations(random, learner.items, learner.epochs)
            given = logits, ppo.Coefficients(lr, entropy, strength(index)), order
            progress, diagnostics = method.train_iteration(progress, agent, learner, *given, *rest)
            rows.append(ppo.logged((index + 1) * learner.updates, diagnostics))
        else:
            progress = method.train_iteration(progress, agent, learner, lr, *rest)
        before, now = (done * settings.tests // learner.iterations for done in (index, index + 1))
        if now > before:
            rows.append(test(progress, index, index + 1))
        return jax.block_until_ready(progress), rows  # type: ignore[no-untyped-call]

    progress = jax.jit(method.begin, static_argnums=1)(first, learner, begin_key)
    progress, history = loop.train(place, progress, iteration, learner.iterations)
    return agent_at(progress, learner.iterations - 1), history
