"""The runs behind a result: each one's folder, policy and film."""

import shutil
import weakref
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING, Any, NamedTuple

from guiderail.envs import Task
from guiderail.envs.adapters.spec import EnvSpec
from guiderail.envs.adapters.user.user_code import Given, giving
from guiderail.errors import GuiderailError, suggest
from guiderail.io.tables import read_table
from guiderail.pipeline.plan.nodes import Node, Plan
from guiderail.report.terms import FigureStyle, arm_label
from guiderail.study import seed_folder

if TYPE_CHECKING:
    from guiderail.experiment.policies import TrainedPolicy


class Scratch:
    """A folder that lasts as long as this object."""

    def __init__(self) -> None:
        self.path = Path(mkdtemp(prefix="guiderail-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


class Found(NamedTuple):
    seed: int
    folder: Path  # of its training
    tested: Path  # the folder of its evaluate stage
    spec: EnvSpec


@dataclass(frozen=True)
class TrainedRuns:
    plan: Plan
    functions: Given
    scratch: Scratch | None  # which holds the plan's folders, if the call had none

    @property
    def kept(self) -> bool:
        return self.scratch is None

    def __getstate__(self) -> dict[str, Any]:
        """A result can be pickled whatever its functions are. It then has only those with names."""
        return vars(self) | {"functions": {}}

    def find(self, arm: str, seed: int | None, task: str | None) -> Found:
        tests = [node for node in self.plan.nodes.values() if "train" in node.needs]
        tests = _with(tests, "name", task, "task")
        tests = _with([node for node in tests if not node.interim], "arm", arm, "arm")
        seeds = {
            own: node
            for node in tests
            for own in node.seeds
            if (self.plan.folder(node) / seed_folder(own)).exists()  # a look may have stopped it
        }
        if seeds and seed is None:
            seed = min(seeds)
        if seed is None or seed not in seeds:
            raise GuiderailError(
                f"seed: '{arm}' has no seed {seed!r}; it has {sorted(seeds)!r:.200}"
            )
        node = seeds[seed]
        trained = self.plan.folder(self.plan.nodes[node.needs["train"]]) / seed_folder(seed)
        spec = EnvSpec.model_validate(node.recipe.settings["task"])
        return Found(seed, trained, self.plan.folder(node), spec)

    def policy(self, arm: str, seed: int | None, task: str | None) -> "TrainedPolicy":
        from guiderail.experiment.policies import load_policy

        run = self.find(arm, seed, task)
        episodes = read_table(run.tested / seed_folder(run.seed) / "episodes.csv")
        greedy = "greedy" in episodes and bool(episodes["greedy"].iloc[0])
        with giving(self.functions):
            return load_policy(run.folder, greedy=greedy, seed=run.seed, task=Task.of(run.spec))

    def film(self, arms: Sequence[str], path: Path, seed: int | None, task: str | None) -> None:
        from guiderail.experiment.films import write_film
        from guiderail.studies.gymnasium.jobs.filming import recorded

        if path.suffix.lower() != ".gif" or not arms:
            raise GuiderailError(f"{path}: a film needs some arm, and a name that ends in .gif")
        first = self.find(arms[0], seed, task)
        runs = {arm_label(arm): self.find(arm, first.seed, task) for arm in arms}
        episodes = {title: recorded(run.tested, run.seed) for title, run in runs.items()}
        path.parent.mkdir(parents=True, exist_ok=True)
        with giving(self.functions):
            write_film(path, Task.of(first.spec), first.seed, episodes, FigureStyle())


def _with(nodes: list[Node], key: str, wanted: str | None, argument: str) -> list[Node]:
    """Those whose settings have that value. None stands for the only one."""
    known = {node.recipe.settings[key] for node in nodes}
    if wanted is None and len(known) > 1:
        raise GuiderailError(f"{argument}: name one of {', '.join(sorted(known))}")
    if wanted is not None and wanted not in known:
        raise GuiderailError(
            f"{argument}: none was trained as {wanted!r}; {suggest(str(wanted), known)}"
        )
    return [node for node in nodes if wanted in (None, node.recipe.settings[key])]
