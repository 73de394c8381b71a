"""Installed packages: which one holds a file, and the state that it is in."""

import csv
import hashlib
import re
import sys
from base64 import urlsafe_b64encode
from collections import defaultdict
from functools import cache
from importlib import metadata
from pathlib import Path

from guiderail.io.files import digest
from guiderail.pipeline.reads.digests import MISSING, remembered, signature
from guiderail.pipeline.reads.places import INSTALLED, Places, is_users

PYTHON = "python"  # it counts as a package, by the first two parts of its version
# Scripts and metadata say where a package was installed. The rest are many, and seldom read.
LEFT_OUT = re.compile(r"^\.\./|^[^/]*\.dist-info/|/(tests|include)/|\.(pyi|pth)$")


@cache
def _hashes(record: str) -> dict[str, str]:
    """Of each file that an installer has listed in this text."""
    rows = (row for row in csv.reader(record.splitlines()) if len(row) == 3)
    return {file: hash for file, hash, _ in rows if hash and not LEFT_OUT.search(file)}


@cache
def _records(site: str, _: object) -> dict[str, dict[str, str]]:
    """By a module's first name, each package that has files there, with its list of them."""
    found = defaultdict[str, dict[str, str]](dict)
    for path in Path(site).glob("*.dist-info/RECORD"):
        name = re.sub(r"[_.]+", "-", path.parent.name.partition("-")[0]).lower()
        record = path.read_text("utf-8")
        for top in set(re.findall(r"^\w+", record, re.MULTILINE)):
            found[top][name] = record
    return found


def package_of(path: str) -> str | None:
    """The one whose state covers this file."""
    if not (place := INSTALLED.match(path)):
        return None
    records = _records(place["site"], signature(place["site"])).get(place["top"], {})
    return next((name for name in records if place["file"] in _hashes(records[name])), None)


def package_state(name: str, places: Places) -> str:
    """Its version, with a digest of its files: one version can be built again, or edited.

    Only the edits count in a compiled wheel from an index, whose files differ between platforms.
    """
    if name == PYTHON:
        return "{}.{}".format(*sys.version_info)
    if not (package := next(iter(metadata.distributions(name=name, path=places.entries)), None)):
        return MISSING
    about = package.read_text("METADATA") or package.read_text("PKG-INFO") or ""
    version = "".join(re.findall(r"^Version: (\S+)", about, re.MULTILINE)[:1])
    record = package.read_text("RECORD") or ""
    tops = {file.partition("/")[0].removesuffix(".py") for file in _hashes(record)}
    if any(is_users(str(spec.origin)) for spec in map(places.module, tops) if spec):
        return f"{version}, hidden by a module of the same name"
    compiled = re.search(r"^Tag: .*(?<!-any)$", package.read_text("WHEEL") or "", re.MULTILINE)
    built = [] if compiled and not package.read_text("direct_url.json") else _hashes(record).items()
    edits = _edits(str(package.locate_file("")), record)
    return f"{version} ({digest([sorted(built), edits])[:8]})" if built or edits else version


def _edits(site: str, record: str) -> str:
    """A digest of the files that are not as they were installed, or nothing if all are."""

    def hash_of(path: Path, algorithm: str) -> str:
        if not path.is_file():
            return MISSING
        with path.open("rb") as file:
            found = hashlib.file_digest(file, algorithm).digest()
        return f"{algorithm}={urlsafe_b64encode(found).decode().rstrip('=')}"

    def compare() -> str:
        now = {
            file: hash_of(Path(site, file), old.partition("=")[0]) for file, old in files.items()
        }
        edited = sorted(now.items() - files.items())
        return digest(edited) if edited else ""

    files = _hashes(record)
    return remembered([record, [signature(f"{site}/{file}") for file in files]], compare)
