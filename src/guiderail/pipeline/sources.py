"""The source and the packages that a stage uses, found from its imports without running them."""

import sys
from collections.abc import Iterable
from functools import cache
from importlib import metadata
from importlib.util import find_spec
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


def source_path(name: str) -> Path:
    """Where `package/module.py` lies on this machine."""
    package, _, rest = name.partition("/")
    spec = find_spec(package)
    if not (spec and spec.submodule_search_locations):
        raise GuiderailError(f"a stage runs '{package}', which is not an installed package")
    return Path(next(iter(spec.submodule_search_locations))) / rest


def _files(module: str) -> list[str]:
    """A module, and any data beside it under the same name, such as a template."""
    name = module.replace(".", "/")
    if source_path(name).is_dir():
        return [f"{name}/__init__.py"]
    path = source_path(name)
    found = (path.with_suffix(ending) for ending in (".py", ".html", ".json", ".txt", ".yaml"))
    return [name + file.suffix for file in found if file.exists()]


@cache
def used_by(modules: tuple[str, ...]) -> tuple[dict[str, str], dict[str, str]]:
    """The digest of each source file that `modules` import, and the version of each package."""
    own = tuple(sorted({"guiderail", *(module.partition(".")[0] for module in modules)}))
    graph = _graph(own)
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
    providers = (d for m in external - sys.stdlib_module_names for d in _providers(m))
    return {name: file_digest(source_path(name)) for name in files}, versions(providers)


_all_providers = cache(metadata.packages_distributions)


def _providers(module: str) -> list[str]:
    """Most packages are named after their module, and listing all the others takes a second."""
    return [module] if _installed(module) else _all_providers().get(module, [])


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
