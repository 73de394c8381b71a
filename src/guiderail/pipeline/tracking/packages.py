"""Installed packages: which one a module belongs to, what it computes with, and its version."""

import json
import re
import sys
from collections.abc import Iterable
from email import message_from_string
from email.message import Message
from functools import cache, cached_property
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from guiderail.io.files import digest

# These only show, log, annotate, lock, install or carry bytes. Nothing that they require counts.
INERT = frozenset(
    """
    absl-py aiohttp annotated-types certifi charset-normalizer click colorama coverage debugpy
    farama-notifications filelock flask gdown gitpython grpcio guiderail huggingface-hub idna
    importlib-metadata importlib-resources ipython jaxtyping lazy-loader markdown markdown-it-py
    mdurl nvidia-ml-py packaging pip platformdirs protobuf psutil pygments pyparsing pyperclip
    python-dateutil requests rich setuptools six tabulate tensorboard termcolor tqdm typer
    typing-extensions typing-inspection tyro tzdata urllib3 werkzeug wheel zipp
    """.split()  # noqa: SIM905
)
# All that these compute with, of the much more that they require.
COMPUTES_WITH = {
    "flax": ["jax"],
    "gymnasium": ["numpy"],
    "mani-skill": [
        *("gymnasium", "mplib", "pytorch-kinematics", "sapien", "scipy", "torch", "trimesh")
    ],
    "mlagents-envs": ["numpy", "pillow"],
    "sapien": ["numpy", "transforms3d"],
    "skrl": ["gymnasium", "torch"],
    "torch": [],
}
# A line of RECORD with a file's hash. Scripts and metadata say where and how it was installed.
CONTENT = re.compile(r"^(?!\.\./|[^/]*\.dist-info/).*,\w+=.*", re.MULTILINE)


def installed_module(path: Path) -> str | None:
    """For a file that an installer put in place, the first two parts of its module's name."""
    sites = [at for at, part in enumerate(path.parts) if part in ("site-packages", "dist-packages")]
    below = path.parts[sites[-1] + 1 :][:2] if sites else ()
    return ".".join(part.partition(".")[0] for part in below) or None


def is_installed(path: Path) -> bool:
    return installed_module(path) is not None


class Packages:
    """As they are installed now. It remembers its answers, so make a new one to look again."""

    def __init__(self) -> None:
        self.version = cache(self._version)
        self.providing = cache(self._providing)
        self._find = cache(_find)
        self._required = cache(_required)
        self._owners = cache(self._find_owners)

    def _providing(self, module: str) -> list[str]:
        """The packages that hold a module, or the module in which a dotted name lies."""
        top, *below = module.split(".")
        if top in sys.stdlib_module_names:
            return []
        if self._find(top):  # most are named after their module, which spares reading every list
            return [canonicalize_name(top)]
        owners = self._owners(top)
        shared = len(owners) > 1 and below  # a namespace, such as `google`
        return (shared and self._owners(f"{top}/{below[0]}")) or owners

    def with_requirements(self, names: Iterable[str]) -> set[str]:
        """JAX computes nothing itself, and jaxlib does."""
        found: set[str] = set()
        todo = list(names)
        while todo:
            name = canonicalize_name(todo.pop())
            if name not in found and name not in INERT and (package := self._find(name)):
                found.add(name)
                todo += COMPUTES_WITH[name] if name in COMPUTES_WITH else self._required(package)
        return found

    def versions(self, names: Iterable[str]) -> dict[str, str]:
        return {name: self.version(name) for name in sorted(names)}

    def is_editable(self, name: str) -> bool:
        origin = package.read_text("direct_url.json") if (package := self._find(name)) else None
        return bool(json.loads(origin or "{}").get("dir_info", {}).get("editable"))

    def modules(self, name: str) -> set[str]:
        """Those at the top of a package."""
        files = package.read_text("RECORD") if (package := self._find(name)) else None
        return set(re.findall(r"^\w+", files or "", re.MULTILINE))

    def file_list(self, name: str) -> Path | None:
        """A file that changes, or goes, whenever the package is installed again."""
        files = package.read_text("RECORD") if (package := self._find(name)) else None
        listed = re.search(r"^[^/]*\.dist-info/RECORD", files or "", re.MULTILINE)
        return Path(str(package.locate_file(listed[0]))) if package and listed else None

    def _version(self, name: str) -> str:
        """With a digest of its files, since a package can be built again under one version.

        Compiled wheels from an index go without, as theirs would differ between platforms.
        """
        if not (package := self._find(name)):
            return "missing"
        version = str(_header(package)["Version"])
        compiled = re.search(r"^Tag: .*(?<!-any)$", package.read_text("WHEEL") or "", re.MULTILINE)
        if compiled and not package.read_text("direct_url.json"):
            return version
        files = sorted(CONTENT.findall(package.read_text("RECORD") or ""))
        return f"{version} ({digest(files)[:8]})" if files else version

    def _find_owners(self, path: str) -> list[str]:
        starts = f"\n{path}/", f"\n{path}."
        found = (package for package, files in self._file_lists if any(s in files for s in starts))
        return sorted({canonicalize_name(package.name) for package in found})

    @cached_property
    def _file_lists(self) -> list[tuple[metadata.Distribution, str]]:
        return [(found, f"\n{found.read_text('RECORD')}") for found in metadata.distributions()]


def _find(name: str) -> metadata.Distribution | None:
    return next(iter(metadata.distributions(name=name)), None)


def _header(package: metadata.Distribution) -> Message:
    """`package.metadata` would parse the README below it too, and do so at each use."""
    text = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
    return _parse_header(text.partition("\n\n")[0])


_parse_header = cache(message_from_string)


def _required(package: metadata.Distribution) -> list[str]:
    lines = _header(package).get_all("Requires-Dist", [])
    wanted = (Requirement(line) for line in lines if "extra ==" not in line)
    return [r.name for r in wanted if not r.marker or r.marker.evaluate({"extra": ""})]
