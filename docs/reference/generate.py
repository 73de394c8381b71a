"""Writes api.md, commands.md and config.md from the code. Run it with `./run python`."""

import ast
import dataclasses
import inspect
import json
import re
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name
from types import NoneType
from typing import Literal, get_args, get_origin

import typer
from pydantic import BaseModel
from ruamel.yaml import YAML

from guiderail.cli import app
from guiderail.llm.config import ModelConfig
from guiderail.pipeline.plan.config import _Top
from guiderail.pipeline.plan.registry import load_study
from guiderail.studies.gymnasium.keys import MechanismKeys
from guiderail.study import Arm, StudyConfig
from guiderail.study.config import FigureConfig

HERE = Path(__file__).parent
STUDIES = ("gymnasium", "say_select", "hanabi", "wildfire", "excavation", "manipulation")
MODULES = (
    *("experiment", "envs", "envs.minigrid", "envs.mountain_car"),
    *("envs.craftax_classic", "envs.taxi", "envs.lunar_lander", "envs.pendulum"),
    *("envs.cart_pole", "study", "guidance"),
    *("rl", "rl.loop", "rl.ppo", "rl.optimiser"),
    *("report", "report.style", "io"),
)
PUBLIC = ("guiderail", *(f"guiderail.{name}" for name in MODULES))
NOTICE = "<!-- generate.py writes this page from the code. Edit the code, and run it again. -->"
SECTION = re.compile(r"^(?:Args|Attributes):\n((?:    .*\n?)+)", re.MULTILINE)
SCALARS = {bool: "true or false", int: "whole number", float: "number", str: "text", Path: "path"}
BOUNDS = {"ge": "from", "gt": "above", "le": "to", "lt": "below"}


def entries(doc):
    """What a docstring says of each argument or attribute."""
    found = {}
    for section in SECTION.findall(doc or ""):
        for name, text in re.findall(r"^    (\w+): (.*(?:\n {8}.*)*)", section, re.MULTILINE):
            found[name] = " ".join(text.split())
    return found


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    cells = (" | ".join(str(cell).replace("|", "\\|") for cell in line) for line in lines)
    return "\n".join(f"| {line} |" for line in cells) if rows else ""


def api():
    yield "# Python API"
    yield (
        "These names are public, and keep working in later releases. Anything else is private. "
        "Most users need only the first section. The others are for [a study of your "
        "own](../how-to/plugins.md), which may also import the modules of a simulator. Those may "
        "change when the simulator's version does."
    )
    for name in PUBLIC:
        module = import_module(name)
        yield f"## `{name}`"
        yield inspect.getdoc(module) or ""
        for export in sorted(module.__all__, key=lambda n: (n != "run", n.lower())):
            thing = getattr(module, export)
            if name != "guiderail" and getattr(import_module("guiderail"), export, None) is thing:
                yield f"### `{export}`\n\nThe same as `guiderail.{export}`."
            elif not inspect.ismodule(thing):
                yield f"### `{export}`"
                yield from described(export, thing, module)


def is_ours(thing):
    ours = getattr(thing, "__module__", "").startswith("guiderail")
    return ours and not get_origin(thing) and (inspect.isclass(thing) or inspect.isroutine(thing))


def described(name, thing, module):
    thing = inspect.unwrap(thing) if callable(thing) and not get_origin(thing) else thing
    if not is_ours(thing):
        yield f"```python\n{definition(name, module)}\n```"
        return
    if not inspect.isclass(thing) or takes_arguments(thing):
        yield f"```python\n{name}{signature(thing)}\n```"
    yield from docstring(thing)
    members = vars(thing).items() if inspect.isclass(thing) else ()
    fields = {f.name for f in dataclasses.fields(thing)} if dataclasses.is_dataclass(thing) else ()
    for member, value in members:
        function = getattr(value, "func", None) or getattr(value, "fget", None)
        method = getattr(value, "__func__", value)
        if member.startswith(("_", "model_")) or member in fields:
            continue
        if function and function.__doc__:
            yield f"**`.{member}`** {' '.join(function.__doc__.split())}"
        elif inspect.isfunction(method) and method.__doc__:
            yield f"**`.{member}{signature(method)}`**"
            yield from docstring(method)


