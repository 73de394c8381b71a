"""YAML as plain data, with the line that each key came from.

It is YAML 1.2, where `3e-4` is a number and `off` is a word. Keys are text, but one such as
`25` keeps its value too, for `Options`.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from guiderail.errors import GuiderailError
from guiderail.io.old_keys import missing_key_hint
from guiderail.io.options import OPTIONS, TypedKey
from guiderail.io.settings import first_fault
from guiderail.io.text import read_text

MAX_BYTES = 200_000
MAX_DEPTH = 20
MAX_VALUES = 100_000  # with every alias expanded

Keys = tuple[str | int, ...]  # the way down to a key
M = TypeVar("M", bound=BaseModel)


def _folded(keys: Keys) -> Keys:
    return tuple(key.lower() if isinstance(key, str) else key for key in keys)


def _in_options(keys: Keys) -> bool:
    """What stands there is for the user's own code, so none of config's conventions apply."""
    return any(key in OPTIONS for key in _folded(keys[:-1]))


class Documents:
    """Reads files, and remembers where keys were written, to blame the right file later."""

    def __init__(self) -> None:
        self.files: list[Path] = []
        self._places: dict[Keys, list[tuple[int, str, int]]] = defaultdict(list)

    def read(self, path: Path, under: Keys = (), rank: int = 0) -> dict[str, Any]:
        """A file's keys and values.

        Args:
            path: The file.
            under: The keys that its own stand under.
            rank: Its keys override those of a lower rank.
        """
        self.files.append(path)
        reader = _Reader(path)
        data = reader.read()
        for keys, line in reader.lines.items():
            self._places[_folded((*under, *keys))].append((rank, str(path), line))
        return data

    def note(self, data: Mapping[str, Any], source: str, under: Keys = (), rank: int = 0) -> None:
        """Remember keys that came from no file. `source`, such as a function's name, is blamed."""
        self._places[_folded(under)].append((rank, source, 0))
        for key, value in data.items():
            self.note(value if isinstance(value, Mapping) else {}, source, (*under, key), rank)

    def times_written(self, keys: Keys) -> int:
        """In how many files a key stands."""
        return len(self._places.get(_folded(keys), []))

    def _still_holds(self, parent: Keys, key: str | int) -> bool:
        """An item of a list is gone, once a later file gives something else for the whole."""
        ranks = [place[0] for place in self._places.get(_folded((*parent, key)), [])]
        whole = [place[0] for place in self._places.get(_folded(parent), [])]
        return bool(ranks) and (isinstance(key, str) or max(ranks) >= max(whole, default=0))

    def fault(self, keys: Keys, message: str) -> GuiderailError:
        """An error that names the file and line of a key."""
        known: Keys = ()
        shown: list[str | int] = []
        for key in keys:
            if len(known) == len(shown) and self._still_holds(known, key):
                known = (*known, key)
            elif isinstance(key, int) or key == "[key]":
                continue  # pydantic's own steps, such as the list around a single model
            shown.append(key)
        places = self._places.get(_folded(known)) or [(0, str(self.files[0]), 1)]
        _, path, line = max(places, key=lambda place: place[0])
        name = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in shown)[1:]
        place = f"{path}, line {line}" if line else path
        return GuiderailError(f"{place}: {name}{': ' * bool(name)}{message}")

    def validate(self, model: type[M], data: Any, under: Keys = (), **context: Any) -> M:
        """Check some data, and blame a fault on the file and line that it came from.

        Args:
            model: The class that the data should fit.
            data: What `read` gave, or several such laid over each other.
            under: Where the data stands among the keys of the files.
            context: For the class's validators.
        """
        try:
            return model.model_validate(data, context=context)
        except ValidationError as errors:
            error, fault = errors.errors()[0], first_fault(errors)
        message = str(fault) if "error" in error.get("ctx", {}) else _plain_words(error)
        raise self.fault((*under, *fault.keys), message)


def _plain_words(error: Any) -> str:
    if error["type"] == "missing":
        return f"is missing, or lacks a value{missing_key_hint(error['loc'][-1])}"
    wanted = error["msg"].removeprefix("Input ").replace("a valid ", "a ")
    wanted = wanted.partition(", unable to")[0].partition(", got a")[0]
    if error["type"] in ("model_type", "dict_type"):
        wanted = "should be keys with values"
    elif error["type"] in ("tuple_type", "path_type"):
        wanted = f"should be a {'list' if error['type'] == 'tuple_type' else 'path'}"
    elif error["type"] == "too_short":
        return f"needs at least {error['ctx']['min_length']}"
    elif error["type"] == "too_long":
        return f"takes at most {error['ctx']['max_length']:,}"
    found = "empty" if error["input"] in ({}, None) else repr(error["input"])[:60]
    return f"{wanted.replace('a integer', 'a whole number')}, but is {found}"


