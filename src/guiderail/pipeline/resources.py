"""What a stage asks of the machine, or of Slurm."""

from typing import Annotated

from pydantic import Field

from guiderail.io.settings import Count, Settings


class Resources(Settings):
    threads: int = Field(1, ge=1, le=1024)
    memory_mb: Count = 2000
    minutes: Count = 60
    gpus: int = Field(0, ge=0, le=64)
    gpu_model: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]+$")] | None = None  # as in Slurm
    partition: Annotated[str, Field(pattern=r"^[\w.,-]+$")] | None = None
