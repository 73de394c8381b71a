"""What a console flies, from its command line, and how to fly the same again."""

import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Self

from guiderail.errors import GuiderailError, suggest
from guiderail.studies.wildfire.config import WildfireConfig
from guiderail.studies.wildfire.settings import WEIGHTS, Dataset, Phase, Training
from guiderail.studies.wildfire.stages import stages
from guiderail.study import Workspace, seed_folder

if TYPE_CHECKING:
    from guiderail.studies.wildfire.learning.flight import Pilot

STUDY = "wildfire"
SCRIPTED = "scripted"


@dataclass(frozen=True)
class Setup:
    config: WildfireConfig
    results: Path
    arm: str
    seed: int
    policy: str | None  # a checkpoint or `SCRIPTED`, in place of the arm's own

    @classmethod
    def of(
        cls,
        project: Workspace,
        experiment: str | None,
        arm: str | None,
        seed: int | None,
        policy: str | None,
    ) -> Self:
        checkpoint = Path(policy).resolve() if policy and policy != SCRIPTED else None
        config: WildfireConfig = project.config(STUDY, experiment)
        arm, seed = arm or next(iter(config.arms_to_run)), config.seeds[0] if seed is None else seed
        if arm not in config.arms_to_run:
            raise GuiderailError(f"there is no arm '{arm}'; {suggest(arm, config.arms_to_run)}")
        policy = str(_from_root(checkpoint)) if checkpoint else policy
        return cls(config, project.results(experiment), arm, seed, policy)

    @property
    def training(self) -> Training:
        settings = self.config.arms_to_run[self.arm]
        return self.config.training(settings, next(self.config.scenarios(settings)), (self.seed,))

    def dataset(self, phase: Phase) -> Dataset:
        return self.config.dataset(self.training.scenario, phase)

    def pilot(self) -> tuple["Pilot", bool]:
        """The one to test, and whether it needs the camera."""
        from guiderail.studies.wildfire.evaluation.pilots import scripted_pilot
        from guiderail.studies.wildfire.learning.policy import Policy

        if self.policy == SCRIPTED:
            return scripted_pilot, self.training.network.camera
        loaded = Policy.load(Path(self.policy) if self.policy else self._trained())
        return loaded.pilot(self.seed), loaded.network.camera

    def _trained(self) -> Path:
        runs = (s for s in stages(self.config) if s.kind == "train" and s.arm == self.arm)
        names = (run.name for run in runs if self.seed in run.settings.model_dump()["seeds"])
        path = self.results / STUDY / "train" / next(names, self.arm) / seed_folder(self.seed)
        if not (path := path / WEIGHTS).is_file():
            raise GuiderailError(
                f"there is no {path}; run `snakemake {STUDY}`, or give --train or "
                f"--policy {SCRIPTED}"
            )
        return path

    def about(self, *, train: bool) -> str:
        tested = "the scripted pilot" if self.policy == SCRIPTED else self.policy or self.arm
        doing = f"Testing {tested}"
        if train:
            doing = f"Training with the settings of {self.arm}; you see one of its environments"
        scenario = self.training.scenario
        return f"{doing}. Seed {self.seed}, task {scenario.name}, backend {scenario.backend}."

    def as_arm(self, log: Path) -> str:
        """With whatever the console's arm has in place of the study's settings."""
        settings = self.config.arms_to_run[self.arm]
        keys = settings.model_dump(include={"rewards", "network", "ppo"}, exclude_defaults=True)
        if (mode := self.config.mode_of(settings)) != self.config.override_mode:
            keys["override_mode"] = mode
        arm = json.dumps({"guide": "human", "file": str(log)} | keys)
        return f"add this arm, and look at its seed {self.seed}: human: {arm}"

    def as_command(self, log: Path, experiment: str | None) -> str:
        flown = ["--arm", self.arm, "--seed", str(self.seed)]
        flown += ["--policy", self.policy] if self.policy else []
        flown += ["--experiment", experiment] if experiment else []
        return "run: " + shlex.join(["guiderail", STUDY, "replay", str(log), *flown])


@contextmanager
def new_log(log: Path) -> Iterator[Path]:
    """It is made at once, so that no other console takes the name, and removed if left empty."""
    if log.suffix != ".jsonl":
        raise GuiderailError(f"{log}: the name of a log should end in .jsonl")
    for path in filter(Path.exists, map(log.with_suffix, (".jsonl", ".csv", ".safetensors"))):
        raise GuiderailError(f"{path} exists already; give --log another name")
    log.parent.mkdir(parents=True, exist_ok=True)
    log.touch(exist_ok=False)
    try:
        yield _from_root(log)
    finally:
        if log.exists() and not log.stat().st_size:
            log.unlink()


def _from_root(path: Path) -> Path:
    """Where it can be, since that is how an arm names a file."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path