@lru_cache(maxsize=64)
def _parsed(text: str) -> Node | None:
    """Parsing is most of the time that config takes to load."""
    yaml = YAML(typ="safe", pure=True)
    yaml.max_depth = MAX_DEPTH + 2  # it would take seconds over a line of brackets
    return yaml.compose(text)  # type: ignore[no-any-return]


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._yaml = YAML(typ="safe", pure=True)
        self._values = 0
        self.lines: dict[Keys, int] = {}

    def read(self) -> dict[str, Any]:
        text = read_text(self._path, MAX_BYTES)
        try:
            root = _parsed(text)
            data = self._value(root, ()) if root else {}
        except (MaxDepthExceededError, RecursionError):
            raise GuiderailError(
                f"{self._path}: is nested deeper than {MAX_DEPTH} levels"
            ) from None
        except MarkedYAMLError as error:
            hint = "; indent with spaces" * ("'\\t'" in str(error.problem))
            hint += "; retype its non-breaking spaces as plain ones" * ("\xa0" in text)
            raise self._fault(error.problem_mark, (), f"{error.problem}{hint}") from None
        except YAMLError as error:
            raise GuiderailError(f"{self._path}: {str(error).splitlines()[0]}") from None
        if not isinstance(data, dict):
            raise GuiderailError(f"{self._path}: should hold `key: value` lines")
        return data

    def _fault(self, mark: Any, keys: Keys, message: str) -> GuiderailError:
        name = ".".join(map(str, keys)) + ": " * bool(keys)
        return GuiderailError(f"{self._path}, line {mark.line + 1}: {name}{message}")

    def _count(self, node: Node, depth: int) -> None:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._fault(node.start_mark, (), f"is nested deeper than {MAX_DEPTH} levels")
        if self._values > MAX_VALUES:
            raise self._fault(node.start_mark, (), f"expands to over {MAX_VALUES:,} values")

    def _value(self, node: Node, keys: Keys) -> Any:
        self._count(node, len(keys))
        if isinstance(node, MappingNode):
            return self._mapping(node, keys)
        if isinstance(node, SequenceNode):
            self.lines |= {
                (*keys, i): item.start_mark.line + 1 for i, item in enumerate(node.value)
            }
            return [self._value(item, (*keys, i)) for i, item in enumerate(node.value)]
        kind = str(node.tag).removeprefix("tag:yaml.org,2002:")
        if kind == "null" and not node.value and not _in_options(keys):
            return {}  # a key with nothing under it changes nothing; only `null` removes
        if _folded(keys[-1:]) == ("revision",) and not _in_options(keys):
            return node.value  # a commit can look like a number
        if kind in ("str", "timestamp"):
            return node.value  # a label can look like a date
        if kind not in ("null", "bool", "int", "float"):
            raise self._fault(node.start_mark, keys, f"the tag {kind} is not allowed")
        try:
            return self._yaml.constructor.construct_object(node)
        except (ValueError, KeyError):
            raise self._fault(node.start_mark, keys, f"is no {kind}") from None

    def _key(self, node: Node) -> str:
        if str(node.tag).rpartition(":")[2] not in ("null", "bool", "int", "float"):
            return str(node.value)
        key = TypedKey(node.value)
        key.value = self._value(node, ())
        return key

    def _mapping(self, node: MappingNode, keys: Keys) -> dict[str, Any]:
        own: dict[str, Any] = {}
        shared: dict[str, Any] = {}
        seen: dict[str, int] = {}
        for key, value in node.value:
            if not isinstance(key.value, str):
                raise self._fault(key.start_mark, keys, "a key should be a word or a number")
            below, line = (*keys, key.value), key.start_mark.line + 1
            spelling = key.value if _in_options(below) else key.value.lower()
            if first := seen.get(spelling):
                raise self._fault(key.start_mark, below, f"is repeated (first on line {first})")
            seen[spelling] = self.lines[below] = line
            if key.value != "<<":
                own[self._key(key)] = self._value(value, below)
                continue
            for part in value.value if isinstance(value, SequenceNode) else [value]:
                if not isinstance(part, MappingNode):
                    raise self._fault(key.start_mark, below, "should be keys with values")
                shared = self._value(part, keys) | shared
        return shared | own
