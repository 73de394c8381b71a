"""An experiment's config: its file, laid over those that it extends and its studies' own."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property, partial, reduce
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from guiderail.errors import GuiderailError, suggest
from guiderail.io.options import OPTIONS, laid_over
from guiderail.io.settings import NAME, Name, Settings, unsafe_name, without_removed
from guiderail.io.yaml_file import Documents, Keys
from guiderail.llm.config import Asking, ModelConfig, Models
from guiderail.llm.embedded.folders import weights_digest
from guiderail.pipeline import layout
from guiderail.pipeline.plan import served
from guiderail.pipeline.plan.registry import load_study, study_names
from guiderail.pipeline.plan.resources import Resources
from guiderail.study import Study, StudyConfig

REMOVABLE = (
    "studies",
    "arms",
    "figures",
    "instructions",
    "tasks",
)  # whose entries `null` takes out


class _Choice(Settings):
    experiment: Name


class _Top(Asking):
    """The keys at the top of an experiment's file.

    Attributes:
        extends: Another experiment to start from.
        model: The model that every study asks, or a list of models to compare.
        studies: The studies to run, each with the keys that it changes.
        resources: By `default`, a kind of stage, a study, `STUDY/KIND`, `embedded_model` or a
            stage's id. The later of these wins.
    """

    extends: Name | None = None
    model: Models | None = None
    studies: Annotated[
        dict[str, dict[str, Any]], Field(min_length=1), BeforeValidator(without_removed)
    ]
    resources: dict[str, Resources] = Field(default_factory=dict)


@dataclass(frozen=True)
class Experiment:
    name: str
    asking: Asking
    resources: dict[str, Resources]
    studies: dict[str, tuple[Study[Any], StudyConfig[Any]]]
    documents: Documents
    folders: layout.Folders = layout.PROJECT
    functions: dict[str, str] = field(default_factory=dict)  # digests, by their names in config

    @cached_property
    def left_out(self) -> dict[str, str]:
        """The studies that cannot run on this machine, and why."""
        reasons = {name: study.cannot_run(config) for name, (study, config) in self.studies.items()}
        return {name: why for name, why in reasons.items() if why}

    @property
    def runnable(self) -> dict[str, tuple[Study[Any], StudyConfig[Any]]]:
        return {name: self.studies[name] for name in self.studies if name not in self.left_out}

    def model_keys(self, study: str, model: ModelConfig) -> Keys:
        """Where the config names this model."""
        config = self.studies[study][1]
        arms = [name for name, arm in config.arms.items() if model in (arm.model or ())]
        places: list[Keys] = [("studies", study, "arms", arm, "model") for arm in arms]
        places.append(("studies", study, "model"))
        return next(filter(self.documents.times_written, places), ("model",))


def chosen_experiment() -> str:
    documents = Documents()
    name = documents.validate(_Choice, documents.read(layout.CHOICE)).experiment
    if fault := _unknown_experiment(name):
        raise documents.fault(("experiment",), fault)
    return name


def load_catalog(path: Path = layout.CATALOG) -> dict[str, dict[str, Any]]:
    if not path.exists():
        return {}
    documents = Documents()
    entries = documents.read(path)
    catalog = {}
    for name, entry in entries.items():
        named = {**entry, "name": name} if isinstance(entry, dict) else [entry]
        model = documents.validate(ModelConfig, named, (name,))
        catalog[name] = model.model_dump(exclude_unset=True)
    return catalog


def model_context(
    experiment: str = "", folders: layout.Folders = layout.PROJECT, catalog: Path = layout.CATALOG
) -> dict[str, Any]:
    """What a `ModelConfig` is validated with."""
    of = partial(
        weights_digest, store=folders.answers, results=folders.results, experiment=experiment
    )
    return {"catalog": load_catalog(catalog), "weights_digest": cache(of)}


def load_experiment(name: str) -> Experiment:
    if fault := _unknown_experiment(name):
        raise GuiderailError(fault)
    layout.expose_modules()
    documents, context = Documents(), model_context(name)
    layers = list(_layers(documents, name))
    data = reduce(merge, reversed(layers))
    top = documents.validate(_Top, data, **context)
    known = study_names()
    studies = {}
    for written, own in top.studies.items():
        study_name, keys = written.lower(), ("studies", written)
        if study_name not in known:
            raise documents.fault(keys, f"unknown study; {suggest(study_name, known)}")
        path = layout.STUDIES / f"{study_name}.yaml"
        base = documents.read(path, keys, rank=-len(layers)) if path.exists() else {}
        inherited = {key: value for key, value in data.items() if key.lower() == "model"}
        merged = merge(inherited, merge(base, own))
        require_removals_to_bite(documents, merged, keys)
        study = load_study(study_name)
        config = documents.validate(study.config, merged, keys, own_keys=own, **context)
        studies[study_name] = study, config
    require_removals_to_bite(documents, data, ())
    asking = Asking(**top.model_dump(include=set(Asking.model_fields)))
    experiment = Experiment(name, asking, top.resources, studies, documents)
    require_own_answers(experiment)
    return experiment


def require_own_answers(experiment: Experiment) -> None:
    asked = [
        (study, arm.answered_by)
        for study, (_, config) in experiment.studies.items()
        for arm in config.arms_to_run.values()
        if arm.answered_by
    ]
    for model, fault in served.clashes((model for _, model in asked), experiment.folders):
        study = next(study for study, other in asked if other == model)
        raise experiment.documents.fault(experiment.model_keys(study, model), fault)


def _unknown_experiment(name: str) -> str | None:
    known = {path.stem for path in layout.EXPERIMENTS.glob("*.yaml")}
    if name in known:
        return None if NAME.fullmatch(name) else f"the experiment {unsafe_name(name)}"
    return f"there is no experiment {layout.EXPERIMENTS / name}.yaml; {suggest(name, known)}"


def _layers(documents: Documents, name: str) -> Iterator[dict[str, Any]]:
    """The experiment's own file first, and then those that it extends."""
    chain = [name]
    while True:
        path = layout.EXPERIMENTS / f"{chain[-1]}.yaml"
        layer = documents.read(path, rank=1 - len(chain))
        yield layer
        parent = next((value for key, value in layer.items() if key.lower() == "extends"), None)
        if parent is None:
            return
        if not isinstance(parent, str | int):
            fault: str | None = "should be the name of one experiment"
        elif (parent := str(parent)) in chain:
            fault = f"goes round in a loop: {' -> '.join([*chain, parent])}"
        else:
            fault = _unknown_experiment(parent)
        if fault:
            raise GuiderailError(f"{path}: extends: {fault}")
        chain.append(parent)


