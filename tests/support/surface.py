"""All that a user's program can be written against, a line each.

At a release, run this file to write tests/released/<commit>.txt.
"""

import inspect
import sys
from enum import Enum
from importlib import import_module
from pkgutil import resolve_name
from typing import get_args, get_origin

import typer
from pydantic import AliasChoices, BaseModel

from guiderail.cli import app
from guiderail.pipeline.plan import config
from guiderail.pipeline.plan.registry import load_study
from guiderail.studies.wildfire.commands.console.server import make_app

STUDIES = ("say_select", "hanabi", "wildfire", "excavation", "manipulation", "gymnasium")
PACKAGES = ("experiment", "study", "guidance", "envs", "rl", "report", "io")
MODULES = (
    "rl.loop",
    "rl.optimiser",
    "rl.ppo",
    "report.style",
    "envs.craftax_classic",
    "envs.lunar_lander",
    "envs.minigrid",
    "envs.mountain_car",
    "envs.taxi",
    "envs.pendulum",
    "envs.cart_pole",
)
PUBLIC = ("guiderail", *(f"guiderail.{name}" for name in (*PACKAGES, *MODULES)))
REQUIRED = " is required"


def exports():
    """Each public name, without `guiderail.` before it, and what it stands for."""
    for module in PUBLIC:
        found = import_module(module)
        for name in found.__all__:
            yield f"{module}.{name}".removeprefix("guiderail."), getattr(found, name)


def surface():
    lines = {f"key {line}" for line in keys("", config._Top)}
    lines.update(command("guiderail", typer.main.get_command(app)))
    for name in STUDIES:
        study = load_study(name)
        lines.update(f"key {line}" for line in keys(f"studies.{name}.", study.config))
        if study.commands:
            own = typer.main.get_group(resolve_name(study.commands))
            lines.update(command(f"guiderail {name}", own))
    for name, thing in exports():
        lines.update(python(f"python {name}", thing))
    for rule in make_app(None, "").url_map.iter_rules():
        lines.update(f"route {method} {rule.rule}" for method in rule.methods)
    return lines


def python(name, thing):
    yield name
    if inspect.isclass(thing):
        ours = [base for base in thing.__mro__ if base.__module__.startswith("guiderail")]
        members = {m for base in ours for m in (*vars(base), *inspect.get_annotations(base))}
        for member in (m for m in members if not m.startswith(("_", "model_"))):
            yield from python(f"{name}.{member}", getattr(thing, member, None))
        if issubclass(thing, Exception) or getattr(thing, "_is_protocol", False):
            return
    elif not (inspect.isfunction(thing) or inspect.ismethod(thing)):
        return
    for place, one in enumerate(inspect.signature(thing).parameters.values()):
        argument = f"{name}({one.name})"
        yield argument
        if one.kind in (one.POSITIONAL_ONLY, one.POSITIONAL_OR_KEYWORD):
            yield f"{argument} is at {place}"
        if one.default is one.empty and one.kind not in (one.VAR_KEYWORD, one.VAR_POSITIONAL):
            yield argument + REQUIRED


def command(name, found):
    yield name
    for word, below in getattr(found, "commands", {}).items():
        yield from command(f"{name} {word}", below)
    arguments = [one for one in found.params if one.param_type_name == "argument"]
    for one in found.params:
        is_argument = one in arguments
        words = [f"<{arguments.index(one)}>"] if is_argument else one.opts + one.secondary_opts
        yield from (f"{name} {word}" for word in words if "completion" not in word)
        if one.required:
            yield f"{name} {words[0]}{REQUIRED}"


def keys(under, kind):
    """Those of a type, with each word that a key may be given."""
    if inspect.isclass(kind) and not get_origin(kind) and issubclass(kind, BaseModel):
        for name, field in kind.model_fields.items():
            alias = field.validation_alias or name
            for key in alias.choices if isinstance(alias, AliasChoices) else [alias]:
                yield under + key
                yield from keys(f"{under}{key}.", field.annotation)
    elif get_origin(kind) is dict:
        yield from keys(under, get_args(kind)[0])
        yield from keys(f"{under}*.", get_args(kind)[1])
    elif isinstance(kind, str | Enum):
        yield f"{under[:-1]}: {getattr(kind, 'value', kind)}"
    else:
        for part in get_args(kind):
            yield from keys(under, part)


if __name__ == "__main__":
    sys.stdout.writelines(f"{line}\n" for line in sorted(surface()))
