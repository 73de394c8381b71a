"""The source and the packages that a stage uses, found from its imports without running them."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib import metadata
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

import grimp
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from guiderail.errors import GuiderailError
from guiderail.files import file_digest

# These only schedule and fetch. How `llm` words and scores a question counts by ASKING_VERSION.
UNCOUNTED = ("guiderail.cli.", "guiderail.pipeline.", "guiderail.llm.")


@cache
def _graph(packages: tuple[str, ...]) -> grimp.ImportGraph:
    try:
        return grimp.build_graph(
            *packages,
            include_external_packages=True,
            exclude_type_checking_imports=True,
            cache_dir=None,
        )
    except grimp.exceptions.SourceSyntaxError as error:
        raise GuiderailError(str(error)) from None


def _spec(module: str) -> ModuleSpec | None:
    """As `import` would find it, but without running the packages above it."""
    parent, _, name = module.rpartition(".")
    if not parent:
        return find_spec(module)
    folders = above.submodule_search_locations if (above := _spec(parent)) else None
    return PathFinder.find_spec(name, list(folders)) if folders else None


def source_path(name: str) -> Path:
    """Where `package/module.py`, or a lone `module.py`, lies on this machine."""
    package, _, rest = name.partition("/")
    spec = find_spec(package.removesuffix(".py"))
    if spec and spec.submodule_search_locations:
        return Path(next(iter(spec.submodule_search_locations))) / rest
    if spec and spec.origin:
        return Path(spec.origin)
    raise GuiderailError(f"a stage needs the module '{package}', which cannot be found")


def _files(module: str) -> list[str]:
    """A module, and any data beside it under the same name, such as a template."""
    name = module.replace(".", "/")
    if source_path(name).is_dir():
        return [f"{name}/__init__.py"]
    path = source_path(name)
    found = (path.with_suffix(ending) for ending in (".py", ".html", ".json", ".txt", ".yaml"))
    return [name + file.suffix for file in found if file.exists()]


def used_by(
    modules: tuple[str, ...], loose: tuple[str, ...]
) -> tuple[dict[str, str], dict[str, str]]:
    """The digest of each source file that they import, and the version of each package.

    `modules` are a study's, and lie in packages. `loose` ones may be any.
    """
    code, external = _in_packages(modules)
    files, libraries = _loosely(loose)
    code = code | {name: file_digest(source_path(name)) for name in sorted(files)}
    needed = (external | libraries) - sys.stdlib_module_names
    return code, versions(package for module in needed for package in _providers(module))


@cache
def _in_packages(modules: tuple[str, ...]) -> tuple[dict[str, str], set[str]]:
    own = tuple(sorted({"guiderail", *(module.partition(".")[0] for module in modules)}))
    for package in (name for name in own if not source_path(name).is_dir()):
        raise GuiderailError(
            f"a study must be a package; move {package}.py to {package}/__init__.py"
        )
    graph = _graph(own)
    for module in sorted(set(modules) - graph.modules):
        raise GuiderailError(f"a stage needs the module '{module}', which cannot be found")
    seen, external, todo = set(modules), set(), list(modules)
    while todo:
        for module in graph.find_modules_directly_imported_by(todo.pop()) - seen:
            seen.add(module)
            if module.partition(".")[0] not in own:
                external.add(module)
            elif not f"{module}.".startswith(UNCOUNTED):
                todo.append(module)
    counted = (m for m in seen - external if not f"{m}.".startswith(UNCOUNTED))
    files = sorted(name for module in counted for name in _files(module))
    return {name: file_digest(source_path(name)) for name in files}, external


def _loosely(modules: Iterable[str]) -> tuple[set[str], set[str]]:
    """Source files, and installed libraries. grimp cannot read a module outside a package."""
    files, libraries, seen, todo = set(), set(), {""}, list(modules)
    while todo:
        if (module := todo.pop()) in seen:
            continue
        seen.add(module)
        top = module.partition(".")[0]
        if top in sys.stdlib_module_names or top == "__main__" or not (spec := _spec(module)):
            continue
        todo.append(module.rpartition(".")[0])
        if not spec.origin:  # a folder with no __init__.py
            continue
        path = Path(spec.origin)
        if top == "guiderail" or path.suffix != ".py" or is_installed(path):
            libraries.add(top)
            continue
        is_package = spec.submodule_search_locations is not None
        files.add(module.replace(".", "/") + ("/__init__.py" if is_package else ".py"))
        todo += _imported_in(path, module if is_package else module.rpartition(".")[0])
    return files, libraries


def is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _imported_in(path: Path, package: str) -> Iterator[str]:
    try:
        tree = ast.parse(path.read_bytes())
    except SyntaxError as error:
        raise GuiderailError(f"{path}, line {error.lineno}: {error.msg}") from None
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # its own import will say so
                source = resolve_name("." * node.level + (node.module or ""), package)
                yield from (source, *(f"{source}.{alias.name}" for alias in node.names))


@cache
def _providers(module: str) -> list[str]:
    """Most packages are named after their module. `packages_distributions` takes half a second."""
    if _installed(module):
        return [module]
    starts = f"\n{module}/", f"\n{module}."
    return [found.name for found, files in _file_lists() if any(s in files for s in starts)]


@cache
def _file_lists() -> list[tuple[metadata.Distribution, str]]:
    return [(found, f"\n{found.read_text('RECORD')}") for found in metadata.distributions()]


def versions(packages: Iterable[str]) -> dict[str, str]:
    """With all that they require: JAX computes nothing itself, and jaxlib does."""
    found: dict[str, str] = {}
    todo = list(packages)
    while todo:
        name = canonicalize_name(todo.pop())
        if name not in found and (installed := _installed(name)):
            found[name], required = installed
            todo += required
    return dict(sorted(found.items()))


@cache
def _installed(name: str) -> tuple[str, list[str]] | None:
    try:
        about = metadata.metadata(name)
    except metadata.PackageNotFoundError:
        return None
    wanted = (
        Requirement(line) for line in about.get_all("Requires-Dist", []) if "extra" not in line
    )
    return about["Version"], [r.name for r in wanted if not r.marker or r.marker.evaluate()]
