"""The base of all config and settings, and the types of value that they share."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated, Any, TypeVar, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidationInfo,
    create_model,
    field_validator,
    model_validator,
)

from guiderail.errors import GuiderailError, suggest
from guiderail.io.files import digest
from guiderail.io.old_keys import old_key_fault

NAME = re.compile(r"[A-Za-z0-9](?:[A-Za-z0-9_.-]{0,98}[A-Za-z0-9_])?")
NAME_RULE = "use up to 100 letters, digits, '_', '-' and '.', starting with a letter or digit"


class KeyFaultError(ValueError):
    """Raised by a validator to blame a key below the one that it validates.

    Args:
        keys: The way down to that key.
        message: What is wrong with it, and the cure.
    """

    def __init__(self, *keys: str | int, message: str) -> None:
        super().__init__(message)
        self.keys = keys


def first_fault(errors: ValidationError) -> KeyFaultError:
    error = errors.errors()[0]
    cause = error.get("ctx", {}).get("error", error["msg"])
    keys = *error["loc"], *getattr(cause, "keys", ())
    return KeyFaultError(*keys, message=str(cause))


def fault_in_words(errors: ValidationError) -> str:
    """The first fault that pydantic found, after its key.

    Args:
        errors: As pydantic raised them.
    """
    fault = first_fault(errors)
    return f"{'.'.join(map(str, fault.keys))}: {fault}" if fault.keys else str(fault)


@contextmanager
def blaming(*keys: str) -> Iterator[None]:
    """In a validator: what goes wrong inside is the fault of one key.

    Args:
        keys: The way down to it.
    """
    try:
        yield
    except GuiderailError as error:
        raise KeyFaultError(*keys, message=str(error)) from None
    except ValidationError as errors:
        fault = first_fault(errors)
        raise KeyFaultError(*keys, *fault.keys, message=str(fault)) from None


class Settings(BaseModel):
    """Frozen data that refuses unknown keys and NaN, and takes keys in any letter case."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        validate_by_name=True,
        serialize_by_alias=True,
        coerce_numbers_to_str=True,
    )

    @model_validator(mode="before")
    @classmethod
    def _spell_keys(cls, data: Any) -> Any:
        if not isinstance(data, Mapping):
            return data
        fields, spelt = _fields_by_key(cls), {}
        for key, value in data.items():
            if not (field := fields.get(key.lower())):
                current = (f.alias or name for name, f in cls.model_fields.items())
                unknown = f"unknown key; {suggest(key, current)}"
                raise KeyFaultError(key, message=old_key_fault(key.lower(), fields) or unknown)
            spelt[cls.model_fields[field].alias or field] = value
        return spelt

    @field_validator("*", mode="before")
    @classmethod
    def _refuse_stray_booleans(cls, value: Any, info: ValidationInfo) -> Any:
        """Python counts `true` as the number 1."""
        wanted = cls.model_fields[info.field_name or ""].annotation
        if isinstance(value, bool) and bool not in (wanted, *get_args(wanted)):
            raise ValueError("true and false make no sense here")
        return value


S = TypeVar("S", bound=Settings)


@cache
def _fields_by_key(kind: type[BaseModel]) -> dict[str, str]:
    """A field whose key is a word of Python's, such as `lambda`, has another name."""
    fields = kind.model_fields
    return {key.lower(): name for name in fields for key in (name, fields[name].alias or name)}


def changed(settings: S, changes: Mapping[str, Any]) -> S:
    """A copy with a user's keys laid over it, at every depth, and checked again.

    Args:
        settings: What to start from.
        changes: Keys as config spells them, with their new values.
    """

    def merged(base: Any, over: Any) -> Any:
        if not (isinstance(base, Mapping | BaseModel) and isinstance(over, Mapping)):
            return over
        fields = _fields_by_key(type(base)) if isinstance(base, BaseModel) else {}
        kept, names = dict(base), {key: fields.get(key.lower(), key.lower()) for key in over}
        new = {key.lower(): merged(kept.get(names[key]), value) for key, value in over.items()}
        return {name: value for name, value in kept.items() if name not in names.values()} | new

    return settings.model_validate(merged(settings, changes))


def unsafe_name(name: str) -> str:
    return f"{name!r} is not safe as a file name: {NAME_RULE}"


def safe_name(text: str) -> str:
    """A text as part of a file's name. One that must be changed for that ends in its digest.

    Args:
        text: Such as a task's name.
    """
    kept = re.sub(r"[^A-Za-z0-9_-]+", "-", text)[:40].strip("-_")
    return text if kept == text else f"{kept}-{digest(text)[:4]}".lstrip("-")


def _is_safe_name(name: str) -> str:
    if not NAME.fullmatch(name):
        raise ValueError(unsafe_name(name))
    return name


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    # Only config is validated with a context. Settings that a job reads back are not.
    if info.context is not None and not path.is_file():
        raise ValueError(f"there is no file {str(path)!r} (paths start at the project's root)")
    return path


def checked_by(read: Callable[[Path], object]) -> AfterValidator:
    """Open a file while config is validated, so that its faults stop the run before any job.

    Args:
        read: Takes the path, and raises `GuiderailError` if the file is wrong.
    """
    return checked_by_key(lambda _: read)


def checked_by_key(reader_for: Callable[[Any], Callable[[Path], object]]) -> AfterValidator:
    """As `checked_by`, where the key that names the file says how it is read.

    Args:
        reader_for: Takes the key's name, and gives the function that reads the file.
    """

    def check(path: Path, info: ValidationInfo) -> Path:
        if info.context is not None:
            with blaming():
                reader_for(info.field_name)(path)
        return path

    return AfterValidator(check)


def some_keys_of(whole: type[Settings]) -> BeforeValidator:
    """For a dict that holds any of a class's keys, each checked as it would be there.

    Args:
        whole: That class.
    """
    fields: dict[str, Any] = {
        n: (f.rebuild_annotation(), None) for n, f in whole.model_fields.items()
    }
    part = create_model(whole.__name__, __base__=Settings, **fields)

    def check(data: Any, info: ValidationInfo) -> dict[str, Any]:
        return part.model_validate(data, context=info.context).model_dump(exclude_unset=True)

    return BeforeValidator(check)


def without_removed(entries: Any) -> Any:
    """A validator with which `name: null` takes an inherited entry out.

    Args:
        entries: By name.
    """
    if isinstance(entries, Mapping):
        return {name: entry for name, entry in entries.items() if entry is not None}
    return entries


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=20_000)]
Name = Annotated[str, AfterValidator(_is_safe_name)]
ProjectFile = Annotated[Path, AfterValidator(_existing_file)]
Count = Annotated[int, Field(ge=1, le=2**31 - 1)]
Share = Annotated[float, Field(ge=0, le=1)]
OneOrMore = BeforeValidator(lambda value: value if isinstance(value, list | tuple) else [value])
Several = TypeVar("Several")
Listed = Annotated[
    tuple[Several, ...],
    Field(min_length=1),
    OneOrMore,
    AfterValidator(lambda values: tuple(dict.fromkeys(values))),
]
Rate = Annotated[float, Field(gt=0, le=1)]
AnyCase = BeforeValidator(lambda value: value.lower() if isinstance(value, str) else value)
