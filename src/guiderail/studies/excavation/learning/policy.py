"""A network with its weights, and the stage that imports one that was trained elsewhere."""

from pathlib import Path
from typing import Any, NamedTuple, Self

import jax

from guiderail.rl.weights import as_tree, save_tree
from guiderail.studies.excavation.learning import networks
from guiderail.studies.excavation.learning.policy_file import FILE, KEY, Header, read_policy
from guiderail.studies.excavation.learning.settings import Imported, Network
from guiderail.study import Job


class Policy(NamedTuple):
    network: Network
    params: Any

    @classmethod
    def load(cls, path: Path) -> Self:
        network, arrays = read_policy(path)
        like = jax.eval_shape(networks.initialiser(network), jax.random.key(0))
        return cls(network, as_tree(path, arrays, like))

    def save(self, path: Path) -> None:
        save_tree(path, self.params, KEY, Header(network=self.network))


def run_import(job: Job[Imported]) -> None:
    Policy.load(job.files[job.settings.file]).save(job.out / FILE)