def merge(base: Any, over: Any, key: str = "") -> Any:
    """Keys are merged at every depth, whatever their letter case. Lists are replaced whole."""
    if key in OPTIONS:
        return laid_over(base, over)
    if key == "model" and isinstance(over, dict):
        if "name" in map(str.lower, over):
            return over  # another model takes nothing from the one before, least of all its price
        base = {"name": base} if isinstance(base, str) else base
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    if "guide" in map(str.lower, over) and _guide(over) != _guide(base):
        return over  # nor does an arm keep the settings of another guide
    spelling = {name.lower(): name for name in base}
    merged = dict(base)
    for name, value in over.items():
        at = spelling.get(name.lower(), name)
        merged[at] = merge(base.get(at), value, name.lower())
    return merged


def _guide(arm: dict[str, Any]) -> str:
    return next((str(value).lower() for key, value in arm.items() if key.lower() == "guide"), "")


def require_removals_to_bite(documents: Documents, data: dict[str, Any], under: Keys) -> None:
    """A mistyped name before `null` would otherwise leave the real one running."""
    for key, entries in data.items():
        if key.lower() in REMOVABLE and isinstance(entries, dict):
            for name, entry in entries.items():
                if entry is None and documents.times_written((*under, key, name)) == 1:
                    hint = suggest(name, without_removed(entries))
                    raise documents.fault((*under, key, name), f"there is none to remove; {hint}")
