"""provenance.json: how, where and for how long something ran. No receipt hashes it."""

import platform
import re
import subprocess
import sys
import time
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

from pydantic import Field

from guiderail.io.files import read_json
from guiderail.pipeline import layout
from guiderail.pipeline.plan.nodes import Frozen, Node
from guiderail.pipeline.reads.packages import PYTHON
from guiderail.pipeline.reads.record import Reads

FORMAT = 1
EMBEDDED_PACKAGES = ("torch", "transformers")
MODEL_PACKAGES = (*EMBEDDED_PACKAGES, "litellm")

_version = cache(metadata.version)  # each run asks, and a package stays as it was loaded


class _Accepted(Frozen):
    date: str
    changes: str
    code_version: str


class _Provenance(Frozen):
    """The keys that are read back. A file that lacks one is damaged."""

    settings: dict[str, Any]
    model: dict[str, str] | None
    code_version: str
    python: str
    packages: dict[str, str]
    hardware: str
    started: str
    cpu_seconds: float
    accepted: list[_Accepted] = Field(default_factory=list)


class RunProvenance(_Provenance):
    resumed: bool


class _RunOfStage(RunProvenance):
    from_store: bool


class _StageProvenance(_Provenance):
    runs: dict[str, _RunOfStage]


def read_provenance(folder: Path) -> dict[str, Any] | None:
    """Of a stage. None if it is missing or damaged."""
    try:
        found = read_json(folder / layout.PROVENANCE)
        _StageProvenance.model_validate(found, strict=True)
    except (OSError, ValueError):
        return None
    return dict(found)


def _cpu_info(field: str) -> str:
    with suppress(OSError):
        if found := re.search(
            rf"^(?:{field})\s*: (.+)", Path("/proc/cpuinfo").read_text("utf-8"), re.M
        ):
            return found[1]
    return platform.processor() or platform.machine()


def processor() -> str:
    return _cpu_info("model name")


def processor_features() -> str:
    return _cpu_info("flags|Features")


def _accelerators() -> list[str]:
    names = []
    if jax := sys.modules.get("jax"):
        names += [device.device_kind for device in jax.devices() if device.platform != "cpu"]
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        names.append(torch.cuda.get_device_name())
    return sorted(set(names))


@cache
def code_version() -> str:
    version = f"guiderail {metadata.version('guiderail')}"
    with suppress(OSError, subprocess.CalledProcessError):
        describe = ["git", "--no-optional-locks", "describe", "--always", "--abbrev=12", "--dirty"]
        commit = subprocess.run(describe, capture_output=True, text=True, check=True).stdout
        version += f", project at {commit.strip()}"
    return version


class Stopwatch:
    _elsewhere = 0.0  # CPU seconds that other processes have spent for this one

    @classmethod
    def add_cpu(cls, seconds: float) -> None:
        """Count another process's work in every stopwatch that is running."""
        cls._elsewhere += seconds

    @classmethod
    def cpu_time(cls) -> float:
        return time.process_time() + cls._elsewhere

    def __init__(self, node: Node) -> None:
        self._node = node
        self._date = datetime.now(UTC).isoformat(timespec="seconds")
        self._wall, self._cpu = time.monotonic(), self.cpu_time()

    def provenance(self, reads: Reads, **more: Any) -> dict[str, Any]:
        recipe, model = self._node.recipe, self._node.model
        elsewhere = EMBEDDED_PACKAGES if model and model.embedded else ()  # a worker may hold it
        used = (name for name in MODEL_PACKAGES if name in sys.modules or name in elsewhere)
        asking = {name: _version(name) for name in used}
        return {
            "format": FORMAT,
            "run": recipe.run,
            "settings": recipe.settings,
            "model": model and {"id": model.id, "revision": model.revision},
            "code_version": code_version(),
            "python": platform.python_version(),
            "packages": {n: v for n, v in reads.packages.items() if n != PYTHON} | asking,
            "hardware": ", ".join([processor(), *_accelerators(), platform.system()]),
            "threads": recipe.threads,
            "started": self._date,
            "seconds": round(time.monotonic() - self._wall, 2),
            "cpu_seconds": round(self.cpu_time() - self._cpu, 2),
            **more,
        }
