"""What `guiderail excavation run` prints, writes and draws of its episodes."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from guiderail.envs.excavation import picture
from guiderail.io import write_table
from guiderail.io.text import plain
from guiderail.llm.transcript import usage_in
from guiderail.report.display import dollars, number
from guiderail.stats.statistics import estimate
from guiderail.studies.excavation.commands.original import OriginalConfig
from guiderail.studies.excavation.commands.trial import Trial
from guiderail.studies.excavation.evaluation.episode import Episode
from guiderail.studies.excavation.figures import animation
from guiderail.studies.excavation.figures.settings import Film
from guiderail.study import FigureStyle, Model

SPREAD = ("coverage", "rounds", "path_efficiency", "workspace_efficiency")
TRANSCRIPT = ".transcript.jsonl"

Asker = Callable[[Path], AbstractContextManager[Model]]  # given where its transcript goes


def statistics(episodes: pd.DataFrame) -> str:
    """By level: completion with its 95% interval over episodes, and means with their deviations."""
    levels = list(episodes.groupby("task", sort=False))
    rows = {}
    for level, own in levels + [("all", episodes)] * (len(levels) > 1):
        mean, low, high = estimate(own["completed"].to_numpy(float), yes_or_no=True)
        interval = f" ({low:.0%} to {high:.0%})" if low is not None and len(own) > 1 else ""
        completed = f"{own['completed'].sum()} of {len(own)}, {mean:.0%}{interval}"
        rows[level] = {"completed": completed} | {name: _spread(own[name]) for name in SPREAD}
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
        boxes = [region.box for region in partition.regions]
        image = picture.draw(episode.snapshots[0], picture.PIXELS // map.size, boxes)
        image.save(out.with_suffix(".png"))
    if original.save_video:
        digs = {f"{level} {place}": (episode.snapshots, partition.regions)}
        animation.write(out.with_suffix(".gif"), digs, film, FigureStyle())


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
