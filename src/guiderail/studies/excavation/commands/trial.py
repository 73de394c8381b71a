"""Episodes outside the DAG, for `guiderail excavation run`, and what it shows of them."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from guiderail.envs.excavation import picture
from guiderail.envs.excavation.site import Map
from guiderail.io import write_table
from guiderail.io.text import plain
from guiderail.llm.transcript import usage_in
from guiderail.report.display import dollars, number
from guiderail.stats.statistics import estimate
from guiderail.studies.excavation.commands.original import OriginalConfig
from guiderail.studies.excavation.config import ExcavationArm, ExcavationConfig
from guiderail.studies.excavation.evaluation.episode import Case, Episode
from guiderail.studies.excavation.evaluation.shift import Shift
from guiderail.studies.excavation.guidance.cast import guide_for, states_of
from guiderail.studies.excavation.guidance.cuts import partition_sites
from guiderail.studies.excavation.guidance.model_guides import Writing, chosen
from guiderail.studies.excavation.guidance.model_partitions import by_a_model
from guiderail.studies.excavation.guidance.prompts import Prompts
from guiderail.studies.excavation.learning.policy import Policy
from guiderail.studies.excavation.plots import write_film
from guiderail.studies.excavation.settings import BACKEND, Film, condition_of
from guiderail.study import FigureStyle, Model

SEED_STRIDE = 1000  # episode i has the seed plus this many times i, as in the original
SPREAD = ("coverage", "rounds", "path_efficiency", "workspace_efficiency")
TRANSCRIPT = ".transcript.jsonl"

Asker = Callable[[Path], AbstractContextManager[Model]]  # given where its transcript goes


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
        cast, table, writing = config.cast(self.arm), {}, None
        if model and prompts and config.writes(self.arm):
            writing = Writing(model, prompts, config.delegation)
        elif model and prompts:
            table = dict(chosen(model, prompts, states_of(cast, "model")))
        guide = guide_for(cast, table, writing)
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
        made = partition_sites(self.config.partitioning(self.arm), sites, ask)
        return [
            Case(level, at + 1, map, partition, seeds)
            for (level, at), (map, seeds), partition in zip(places, sites, made, strict=True)
        ]


def statistics(episodes: pd.DataFrame) -> str:
    """By level: completion with its 95% interval over episodes, and means with their deviations."""
    levels = list(episodes.groupby("task", sort=False))
    if len(levels) > 1:
        levels.append(("all", episodes))
    rows = {}
    for level, table in levels:
        mean, low, high = estimate(table["completed"].to_numpy(float), yes_or_no=True)
        interval = f" ({low:.0%} to {high:.0%})" if low is not None and len(table) > 1 else ""
        completed = f"{table['completed'].sum()} of {len(table)}, {mean:.0%}{interval}"
        rows[level] = {"completed": completed} | {name: _spread(table[name]) for name in SPREAD}
    return pd.DataFrame.from_dict(rows, orient="index").to_string()


def _spread(values: pd.Series) -> str:
    known = values.dropna().astype(float)
    if len(known) < 2:
        return number(known.mean()) if len(known) else "-"
    return f"{number(known.mean())} +- {number(known.std())}"


def costs(episodes: pd.DataFrame, transcript: Path) -> Iterator[str]:
    if transcript.exists():
        used = usage_in(transcript)
        tokens, price = used.input_tokens + used.output_tokens, dollars(used.list_price_usd)
        yield f"{used.calls:,} model calls, {tokens:,} tokens, {price} at list price"
        counts = episodes["partition"].value_counts().items()
        yield "partitions: " + ", ".join(f"{count:,} {outcome}" for outcome, count in counts)
    for name in ("invalid_replies", "fallbacks", "interventions"):
        if count := episodes[name].sum():
            yield f"{name}: {count:,}"


def _about(trial: Trial) -> str:
    working, model = trial.config.working(trial.arm), trial.arm.answered_by
    return (
        f"machines: {working.machines}; partition: {trial.config.partitioning(trial.arm).method}; "
        f"driver: {trial.config.policy.file or 'the scripted planner'}; "
        f"model: {model.name if model else 'none'}; steps: {working.max_steps}"
    )


def _draw(episode: Episode, out: Path, original: OriginalConfig, film: Film) -> None:
    level, place, map, partition, _ = episode.case
    if original.visualize_partitions:
        image = picture.draw(episode.snapshots[0], picture.PIXELS // map.size, partition.boxes)
        image.save(out.with_suffix(".png"))
    if original.save_video:
        digs = {f"{level} {place}": (episode.snapshots, partition.boxes)}
        write_film(out.with_suffix(".gif"), digs, film, FigureStyle())


def report(trial: Trial, asking: Asker | None, out: Path | None, original: OriginalConfig) -> None:
    """Pictures of the first episode, and the model's transcript, go beside the table."""
    print(plain(_about(trial)), file=sys.stderr)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory() as folder:
        transcript = (out if out and asking else Path(folder, "run")).with_suffix(TRANSCRIPT)
        rows = []
        with asking(transcript) if asking else nullcontext() as model:
            for episode in trial.run(model, bool(out) and original.use_rendering):
                rows.append(trial.row(episode))
                if out and episode.snapshots:
                    _draw(episode, out, original, trial.config.film)
        table = pd.DataFrame(rows).sort_values("episode")
        if out:
            write_table(out, table)
        if original.compute_bench_stats:
            print(plain("\n".join([statistics(table), *costs(table, transcript)])))
