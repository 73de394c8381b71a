"""What a stage asks of the machine, or of Slurm."""

from typing import Annotated

from pydantic import Field

from guiderail.io.settings import Count, Settings


class Resources(Settings):
    """What a stage asks of the scheduler.

    Attributes:
        threads: A change reruns the stage, since it rounds sums differently.
        memory_mb: Its memory limit under Slurm.
        minutes: Its time limit under Slurm.
        gpus: JAX uses a GPU only where this is above zero. A change to or from zero reruns the
            stage.
        gpu_model: Slurm's name for a type of GPU.
        partition: Slurm's partition.
    """

    threads: int = Field(1, ge=1, le=1024)
    memory_mb: Count = 2000
    minutes: Count = 60
    gpus: int = Field(0, ge=0, le=64)
    gpu_model: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]+$")] | None = None
    partition: Annotated[str, Field(pattern=r"^[\w.,-]+$")] | None = None