def takes_arguments(kind):
    """Whether a class is shown as a call. One with fields lists them as attributes instead."""
    has_fields = dataclasses.is_dataclass(kind) or issubclass(kind, BaseModel | tuple)
    is_called = "__init__" in vars(kind) and not getattr(kind, "_is_protocol", False)
    return "Args:" in (kind.__doc__ or "") or (is_called and not has_fields)


def signature(function):
    """Without defaults that print differently in each process.

    An argument has its type only if the docstring leaves it out, since the type then says all.
    """
    words, starred = [], False
    explained = entries(inspect.getdoc(function))
    for one in inspect.signature(function).parameters.values():
        if one.kind == one.KEYWORD_ONLY and not starred:
            words.append("*")
        starred |= one.kind in (one.KEYWORD_ONLY, one.VAR_POSITIONAL)
        plain = isinstance(one.default, str | int | float | tuple | NoneType)
        default = "" if one.default is one.empty else f"={one.default!r}" if plain else "=..."
        stars = {one.VAR_POSITIONAL: "*", one.VAR_KEYWORD: "**"}.get(one.kind, "")
        if one.name in explained or one.annotation is one.empty:
            typed = ""
        else:
            typed, default = f": {type_name(one.annotation)}", default.replace("=", " = ", 1)
        if one.name not in ("self", "cls"):
            words.append(stars + one.name + typed + default)
    return f"({', '.join(words)})"


def type_name(annotation):
    """As the source would write it, without the modules."""
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:\w+\.)+(?=\w)|~", "", text)


def docstring(thing):
    doc = inspect.cleandoc(thing.__doc__ or "")
    yield SECTION.sub("", doc).strip()
    yield "\n".join(f"- `{name}`: {text}" for name, text in entries(doc).items())


def definition(name, module):
    """The statement that gives a constant or a type its value, wherever it was imported from."""
    path = Path(module.__file__)
    stub = path.with_suffix(".pyi")
    source = (stub if stub.exists() else path).read_text()
    for node in ast.parse(source).body:
        if isinstance(node, ast.ImportFrom) and name in (alias.name for alias in node.names):
            return definition(name, import_module("." * node.level + node.module, module.__name__))
        targets = getattr(node, "targets", [getattr(node, "target", None)])
        if name in (n.id for t in targets if t for n in ast.walk(t) if isinstance(n, ast.Name)):
            return "\n".join(source.splitlines()[node.lineno - 1 : node.end_lineno])
    raise LookupError(f"{module.__name__} does not define {name}")


def commands():
    yield "# Commands"
    yield "[The pipeline](../concepts/pipeline.md) lists Snakemake's targets."
    yield from command("guiderail", typer.main.get_command(app))
    for name in STUDIES:
        if own := load_study(name).commands:
            yield from command(f"guiderail {name}", typer.main.get_group(resolve_name(own)))


def command(name, found):
    for word, below in getattr(found, "commands", {}).items():
        if word not in STUDIES:
            yield from command(f"{name} {word}", below)
    if hasattr(found, "commands") or found.hidden:
        return
    yield f"## `{name}`"
    yield inspect.cleandoc(found.help)
    rows = []
    for one in (one for one in found.params if not one.hidden):
        flags = (
            [one.name.upper()]
            if one.param_type_name == "argument"
            else one.opts + one.secondary_opts
        )
        usual = getattr(one.default, "value", one.default)
        unset = usual is None or usual is False or usual in ("", ())
        default = "required" if one.required else "" if unset else f"`{usual}`"
        rows.append((", ".join(f"`{flag}`" for flag in flags), default, one.help or ""))
    yield table(("Argument", "Default", "Meaning"), rows)


