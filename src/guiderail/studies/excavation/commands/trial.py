"""Episodes outside the DAG, for `guiderail excavation run`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from typing import Any

from guiderail.envs.excavation.site import Map
from guiderail.studies.excavation.config import ExcavationArm, ExcavationConfig
from guiderail.studies.excavation.evaluation.episode import Case, Episode
from guiderail.studies.excavation.evaluation.shift import Shift
from guiderail.studies.excavation.guidance import guides, model_guides, partitioner
from guiderail.studies.excavation.guidance.model_partitions import by_a_model
from guiderail.studies.excavation.guidance.moment import Guide
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.settings import BACKEND, condition_of
from guiderail.study import Model

SEED_STRIDE = 1000  # episode i has the seed plus this many times i, as in the original


@dataclass(frozen=True)
class Trial:
    config: ExcavationConfig  # its policy's `file` is the one that drives, if any does
    arm: ExcavationArm
    maps: Mapping[str, Sequence[Map]]
    seed: int
    episodes: int

    def run(self, model: Model | None, filming: bool) -> Iterator[Episode]:
        """They take the levels in turn, and in each the maps in turn. The first may be filmed."""
        config, asking = self.config, self.config.asking(self.arm)
        policy = Policy.load(config.policy.file) if config.policy.file else None
        prompts = Prompts.of(asking) if asking else None
        cases = self._cases(model, prompts)
        guide: Guide = guides.Rule()
        if model and prompts and self.arm.asks_in_episodes:
            guide = model_guides.asking(model, prompts, config.delegation)
        shift = Shift(config.working(self.arm), config.interventions_of(self.arm)[0], guide, policy)
        by_size = sorted(cases, key=lambda case: case.map.size)
        return shift.work(by_size, cases[0] if filming else None)

    def row(self, episode: Episode) -> dict[str, Any]:
        return {
            "study": "excavation",
            "task": episode.case.level,
            "backend": BACKEND,
            "condition": condition_of(self.config.interventions_of(self.arm)[0]),
            "arm": "unguided" if self.arm.guide == "none" else self.arm.guide,
            "seed": self.seed,
            "episode": (episode.case.seeds[0] - self.seed) // SEED_STRIDE,
            "map": episode.case.number,
            **episode.measures,
        }

    def _cases(self, model: Model | None, prompts: Prompts | None) -> list[Case]:
        levels = enumerate(islice(cycle(self.maps), self.episodes))
        places = [(level, at // len(self.maps) % len(self.maps[level])) for at, level in levels]
        sites = [
            (self.maps[level][at], (self.seed + SEED_STRIDE * episode,))
            for episode, (level, at) in enumerate(places)
        ]
        ask = partial(by_a_model, model=model, prompts=prompts) if model and prompts else None
        made = partitioner.partitions(self.config.partitioning(self.arm), sites, ask)
        return [
            Case(level, at + 1, map, partition, seeds)
            for (level, at), (map, seeds), partition in zip(places, sites, made, strict=True)
        ]
