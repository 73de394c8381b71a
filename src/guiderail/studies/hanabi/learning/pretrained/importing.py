"""The dataset stages: one imports the whole archive, and others take from it."""

import logging
import shutil
import tempfile
from pathlib import Path

import pandas as pd

from guiderail.errors import GuiderailError
from guiderail.io import read_table, write_table
from guiderail.studies.hanabi.evaluation.search import belief
from guiderail.studies.hanabi.guidance.questions import read_instruction
from guiderail.studies.hanabi.learning import header
from guiderail.studies.hanabi.learning.agents import Agent, load_agent, save_agent
from guiderail.studies.hanabi.learning.pretrained import archive
from guiderail.studies.hanabi.learning.pretrained.networks import imported
from guiderail.studies.hanabi.settings import Adoption, Source
from guiderail.study import Job, seed_folder

CONTENTS = "contents.csv"
SHOWN = 12  # paths, in an error

log = logging.getLogger(__name__)


def everything(job: Job[Source]) -> None:
    """A checkpoint that is refused is listed with its reason, and stops only what asks for it."""
    source = job.settings
    with tempfile.TemporaryDirectory(dir=job.out) as scratch:
        packed, folder = Path(scratch, "models.zip"), Path(scratch, "models")
        if source.file:
            packed = job.files[source.file]
        else:
            archive.download(source, packed)
        archive.unpack(packed, folder, source.max_megabytes)
        paths = sorted(path for path in folder.rglob("*.pthw") if path.is_file())
        rows = [_one(path, folder, job.out / f"{n}.safetensors") for n, path in enumerate(paths)]
    if not rows:
        raise GuiderailError(f"{source.file or source.url}: holds no .pthw file")
    write_table(job.out / CONTENTS, pd.DataFrame(rows))


def _one(path: Path, folder: Path, out: Path) -> dict[str, str]:
    row = {"path": path.relative_to(folder).as_posix(), "kind": "", "file": "", "fault": ""}
    try:
        network = imported(path)
    except GuiderailError as error:
        log.warning("not imported: %s", fault := str(error).replace(f"{folder}/", ""))
        return row | {"kind": "refused", "fault": fault}
    if isinstance(network, Agent):
        save_agent(out, network)
    else:
        belief.save_belief(out, network)
    return row | {"kind": type(network).__name__.lower(), "file": out.name}


def adopt(job: Job[Adoption]) -> None:
    """Lays checkpoints out as a train stage would, so that the later stages need not care."""
    settings, folder = job.settings, job.inputs["pretrained"]
    text = read_instruction(job.files[settings.instruction]) if settings.instruction else ""
    agents = _matching(folder, settings.agents, "agent", len(settings.seeds))
    for seed, path in zip(settings.seeds, agents, strict=True):
        agent = load_agent(path, settings.variant)
        save_agent(job.out / seed_folder(seed) / header.FILE, agent, text)
    if settings.beliefs:
        (path,) = _matching(folder, settings.beliefs, "belief", 1)
        shutil.copyfile(path, job.out / seed_folder(settings.seeds[0]) / belief.FILE)


def _matching(folder: Path, pattern: str, kind: str, count: int) -> list[Path]:
    contents = read_table(folder / CONTENTS)
    named = contents[[Path(path).match(pattern) for path in contents["path"]]]
    named = named[named["kind"].isin([kind, "refused"])].head(count)
    for fault in named["fault"].dropna():
        raise GuiderailError(fault)
    if len(named) < count:
        held = contents.loc[contents["kind"] == kind, "path"]
        raise GuiderailError(
            f"{len(named)} of the archive's {kind}s match '{pattern}', and {count} are needed. "
            f"{folder / CONTENTS} lists all {len(held)}, such as: {', '.join(held.head(SHOWN))}"
        )
    return [folder / file for file in named["file"]]
