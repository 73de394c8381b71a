"""Whose reading counts. The user's code and its environment's do, and a library's own does not.

What a library reads for itself, such as a cache of fonts, differs between machines and changes no
result. The stack shows on whose behalf a thing is read.
"""

import re
import sys
from collections.abc import Iterator
from functools import cache
from types import FrameType

from guiderail.pipeline.reads.places import OURS, STANDARD, is_users

# These only show, log, annotate, lock, configure or carry bytes. Neither they nor what they load
# counts. Answers are stored, so it does not matter what fetched them.
INERT = frozenset(
    """
    IPython _ruamel_yaml dateutil
    absl aiohttp annotated_doc annotated_types certifi charset_normalizer click colorama
    comm coverage debugpy dvc farama_notifications filelock flask gdown git grpc huggingface_hub
    idna importlib_metadata importlib_resources ipykernel jaxtyping jupyter_client jupyter_core
    lazy_loader litellm loky markdown markdown_it mdurl packaging pip pkg_resources platformdirs
    psutil pygments rich ruamel setuptools shellingham six snakemake tensorboard termcolor tqdm
    traitlets typer typing_extensions typing_inspection tzdata wandb werkzeug zipp
    """.split()  # noqa: SIM905
)
# They count as packages. What they read counts only if the user's code has called them to read it.
LIBRARIES = frozenset(
    """
    PIL flax guiderail gymnasium jax jaxlib jinja2 matplotlib numpy optax pandas pydantic pygame
    safetensors scipy torch
    """.split()  # noqa: SIM905
)
# Modules and functions that read only for their own housekeeping.
ASIDES = re.compile(
    r"""(
    ctypes\.util | gettext | importlib\.metadata | inspect | linecache | logging | mimetypes
    | platform | ssl | sysconfig | tempfile | traceback | warnings | zoneinfo
    | \S+\.(_fill_cache|get_code|_?(join)?realpath) | pathlib\S*\.(resolve|mkdir) | os\.makedirs
    | shutil\.(which|get_terminal_size|_?rmtree\w*) | os\.get_exec_path
    | os\.(copy|__r?or__) | (_collections_abc|collections\.abc)\.__iter__
    | jax\._src\.(compiler|xla_bridge) | matplotlib\.font_manager | torch\._(dynamo|inductor)
    | numba | mani_skill | mlagents_envs | sapien | skrl
    )(\.|$)""",
    re.VERBOSE,
)
# Our modules that fetch answers, and those that plan or schedule too. No result depends on them.
FETCHING = re.compile(r"guiderail\.llm\.(config|embedded|hosted|relay|review|source|store)\b")
SERVING = re.compile(
    rf"{FETCHING.pattern}|guiderail\.(__main__|api|cli|pipeline(?!\.arithmetic)"
    r"|io\.(locks|old_keys|progress))\b"
)
# Variables that describe the machine, the terminal or the scheduler, and keys, which are secret.
MACHINE = re.compile(
    r"""_ | DISPLAY | HOME | HOSTNAME | LANG(UAGE)? | LOGNAME | (OLD)?PWD | SHELL | SHLVL | USER
    | (LD_LIBRARY_|PYTHON)?PATH | TE?MP(DIR)? | TERM | COLUMNS | LINES | \w*_VISIBLE_DEVICES
    | (DVC|LC|LOKY|SLURM|SNAKEMAKE|SSH|XDG)_\w+ | GUIDERAIL_(BRIEF|LAUNCH|PROJECT) | \w+_THREADS
    | PJRT_NPROC | MKL_CBWR | JAX_PLATFORMS | PYTHONHASHSEED | (?i:\w+_PROXY) | VIRTUAL_ENV
    | \w*(API_KEY|ACCESS_KEY(_ID)?|_TOKEN|_SECRET|PASSWORD)""",
    re.VERBOSE,
)
# The options with which JAX's numbers change, and their usual values. Each is also a variable.
JAX_SWITCHES = {
    "jax_enable_x64": False,
    "jax_default_matmul_precision": None,
    "jax_default_prng_impl": "threefry2x32",
    "jax_threefry_partitionable": True,
}


def is_framework(module: str) -> bool:
    """One of LIBRARIES. Gymnasium's own environments count as any installed one does."""
    return module.partition(".")[0] in LIBRARIES and not module.startswith("gymnasium.envs.")


def frames(frame: FrameType | None) -> Iterator[tuple[str, str, str]]:
    """The module, function and file of each call, from the innermost."""
    while frame:
        yield str(frame.f_globals.get("__name__")), frame.f_code.co_name, frame.f_code.co_filename
        frame = frame.f_back


@cache
def _role(module: str, function: str, file: str) -> str:
    top = module.partition(".")[0]
    if is_users(file):
        return "user"
    if top in INERT or FETCHING.match(module) or ASIDES.match(f"{module}.{function}"):
        return "aside"
    if SERVING.match(module):
        return "end"
    if top in sys.stdlib_module_names:
        return "aside" if function == "<module>" else "python"
    if is_framework(module):
        return "aside" if function == "<module>" else "library"
    return "package"


def counts(frame: FrameType, *, through_libraries: bool = True) -> bool:
    """Whether a thing is read for the user's code, or for an installed package that it runs."""
    for_package = False
    for role in (_role(*call) for call in frames(frame)):
        if role in ("user", "aside", "end"):
            return role == "user" or (role == "end" and for_package)
        if role == "library" and not (through_libraries or for_package):
            return False
        for_package |= role == "package"
    return True


def is_called_by_user(frame: FrameType) -> bool:
    """With nothing but Python's own library between."""
    callers = (
        f for _, name, f in frames(frame) if name == "<module>" or not f.startswith(STANDARD)
    )
    return is_users(next(callers, OURS))


def loads_for_result(frame: FrameType) -> bool:
    """Whether a package is being imported to compute with."""
    for module, _, file in frames(frame):
        if module.partition(".")[0] in INERT - {"lazy_loader"} or FETCHING.match(module):
            return False
        if module.startswith("guiderail.") or (is_users(file) and file[0] != "<"):
            return True
    return True
