"""What is public is documented, and the examples use nothing else."""

import ast
import dataclasses
import inspect
import re
import runpy
from importlib import import_module

from pydantic import BaseModel

from support.project import ROOT
from support.surface import PUBLIC, exports

SIMULATORS = re.compile(r"guiderail\.envs\.(say_select|hanabi|wildfire|excavation|manipulation)\b")


def untyped(function):
    """The arguments that have no type to speak for them."""
    arguments = inspect.signature(function).parameters.values()
    return [one.name for one in arguments if one.annotation is one.empty]


def callables(name, thing):
    """Each function or class of ours that is in this export, with what its docstring must list."""
    if not getattr(thing, "__module__", "").startswith("guiderail"):
        return
    if inspect.isfunction(thing) or inspect.ismethod(thing):
        yield name, thing, untyped(thing)
    elif inspect.isclass(thing):
        if issubclass(thing, BaseModel | tuple) or dataclasses.is_dataclass(thing):
            fields = inspect.get_annotations(thing)
            yield name, thing, [field for field in fields if field.islower() and field[0] != "_"]
        else:
            own = "__init__" in vars(thing) and not getattr(thing, "_is_protocol", False)
            yield name, thing, untyped(thing) if own else []
        for member in (m for m in vars(thing) if not m.startswith(("_", "model_"))):
            method = getattr(thing, member, None)
            if inspect.isroutine(method) and member not in inspect.get_annotations(thing):
                yield from callables(f"{name}.{member}", method)


def test_every_public_function_has_a_docstring_and_each_argument_a_type_or_an_entry():
    lacking = []
    for name, thing, arguments in (c for export in exports() for c in callables(*export)):
        text = inspect.getdoc(thing) if inspect.isroutine(thing) else thing.__doc__
        missing = [
            a for a in arguments if a != "self" and not re.search(rf"^ +{a}: ", text or "", re.M)
        ]
        if missing or not text:
            lacking.append(f"{name}({', '.join(missing)})")
    assert not lacking, " ".join(lacking)


def test_the_reference_is_what_the_code_gives_and_has_every_public_module():
    generator = runpy.run_path(ROOT / "docs/reference/generate.py")
    assert set(generator["PUBLIC"]) == set(PUBLIC)
    stale = [path.name for path, text in generator["pages"]() if path.read_text() != text]
    assert stale == [], "run docs/reference/generate.py"


def test_the_examples_import_only_names_that_are_exported():
    private = []
    for path in ROOT.glob("examples/**/*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            module = getattr(node, "module", None) or ""
            if re.match(r"guiderail(?!\.studies)", module) and not SIMULATORS.match(module):
                public = import_module(module).__all__ if module in PUBLIC else ()
                names = (f"{module}.{a.name}" for a in node.names if a.name not in public)
                private += [name for name in names if name not in PUBLIC]
    assert private == []
