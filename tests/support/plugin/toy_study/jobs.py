import time
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy

from guiderail.pipeline.reads.events import unheard
from guiderail.rl import loop
from guiderail.study import Question, seed_folder

WIDTH = 128
# While this file exists, training creeps on from its third chunk, so that a test can interrupt it.
DAWDLE = Path("dawdle")


def loss(weights, x):
    hidden = jnp.tanh(jnp.tanh(x @ weights["first"]) @ weights["second"])
    return ((hidden.mean(axis=1) - jnp.sin(x.sum(axis=1))) ** 2).mean()


@jax.jit
def descend(weights, key, rate):
    value, slope = jax.value_and_grad(loss)(weights, jax.random.normal(key, (2048, WIDTH)))
    return jax.tree.map(lambda w, g: w - rate * g, weights, slope), value


def train(job):
    def one_seed(run):
        keys = jax.random.split(jax.random.key(run.seed), 3)
        start = {
            name: jax.random.normal(key, (WIDTH, WIDTH)) / 11
            for name, key in zip(("first", "second"), keys, strict=False)
        }

        def chunk(weights, index):
            with unheard():  # it changes no result
                dawdles = DAWDLE.exists()
            if index >= 2 and dawdles:
                time.sleep(1)
                Path("dawdling").touch()
            rate = 0.1
            if job.settings.asks:
                (scores,) = run.model.choose([Question(f"Step {index}: how fast?", ("1", "2"))])
                rate += 0.1 * scores.probabilities[1]
            weights, value = descend(weights, jax.random.fold_in(keys[2], index), rate)
            return weights, [{"step": index, "loss": float(value)}]

        weights, history = loop.train(run, start, chunk, job.settings.chunks)
        safetensors.numpy.save_file(jax.tree.map(np.asarray, weights), run.out / "w.safetensors")
        (run.out / "loss.txt").write_text(repr(history[-1]["loss"]))

    job.each_seed(one_seed)


def evaluate(job):
    task, arm = job.settings.task, job.settings.arm
    rows = ["task,backend,condition,arm,seed,episode,loss"]
    for seed in job.settings.seeds:
        value = (job.inputs["train"] / seed_folder(seed) / "loss.txt").read_text()
        rows += [f"{task},jax,{help},{arm},{seed},0,{value}" for help in ("help_on", "help_off")]
    (job.out / "episodes.csv").write_text("\n".join(rows))
