"""Digests, and writes that a crash cannot leave half done."""

import hashlib
import io
import json
import os
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

PARTIAL = ".partial"  # the ending of a file that is still being written


def digest(value: Any) -> str:
    """Of JSON data. The order of keys counts, as the order of arms does in a table."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_under(folder: Path) -> list[str]:
    """Every finished file below `folder`, by its relative path, in order."""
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
    return json.dumps(value, indent=1, allow_nan=False) + "\n"


def yaml_text(value: Any) -> str:
    """Of JSON data, with its keys in their own order."""
    from ruamel.yaml import YAML

    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.default_flow_style, yaml.width = False, 4096
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(json.loads(json.dumps(value)), text)
    return text.getvalue()


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def empty_folder(folder: Path) -> Path:
    if folder.exists():
        shutil.rmtree(folder)
    folder.mkdir(parents=True)
    return folder
