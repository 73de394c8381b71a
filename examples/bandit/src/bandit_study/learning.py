"""The train and evaluate stages. The policy is a table of logits, which PPO trains."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

from bandit_study.settings import Evaluation, Training
from bandit_study.shop import BUYS, TOOLS
from guiderail.guidance import PriorSmoothing
from guiderail.io import labelled, read_arrays, read_table, write_arrays, write_table
from guiderail.rl import PpoSettings, loop, optimiser, ppo
from guiderail.study import Job, Run, evaluate_each_seed, folder_for

SHAPING = PriorSmoothing(temperature=1, floor=0.05)


@partial(jax.jit, static_argnums=0)
def _iterate(
    settings: PpoSettings, state: Any, log_prior: Any, kl_weight: float, key: jax.Array
) -> tuple[Any, ...]:
    def output(params: Any, inputs: Any) -> ppo.PolicyOutput:
        job, tool = inputs
        logits, value = params["logits"][job], params["value"][job]
        return ppo.categorical(logits, value, jnp.array(True), tool, log_prior[job])

    def serve(_: None, key: jax.Array) -> tuple[None, ppo.Transition]:
        arriving, offering, buying = jax.random.split(key, 3)
        job = jax.random.randint(arriving, (settings.num_envs,), 0, len(TOOLS))
        tool = jax.random.categorical(offering, state.params["logits"][job])
        sale = jax.random.bernoulli(buying, jnp.asarray(BUYS)[job, tool]).astype(float)
        taken = output(state.params, (job, tool))
        return None, ppo.Transition((job, tool), taken.log_prob, taken.value, sale, job >= 0)

    serving, shuffling = jax.random.split(key)
    keys = jax.random.split(serving, settings.num_steps)
    _, batch, steps = ppo.collect(
        serve, lambda _: jnp.zeros(settings.num_envs), None, keys, settings
    )
    order = ppo.permutations(shuffling, settings.batch_size, settings.epochs)
    coefficients = ppo.Coefficients(settings.lr, settings.entropy, kl_weight)
    return *ppo.update(state, batch, output, order, settings, coefficients), steps.reward.mean()


def train(job: Job[Training]) -> None:
    settings = job.settings

    def train_seed(run: Run) -> None:
        log_prior = np.zeros_like(BUYS)
        if "advice" in job.inputs:
            advice = read_arrays(folder_for(job.inputs["advice"], run.seed) / "advice.npz")
            log_prior = np.log(SHAPING.probs(advice["advice"]))

        def iterate(state: Any, index: int) -> tuple[Any, list[loop.Scalars]]:
            key = jax.random.fold_in(jax.random.key(run.seed), index)
            given = state, log_prior, settings.kl_weight, key
            state, diagnostics, sales = _iterate(settings.ppo, *given)
            step = (index + 1) * settings.ppo.batch_size
            return state, [{"step": step, "sales": float(sales)}, ppo.logged(step, diagnostics)]

        params = {"logits": jnp.zeros(BUYS.shape), "value": jnp.zeros(len(TOOLS))}
        start = optimiser.init(params, settings.ppo)
        state, curve = loop.train(run, start, iterate, settings.iterations)
        write_arrays(run.out / "policy.npz", probs=jax.nn.softmax(state.params["logits"]))
        write_table(run.out / "curve.csv", pd.DataFrame(curve))

    job.each_seed(train_seed)


def evaluate(job: Job[Evaluation]) -> None:
    def test_seed(run: Run) -> dict[str, pd.DataFrame]:
        folder = folder_for(job.inputs["train"], run.seed)
        sales = (read_arrays(folder / "policy.npz")["probs"] * BUYS).sum(axis=1)
        episodes = pd.DataFrame({"episode": range(len(TOOLS)), "sales": sales})
        own = partial(labelled, task="shop", backend="jax", arm=job.settings.arm, seed=run.seed)
        return {"episodes": own(episodes), "curves": own(read_table(folder / "curve.csv"))}

    evaluate_each_seed(job, test_seed, "episodes", "curves")
