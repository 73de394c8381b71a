"""Where the paper's checkpoints come from, and which of them a stage takes."""

from pathlib import Path
from typing import Annotated

from pydantic import Field

from guiderail.envs.hanabi.variants import VariantName
from guiderail.io.settings import ProjectFile
from guiderail.study import Settings

# The end of a path in the archive, in which * stands for any part of a name.
Pattern = Annotated[str, Field(max_length=400, pattern=r"[^./]")]


class Source(Settings):
    """Where the archive comes from.

    Attributes:
        url: Where to fetch it.
        file: A copy, in place of the download.
        max_megabytes: The limit on the download, and on what it unpacks to.
    """

    url: str = Field(pattern=r"^https?://")
    file: ProjectFile | None = None
    max_megabytes: int = Field(ge=1, le=1_000_000)


class Pretrained(Source):
    """The authors' checkpoints, and those to start from.

    Attributes:
        ppo_start: A checkpoint in place of instructPPO's warm start. `network` must match it.
        q_start: Likewise for instructQ.
    """

    ppo_start: Pattern | None = None
    q_start: Pattern | None = None


class Adoption(Settings):
    seeds: tuple[int, ...]  # one checkpoint each, in the order of their paths
    variant: VariantName
    agents: Pattern
    beliefs: Pattern | None = None  # the first that matches is the first seed's
    instruction: Path | None = None
