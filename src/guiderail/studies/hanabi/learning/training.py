"""The train stage: runs of either learner, for an arm or for the warm starts that arms share."""

from importlib import import_module
from typing import Any

import jax
import numpy as np
import pandas as pd

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.errors import GuiderailError
from guiderail.io import write_table
from guiderail.rl import loop, ppo
from guiderail.rl.loop import Scalars
from guiderail.rl.schedule import ramp, stepped
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.guidance.prior_file import load_prior
from guiderail.studies.hanabi.guidance.questions import read_instruction
from guiderail.studies.hanabi.learning import header
from guiderail.studies.hanabi.learning.agents import Agent, load_agent, save_agent
from guiderail.studies.hanabi.settings import Ppo, Training
from guiderail.study import Job, Run, folder_for


def learn(
    run: loop.RunContext, settings: Training, start: Agent | None, prior: np.ndarray | None
) -> tuple[Agent, list[Scalars]]:
    """The last agent, never the best: choosing by test scores would flatter it."""
    variant, learner = VARIANTS[settings.variant], settings.learner
    seed = (run.seed + settings.seed_offset) % 2**31
    method = import_module(learner.MODULE)
    weights_key, begin_key, key = jax.random.split(jax.random.key(seed), 3)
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
            random = np.random.default_rng([seed, index])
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
    progress, history = loop.train(run, progress, iteration, learner.iterations)
    return agent_at(progress, learner.iterations - 1), history


def _start(job: Job[Training], seed: int) -> Agent | None:
    if job.settings.start:
        return load_agent(job.files[job.settings.start], job.settings.variant)
    if "start" not in job.inputs:
        return None
    (path,) = folder_for(job.inputs["start"], seed).rglob(header.FILE)
    if (start := load_agent(path)).network != job.settings.network:
        found = start.network.model_dump_json()
        raise GuiderailError(f"the pretrained start has another `network`: {found}")
    return start


def run(job: Job[Training]) -> None:
    settings = job.settings
    text = read_instruction(job.files[settings.instruction]) if settings.instruction else ""

    def train_seed(run: Run) -> None:
        prior = None
        if "prior" in job.inputs:
            prior = np.array(load_prior(folder_for(job.inputs["prior"], run.seed)))
        agent, history = learn(run, settings, _start(job, run.seed), prior)
        save_agent(run.out / header.FILE, agent, text)
        write_table(run.out / "curve.csv", pd.DataFrame(history))

    job.each_seed(train_seed)