def config():
    yield "# Config keys"
    yield (
        "A study's keys go under `studies.<name>` in an experiment. The defaults are those of "
        "`config/studies/`. `NAME` stands for a name of your choice. [Experiment "
        "files](experiments.md) explains how files are merged and lists are swept."
    )
    header = "Key", "Values", "Default", "Meaning"
    yield "## An experiment"
    yield table(header, list(keys(_Top, {})))
    yield "## A model"
    yield "A model is a name, or a mapping of these keys. `config/models.yaml` holds such mappings."
    yield table(header, list(keys(ModelConfig, {}, leave_out={"weights_digest"})))
    yield "## Every study"
    shared = [*keys(StudyConfig, {}), *keys(Arm, {}, "arms.NAME.")]
    yield table(header, [*shared, *keys(FigureConfig, {}, "figures.NAME.")])
    for name in STUDIES:
        kind = load_study(name).config
        defaults = YAML(typ="safe").load(HERE.parents[1] / f"config/studies/{name}.yaml")
        arm = get_args(kind.model_fields["arms"].annotation)[1]
        own = keys(kind, defaults, leave_out=StudyConfig.model_fields)
        yield f"## `{name}`"
        yield f"By default it draws {', '.join(f'`{one}`' for one in defaults['figures'])}."
        yield table(header, [*own, *keys(arm, {}, "arms.NAME.", leave_out=Arm.model_fields)])
    yield "### Mechanisms"
    yield "The study `gymnasium` takes these, and so does each of its tasks and arms."
    yield table(header, list(keys(MechanismKeys, defaults)))


def keys(kind, defaults, under="", leave_out=()):
    meanings = {}
    for base in reversed(kind.__mro__):
        meanings |= entries(inspect.cleandoc(base.__doc__ or ""))
    for name, field in kind.model_fields.items():
        has_own_table = kind is not MechanismKeys and issubclass(kind, MechanismKeys)
        if name in leave_out or (has_own_table and name in MechanismKeys.model_fields):
            continue
        key, nested = field.alias or name, dict(groups(field.annotation))
        default = defaults.get(key, None if field.is_required() else field.default)
        plain = isinstance(default, str | int | float | list) and default != ""
        shown = f"`{default if isinstance(default, str) else json.dumps(default)}`" if plain else ""
        limits = " ".join(
            f"{word} {getattr(rule, bound):,.10g}"
            for bound, word in BOUNDS.items()
            for rule in field.metadata
            if getattr(rule, bound, None) not in (None, 2**31 - 1)
        )
        yield (
            f"`{under}{key}`",
            f"{values(field.annotation)} {limits}".strip(),
            shown,
            meanings[name],
        )
        for inner, path in nested.items():
            if inner not in (ModelConfig, FigureConfig) and not issubclass(inner, Arm):
                own = default if isinstance(default, dict) and not path else {}
                yield from keys(inner, own, f"{under}{key}.{path}")


def groups(annotation, path=""):
    """The classes of keys that lie under one key."""
    if (
        inspect.isclass(annotation)
        and not get_origin(annotation)
        and issubclass(annotation, BaseModel)
    ):
        yield annotation, path
    for part in get_args(annotation):
        yield from groups(part, path + "NAME." * (get_origin(annotation) is dict))


def values(annotation):
    origin, parts = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return ", ".join(f"`{part}`" for part in parts)
    if origin is dict or dict(groups(annotation)):
        return "mapping" if ModelConfig not in dict(groups(annotation)) else "model, or a list"
    if origin in (tuple, list):
        return f"list ({values(parts[0])})"
    if hasattr(annotation, "__metadata__"):
        return values(parts[0])
    if parts:
        return "; ".join(dict.fromkeys(values(part) for part in parts if part is not NoneType))
    return SCALARS.get(annotation, "any")


def pages():
    for write in (api, commands, config):
        title, *parts = filter(None, write())
        yield HERE / f"{write.__name__}.md", "\n\n".join([title, NOTICE, *parts]) + "\n"


if __name__ == "__main__":
    for path, text in pages():
        path.write_text(text, "utf-8")
