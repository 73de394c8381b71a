"""A plan: every stage of an experiment, frozen as data. Jobs run from it, never from config."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field

from guiderail.errors import GuiderailError, suggest
from guiderail.io.files import digest
from guiderail.llm.config import Asking, ModelConfig
from guiderail.pipeline import layout
from guiderail.pipeline.plan.resources import Resources

KINDS = (
    *("dataset", "guidance", "train", "evaluate", "summary"),
    *("figure", "animation", "leaderboard", "report"),
)
# `accept` keeps these. Tables, verdicts and figures take seconds, so today's code makes them.
KEPT_KINDS = ("dataset", "guidance", "train", "evaluate")
CODE_PARTS = ("run", "settings_class", "functions")  # of a recipe
SHIPPED = "guiderail:"  # starts the name of a prompt that lies in the installed package
NOT_STALE = "not stale"
RANKING = "leaderboard/leaderboard"  # the stage that ranks the arms of every study


def not_run(study: str, why: str) -> str:
    return f"the study {study} does not run on this machine: {why}"


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True)


class Recipe(Frozen):
    """What a stage is asked to do. What it reads as it does so is known only afterwards."""

    run: str
    settings_class: str
    settings: dict[str, Any]
    model: dict[str, Any] | None
    threads: int  # sums come out differently on one thread and on two
    gpu: bool
    files: dict[str, str]  # digests
    data: dict[str, str] = {}
    functions: dict[str, str] = {}  # digests of those that `guiderail.run` was given

    def with_code_of(self, other: "Recipe") -> Self:
        return self.model_copy(update={part: getattr(other, part) for part in CODE_PARTS})

    def lineage(self, parents: dict[str, str]) -> str:
        """A digest of this recipe and, through its parents' lineages, of all that came before."""
        return digest([self.model_dump(), parents])


class Node(Frozen):
    id: str  # also its folder in the experiment's results
    kind: str
    recipe: Recipe
    needs: dict[str, str]  # ids
    lineage: str
    resources: Resources
    model: ModelConfig | None
    home: str  # the folder that other stages read
    public: dict[str, str]  # files that are moved there, from the name that the job gave them
    tasks: tuple[str, ...] = ()  # those that it serves, if not all
    interim: bool = False  # only a look before the last needs it
    caption: str = ""  # of a figure

    @property
    def study(self) -> str:
        return self.id.removeprefix("leaderboard/").partition("/")[0]

    @property
    def name(self) -> str:
        """Within its study."""
        return self.id.removeprefix(f"{self.study}/")

    @property
    def seeds(self) -> list[int]:
        """Of its runs."""
        return list(self.recipe.settings.get("seeds", ()))


class Plan(Frozen):
    format: Literal[1] = 1
    experiment: str
    asking: Asking
    config_files: list[str]  # none, from Python
    studies: list[str]  # in the experiment's order
    nodes: dict[str, Node]  # parents first
    left_out: dict[str, str] = {}  # the studies that this machine cannot run, and why
    folders: layout.Folders = Field(layout.PROJECT, exclude=True)

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            raise GuiderailError(f"{path}: the plan is missing or damaged; run again") from None

    def node(self, id: str) -> Node:
        if (study := id.partition("/")[0]) in self.left_out:
            raise GuiderailError(not_run(study, self.left_out[study]))
        if id not in self.nodes:
            raise GuiderailError(
                f"'{self.experiment}' has no stage '{id}'; {suggest(id, self.nodes)}"
            )
        return self.nodes[id]

    @property
    def warnings(self) -> list[str]:
        return [f"warning: {not_run(*reason)}\n" for reason in self.left_out.items()]

    @property
    def results(self) -> Path:
        return self.folders.results / self.experiment

    @property
    def file(self) -> Path:
        """Where it is kept for DVC's stages, and for `guiderail accept`."""
        return self.results / "plan" / "plan.json"

    @property
    def figures(self) -> list[Path]:
        """Each one's PNG."""
        paths = (path for node in self.nodes.values() for path in self.public_files(node))
        return [path for path in paths if path.suffix == ".png"]

    def folder(self, node: Node) -> Path:
        return self.results / node.id

    def receipt(self, node: Node) -> Path:
        return self.folder(node) / layout.RECEIPT

    def note(self, node: Node) -> Path:
        """Tells DVC why the stage is stale. Otherwise it holds NOT_STALE."""
        return self.file.parent / f"{node.id}.stale"

    def public_files(self, node: Node) -> list[Path]:
        return [self.results / node.home / name for name in node.public.values()]
