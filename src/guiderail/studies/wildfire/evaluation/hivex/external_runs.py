"""Cards for runs on HIVEX's Unity builds that guiderail did not train."""

import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from guiderail.envs.wildfire.tasks import Rewards
from guiderail.errors import GuiderailError, suggest
from guiderail.studies.wildfire.evaluation.hivex import cards, runs
from guiderail.studies.wildfire.evaluation.hivex.best import Best
from guiderail.studies.wildfire.evaluation.hivex.environments import ENVIRONMENTS


def write_cards(found: Sequence[Best], out: Path, name: str, rewards: Rewards) -> Iterator[str]:
    """Says what it writes. It writes none unless all can be, and replaces nothing."""
    if not re.fullmatch(r"[A-Za-z0-9_]+([.-][A-Za-z0-9_]+)*", name):
        raise GuiderailError(f"--name '{name}' may have letters, digits and _, joined by - or .")
    folders = [out / cards.card_name(best, name, "unity") for best in found]
    for best, folder in zip(found, folders, strict=True):
        _require_hivex(best)
        if folder.exists():
            raise GuiderailError(f"{folder} exists already; remove it, or give another --cards")
    out.mkdir(parents=True, exist_ok=True)
    for best, folder in zip(found, folders, strict=True):
        assert best.folder
        places = runs.training_of(best.folder)
        trained = next(filter(Path.is_dir, places), None)
        if trained and out.resolve().is_relative_to(trained):
            raise GuiderailError(f"--cards lies in {trained}, which is to be copied; give another")
        with TemporaryDirectory(dir=out, prefix=".") as scratch:
            draft = Path(scratch, "card")
            if trained:
                shutil.copytree(trained, draft)
            front = cards.front_matter(best, name, "unity", rewards)
            cards.write_card(draft, front, _text(best, trained))
            draft.rename(folder)
        lacking = f", with no checkpoint: there is no {' or '.join(map(str, places))}"
        yield f"wrote {folder}" + lacking * (not trained)


def _require_hivex(best: Best) -> None:
    assert best.folder
    environment = best.environment
    if not environment.short:
        hint = suggest(environment.name, ENVIRONMENTS)
        raise GuiderailError(f"{best.folder}: HIVEX has no environment of this name; {hint}")
    if best.task >= len(environment.tasks):
        raise GuiderailError(f"{best.folder}: {environment.title} has no task {best.task}")
    if (best.level is None) == bool(environment.varies):
        wanted = f"its `{environment.varies}`" if environment.varies else "no level"
        raise GuiderailError(f"{best.folder}: the name of such a run should give {wanted}")
    if not environment.tags & best.statistics.keys():
        raise GuiderailError(f"{best.folder}: has none of the metrics of {environment.title}")
    if (best.folder / runs.STATUS).exists():  # it may be our simulator's, and no score on Unity
        raise GuiderailError(
            f"{best.folder}: guiderail made this run, and its card is in leaderboard/wildfire/cards"
        )


def _text(best: Best, trained: Path | None) -> str:
    environment = best.environment
    level = f", {environment.varies} {best.level}" * (best.level is not None)
    holds = f"the files of `{trained.name}`" if trained else "no checkpoint"
    return (
        f"# {environment.title}: {environment.tasks[best.task][0]}{level}\n\n"
        "- Values are the mean and sample standard deviation over the test's points.\n"
        f"- Run {best.run} was chosen as the best on that same test, so they flatter it.\n"
        f"- This repository holds {holds}.\n"
        "- guiderail wrote this card from the run's logs. It did not train or test the policy."
    )
