"""What a stage turned out to depend on as it ran, which no reading of its imports could show."""

from collections.abc import Iterable
from typing import Self

from pydantic import Field

from guiderail.io.files import digest
from guiderail.pipeline.plan.nodes import Frozen, Recipe
from guiderail.pipeline.tracking.code import Tracker, package_of
from guiderail.pipeline.tracking.syntax import read_source

CONFLICT = "changed while the stage ran"


class Loaded(Frozen):
    code: dict[str, str] = Field(default_factory=dict)  # digests of files
    packages: dict[str, str] = Field(default_factory=dict)  # versions
    schemas: dict[str, str] = Field(default_factory=dict)  # see `schema_digests`

    def __or__(self, other: Self) -> "Loaded":
        def merged(ours: dict[str, str], theirs: dict[str, str]) -> dict[str, str]:
            both = {k: v if ours.get(k, v) == v else CONFLICT for k, v in theirs.items()}
            return dict(sorted((ours | both).items()))

        return Loaded(**{part: merged(ours, getattr(other, part)) for part, ours in self})

    def now(self, recipe: Recipe, tracker: Tracker) -> "Loaded":
        """The same files, packages and classes, as they are today."""

        def content(name: str) -> str:
            with_docstrings = tracker.content(tracker.path(name), True)
            counted = self.code[name] == with_docstrings
            return with_docstrings if counted else tracker.content(tracker.path(name), False)

        return Loaded(
            code={name: content(name) for name in self.code},
            packages=tracker.packages.versions(self.packages),
            schemas=schema_digests(self.schemas, recipe, tracker),
        )


def schema_digests(classes: Iterable[str], recipe: Recipe, tracker: Tracker) -> dict[str, str]:
    """Pydantic puts a class's docstring in its JSON schema, so there it is part of a prompt."""

    def docstrings(wanted: str) -> list[str]:
        files = (name for name in recipe.code if name.endswith(".py"))
        texts: list[str] = []
        for name in (name for name in files if tracker.path(name).is_file()):
            source = read_source(tracker.path(name), package_of(name), broken_ok=True)
            texts += (text for owner, text in source.docstrings if owner == wanted)
        return sorted(texts)

    return {name: digest(docstrings(name)) for name in sorted(classes)}
