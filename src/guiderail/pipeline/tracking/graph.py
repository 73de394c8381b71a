"""Which code uses which, found from imports and names without running anything.

Of guiderail's library, only the definitions that are reached count. A study's module counts whole,
with all that it imports. A user's module counts with every file of its package.
"""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Literal, NamedTuple

from guiderail.pipeline.tracking.modules import Module
from guiderail.pipeline.tracking.packages import is_installed
from guiderail.pipeline.tracking.syntax import Source, Statement

# These only fetch answers, which are replayed whatever fetched them. See ASKING_VERSION.
FETCHING = ("guiderail.llm.source", "guiderail.llm.config")


class Part(NamedTuple):
    # import: what a module does as it is imported. external: a name in an installed package.
    kind: Literal["whole", "definition", "import", "users", "external"]
    module: str
    name: str = ""


class Graph:
    def __init__(
        self,
        module: Callable[[str], Module | None],
        source: Callable[[str], Source],
        studies: frozenset[str],  # the packages that hold the stage's function and its settings
        whole_modules: bool,  # or else a study's modules count as the library's do
    ) -> None:
        self._module, self._source = module, source
        self._studies, self._whole_modules = studies | {"guiderail"}, whole_modules
        self._named = cache(lambda name: frozenset(self._parts_named(name)))
        self._next = cache(lambda part: frozenset(self._parts_used(part)))

    def reached(self, names: Iterable[str]) -> set[Part]:
        """From some dotted names."""
        found: set[Part] = set()
        new = {part for name in names for part in self._named(name)}
        while new:
            found |= new
            new = {other for part in new for other in self._next(part)} - found
        return found

    def statements(self, part: Part) -> Iterator[Statement]:
        """Of a part of guiderail or of a study."""
        for statement in self._source(part.module).statements:
            defines = part.name in statement.defines and not statement.is_import
            if part.kind == "whole" or (defines if part.name else not statement.defines):
                yield statement

    def _parts_named(self, name: str) -> Iterator[Part]:
        words = name.split(".")
        if not (top := self._module(words[0])):
            return
        if top.name not in self._studies and is_installed(top.path):
            yield Part("external", ".".join(words[:2]))
            return
        chain = self._chain(name)
        if top.name not in self._studies:
            yield from (Part("users", module.name) for module in chain)
        elif chain[-1].name not in FETCHING:
            yield from (Part("import", module.name) for module in chain if module.is_python)
            if chain[-1].is_python:
                yield from self._parts_in(chain[-1], ".".join(words[len(chain) :]))

    def _parts_in(self, module: Module, inner: str) -> Iterator[Part]:
        source, first = self._source(module.name), inner.partition(".")[0]
        yield from self._imported_as(source, inner)  # a name that is only passed on
        known = first in source.definitions or first in source.aliases
        if not known or (self._whole_modules and not _is_library(module)):
            yield Part("whole", module.name)
        elif first in source.definitions:
            yield Part("definition", module.name, first)

    def _parts_used(self, part: Part) -> Iterator[Part]:
        module = self._module(part.module)
        if part.kind == "external" or not (module and module.is_python):
            return
        source = self._source(module.name)
        if part.kind == "users":  # a package that it imports counts once it is seen to load
            named = (self._named(name) for s in source.statements for name in s.imports)
            yield from (other for parts in named for other in parts if other.kind != "external")
            return
        if part.kind == "import":
            for name in (n for s in source.statements if s.is_import for n in s.imports):
                yield from self._on_the_way_to(name)
        if part.kind == "whole" and _is_library(module):
            for alias in source.aliases:
                yield from self._imported_as(source, alias)
        for statement in self.statements(part):
            for name in statement.uses:
                yield from self._imported_as(source, name)
                if (first := name.partition(".")[0]) in source.definitions and part.kind != "whole":
                    yield Part("definition", module.name, first)
            for name in statement.imports:  # each runs, even if its name is never used
                if "*" not in statement.defines and self._is_in_library(name):
                    yield from self._on_the_way_to(name)
                else:
                    yield from self._named(name)

    def _imported_as(self, source: Source, name: str) -> Iterator[Part]:
        first, dot, rest = name.partition(".")
        for meant in source.aliases.get(first, ()):
            yield from self._named(f"{meant}{dot}{rest}")

    def _on_the_way_to(self, name: str) -> Iterator[Part]:
        chain = self._chain(name) if name.partition(".")[0] in self._studies else []
        for module in chain:
            if module.is_python and module.name not in FETCHING:
                yield Part("import", module.name)

    def _is_in_library(self, name: str) -> bool:
        return name.partition(".")[0] == "guiderail" and _is_library(self._chain(name)[-1])

    def _chain(self, name: str) -> list[Module]:
        """The modules that are imported on the way to a dotted name."""
        chain: list[Module] = []
        for word in name.split("."):
            if not (module := self._module(f"{chain[-1].name}.{word}" if chain else word)):
                break
            chain.append(module)
            if not module.is_package:
                break
        return chain


def _is_library(module: Module) -> bool:
    in_study = module.name.startswith("guiderail.studies.") and not module.is_package
    return module.is_ours and not in_study
