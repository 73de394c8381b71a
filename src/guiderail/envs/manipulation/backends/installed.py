"""Whether a backend's simulator is here, found without importing it."""

from importlib.util import find_spec

from guiderail.envs.manipulation.tasks import Backend

RLBENCH = "git+https://github.com/stepjam/RLBench.git@02720bba4c73fe02eb75df946b8791b806028a9d"
NO_MANISKILL = (
    "ManiSkill is not installed. `./run` and the extra guiderail[mani_skill] install it on x86-64 "
    "Linux with Python 3.11 or 3.12, where it has wheels; elsewhere, use such a machine or a "
    "container"
)
NO_RLBENCH = (
    "RLBench is not installed. To install it: (1) unpack CoppeliaSim Edu 4.1.0, from "
    "coppeliarobotics.com; (2) set COPPELIASIM_ROOT and QT_QPA_PLATFORM_PLUGIN_PATH to that "
    "folder, and add it to LD_LIBRARY_PATH; (3) in guiderail's environment, run "
    f'`pip install "rlbench @ {RLBENCH}"`, after `./run uv` if you use that script; '
    "(4) give it a display, as `xvfb-run -a` does. Its licence is non-commercial. "
    "`backends: sapien_stand_in` needs none of this"
)


def missing(backend: Backend) -> str | None:
    """Why it cannot run here, and what to do."""
    if backend == "rlbench":
        return None if find_spec("rlbench") and find_spec("pyrep") else NO_RLBENCH
    return None if find_spec("mani_skill") and find_spec("sapien") else NO_MANISKILL
