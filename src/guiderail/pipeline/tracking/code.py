"""Digests of the source and data that a stage uses, and the versions of its packages."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from guiderail.errors import GuiderailError
from guiderail.io.files import digest, file_digest
from guiderail.pipeline.tracking.graph import Graph, Part
from guiderail.pipeline.tracking.modules import find_module, given_files, package_files, source_path
from guiderail.pipeline.tracking.packages import INERT, Packages
from guiderail.pipeline.tracking.syntax import Source, read_source

ARITHMETIC = "guiderail.pipeline.arithmetic"  # which every stage runs under
ASKING = "guiderail.llm.client.Client"  # which words a stage's questions, and reads their answers
BESIDE = (".css", ".html", ".js", ".json", ".txt", ".yaml")  # data under a module's own name


class Tracker:
    """It reads each file once, so make a new one to look again."""

    def __init__(self) -> None:
        self.packages = Packages()
        self.used_by = cache(self._used_by)
        self.path = cache(source_path)
        self.content = cache(content_digest)
        self.data = cache(data_digest)
        self._module = cache(find_module)
        self._source = cache(self._read)
        self._graph = cache(partial(Graph, self._module, self._source))
        self._counted = cache(self._counted_in)
        self._reads = cache(self._reads_docstrings)
        self._package_files = cache(lambda top: list(package_files(top)))

    def _used_by(
        self, run: str, settings_class: str, imports: tuple[str, ...], asks: bool
    ) -> tuple[dict[str, str], dict[str, str]]:
        """The digest of what counts in each file, and the version of each package."""
        modules = [name.partition(":")[0] for name in (run, settings_class)]
        for name in (name for name in modules if not self._is_python(name)):
            raise GuiderailError(f"a stage needs the module '{name}', which cannot be found")
        studies = frozenset(name.partition(".")[0] for name in modules)
        graph, roots = self._graph(studies, True), [run.replace(":", "."), ARITHMETIC]
        parts = graph.reached([*roots, *[ASKING] * asks])
        # The class often lies beside planning code, of which a job runs nothing.
        parts |= self._graph(studies, False).reached([settings_class.replace(":", ".")])
        named = [graph.reached([name]) for name in imports]
        # What an installed package of the user's requires counts once it is seen to load.
        theirs = {part for found in named if len(found) == 1 for part in found}
        parts = parts.union(*(found for found in named if len(found) > 1))
        packages = self.packages.with_requirements(self._providing(parts))
        packages |= self._providing(theirs) - INERT
        return self._digests(graph, parts | theirs), self.packages.versions(packages)

    def _providing(self, parts: set[Part]) -> set[str]:
        external = (part.module for part in parts if part.kind == "external")
        return {package for name in external for package in self.packages.providing(name)}

    def _digests(self, graph: Graph, parts: set[Part]) -> dict[str, str]:
        by_module, users = defaultdict(set), set()
        for part in parts:
            if part.kind == "users":
                users.add(part.module)
            elif part.kind != "external":
                by_module[part.module].add(part)
        files = [name for top in users if "." not in top for name in self._package_files(top)]
        theirs = {name for name in by_module if name.partition(".")[0] != "guiderail"}
        docstrings = any(map(self._reads, files)) or any(
            self._source(name).reads_docstrings for name in theirs
        )
        found = {name: self.content(self.path(name), docstrings) for name in files}
        for name, own in by_module.items():
            found |= self._counted(graph, name, frozenset(own), docstrings and name in theirs)
        return dict(sorted(found.items()))

    def _counted_in(
        self, graph: Graph, name: str, parts: frozenset[Part], docstrings: bool
    ) -> dict[str, str]:
        module, source = self._module(name), self._source(name)
        assert module
        if Part("whole", name) in parts:
            content = source.digest(docstrings=docstrings)
        elif counted := {statement for part in parts for statement in graph.statements(part)}:
            content = source.digest_of(counted)
        else:
            return {}
        beside = filter(Path.is_file, map(module.path.with_suffix, BESIDE))
        stem = module.file.removesuffix(".py")
        return {module.file: content} | {stem + path.suffix: file_digest(path) for path in beside}

    def _reads_docstrings(self, file: str) -> bool:
        return (
            file.endswith(".py") and read_source(self.path(file), broken_ok=True).reads_docstrings
        )

    def _is_python(self, name: str) -> bool:
        return bool((module := self._module(name)) and module.is_python)

    def _read(self, name: str) -> Source:
        module = self._module(name)
        assert module
        source = read_source(module.path, package_of(module.file))
        if module.is_ours and (stub := module.path.with_suffix(".pyi")).is_file():
            # It imports these names lazily, so each counts only where it is used.
            return replace(source, aliases=source.aliases | read_source(stub, name).aliases)
        return source


def package_of(file: str) -> str:
    return file.rpartition("/")[0].replace("/", ".")


def content_digest(path: Path, docstrings: bool) -> str:
    """Of what a Python file does, and of any other file's bytes."""
    if not path.is_file():
        return "missing"
    if path.suffix == ".py":
        return read_source(path, broken_ok=True).digest(docstrings=docstrings)
    return file_digest(path)


def data_digest(path: Path) -> str:
    """Of a file, or of all the files in a folder."""
    if path.is_dir():
        return digest([(name, file_digest(path / name)) for name in given_files(path)])
    return file_digest(path) if path.is_file() else "missing"
