"""Which stages a scheduler was told to force. Those run afresh, and take no run from the store."""

import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

from guiderail.pipeline.plan.nodes import Plan


def forced_by_snakemake(plan: Plan, settings: Any) -> set[str]:
    """`settings` is Snakemake's `DAGSettings`. Forcing a study or a kind forces its stages."""
    if settings.forceall:
        return set(plan.nodes)
    named = {
        str(n) for n in (*settings.forcerun, *(settings.targets if settings.forcetargets else ()))
    }
    files = {Path(name).resolve() for name in named}
    return {
        id
        for id, node in plan.nodes.items()
        if named & {f"run_{node.kind}", node.kind, node.study}
        or (named and files & {p.resolve() for p in (plan.receipt(node), *plan.public_files(node))})
    }


def under_dvc() -> bool:
    return "DVC_ROOT" in os.environ


def forcing_dvc() -> str | None:
    """A name for the call of DVC that started this process, if it forces its stages.

    DVC tells a stage nothing of its flags, so they are read from its command line.
    """
    if not under_dvc():
        return None
    import psutil

    with suppress(psutil.Error):
        for process in psutil.Process().parents():
            words = process.cmdline()
            if programs := [at for at, word in enumerate(words) if Path(word).name == "dvc"]:
                forces = _forces(words[programs[0] + 1 :])
                return f"dvc {process.pid} {process.create_time()}" if forces else None
    return None


def _forces(arguments: list[str]) -> bool:
    """`-f`, alone or among other letters, `--force` or `--force-downstream`."""
    return any(re.fullmatch(r"-[a-zA-Z]*f[a-zA-Z]*|--fo[\w-]*", word) for word in arguments)
