"""Digests, and writes that a crash cannot leave half done."""

import hashlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

PARTIAL = ".partial"  # the ending of a file that is still being written
NUMBER_IN_YAML_1_2 = re.compile(r"[-+]?(0o[0-7_]+|[0-9._]+([eE][-+]?[0-9]+)?)$")


def digest(value: Any) -> str:
    """A SHA-256 of JSON data, in hex. The order of keys counts, as that of arms does in a table."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """The SHA-256 of a file, in hex."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path) -> list[str]:
    """Every finished file below a folder, by its relative path, in order."""
    paths = (path for path in folder.rglob("*") if path.is_file() and path.suffix != PARTIAL)
    return sorted(path.relative_to(folder).as_posix() for path in paths)


def write_atomic(path: Path, content: bytes | str) -> None:
    """Readers see the old file or the whole new one, on a shared file system too."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_if_changed(path: Path, text: str) -> bool:
    changed = not path.is_file() or path.read_bytes() != text.encode()
    if changed:
        write_atomic(path, text)
    return changed


def json_text(value: Any) -> str:
    """Indented JSON. NaN is refused."""
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def yaml_text(value: Any) -> str:
    """YAML with the keys in their own order, which versions 1.1 and 1.2 read alike."""
    import yaml

    class Dumper(yaml.CSafeDumper):
        pass

    # PyYAML writes YAML 1.1, and would leave a text such as 12e3 bare. DVC reads that as a number.
    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", NUMBER_IN_YAML_1_2, None)
    data = json.loads(json.dumps(value))
    return yaml.dump(data, Dumper=Dumper, sort_keys=False, width=4096, allow_unicode=True)


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def empty_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder
