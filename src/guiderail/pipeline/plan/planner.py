"""The one list of stages: each study's own, and then summaries, the leaderboard and the report."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from guiderail.errors import GuiderailError, suggest
from guiderail.io.files import file_digest
from guiderail.io.settings import NAME, NAME_RULE
from guiderail.io.shipped import shipped
from guiderail.llm.config import ModelConfig, refusal
from guiderail.llm.record import ASKING_VERSION
from guiderail.pipeline import layout
from guiderail.pipeline.plan.analysis import analysis_of
from guiderail.pipeline.plan.config import Experiment
from guiderail.pipeline.plan.looks import with_looks
from guiderail.pipeline.plan.nodes import KINDS, RANKING, SHIPPED, Node, Plan, Recipe, not_run
from guiderail.pipeline.plan.registry import study_names
from guiderail.pipeline.plan.resources import Resources
from guiderail.pipeline.reads.digests import data_digest
from guiderail.report.specs import (
    ArmSpec,
    LeaderboardSpec,
    PictureSpec,
    ReportSpec,
    SectionSpec,
    SummarySpec,
)
from guiderail.report.terms import named_as
from guiderail.study import FigureSettings, Stage, StudyConfig
from guiderail.study.arms import PromptsArm
from guiderail.study.figures import sweep_stages

MAX_STAGES = 20_000
SUMMARY_FILES = (
    *("episodes.csv", "summary.csv", "verdicts.csv", "guidance.csv", "diagnosis.csv"),
    *("decisions.csv", "overall.csv", "speedup.csv"),
    *("summary.tex", "verdicts.tex", "summary.json"),
)
ENDINGS = {"figure": ("png", "pdf", "csv"), "animation": ("gif",)}  # the report shows the first


@dataclass(frozen=True, kw_only=True)
class _Draft:
    id: str
    kind: str
    run: str
    settings: BaseModel
    needs: dict[str, str]
    files: tuple[Path, ...] = ()
    data: tuple[Path, ...] = ()
    model: ModelConfig | None = None
    home: str | None = None
    public: dict[str, str] = field(default_factory=dict)
    tasks: tuple[str, ...] = ()
    interim: bool = False
    caption: str = ""


def stage_id(study: str, stage: Stage) -> str:
    return (
        f"leaderboard/{study}"
        if stage.kind == "leaderboard"
        else f"{study}/{stage.kind}/{stage.name}"
    )


def study_stages(experiment: Experiment, study: str) -> dict[str, Stage]:
    definition, config = experiment.studies[study]
    keys = ("studies", study)
    if len(config.arms_to_run) * len(config.seed_groups("")) > MAX_STAGES:
        raise _too_many(experiment, study)
    stages = [
        *_with_needs(study, definition.stages(config)),
        *sweep_stages(config, definition.metrics_in(config)),
    ]
    _require_distinct(experiment, study, stages)
    _require_margins_of_tasks(experiment, study, stages)
    for stage in stages:
        if stage.model and (refused := refusal(stage.model, experiment.asking)):
            key, message = refused
            at = experiment.model_keys(study, stage.model) if key == "model" else (key,)
            raise experiment.documents.fault(at, message)
        if isinstance(stage.settings, FigureSettings) and (font := stage.settings.font):
            _require_font(experiment, (*keys, "figures", stage.name, "font"), font)
    _require_swept_prompts_read(experiment, study, stages)
    return {stage_id(study, stage): stage for stage in stages}


def _require_distinct(experiment: Experiment, study: str, stages: list[Stage]) -> None:
    if len(stages) > MAX_STAGES:
        raise _too_many(experiment, study)
    seen = set()
    for stage in stages:
        id = stage_id(study, stage)
        if id.lower() in seen or not NAME.fullmatch(stage.name):
            fault = "two stages would have this name" if id.lower() in seen else NAME_RULE
            raise experiment.documents.fault(("studies", study, "arms"), f"stage {id}: {fault}")
        seen.add(id.lower())


def _require_margins_of_tasks(experiment: Experiment, study: str, stages: list[Stage]) -> None:
    tasks = {task for stage in stages for task in stage.tasks}
    for task in sorted(experiment.studies[study][1].design.margins.keys() - tasks):
        cure = suggest(task, tasks) if tasks else "give this study one number"
        keys = "studies", study, "margin", task
        raise experiment.documents.fault(keys, f"is no task; {cure}")


def _with_needs(study: str, listed: list[Stage]) -> Iterator[Stage]:
    """A stage that is needed and not listed comes just before the first that needs it."""
    ids, added = {stage_id(study, stage) for stage in listed}, dict[str, Stage]()

    def before(stage: Stage) -> Iterator[Stage]:
        for need in (n for n in stage.needs.values() if stage_id(study, n) not in ids):
            first = added.get(id := stage_id(study, need))
            if not first:
                added[id] = need
                yield from before(need)
            if not first or (first.run, first.settings) != (need.run, need.settings):
                yield need  # a second one of that name is refused

    for stage in listed:
        yield from before(stage)
        yield stage


def _require_swept_prompts_read(experiment: Experiment, study: str, stages: list[Stage]) -> None:
    """The arms would be the same, and their figure would say that the prompt does not matter."""
    read = {path for stage in stages for path in stage.files}
    for listed, point, arm in experiment.studies[study][1].variants.values():
        for name, path in arm.prompts.items() if isinstance(arm, PromptsArm) else ():
            if name in point and path not in read:
                keys = ("studies", study, "arms", listed, "prompts", name)
                message = (
                    "is swept, but no arm asks with this prompt; see its `questions` and roles"
                )
                raise experiment.documents.fault(keys, message)


def _too_many(experiment: Experiment, study: str) -> GuiderailError:
    message = f"gives over {MAX_STAGES:,} stages; raise `seeds_per_job`"
    return experiment.documents.fault(("studies", study, "seeds"), message)


def _require_font(experiment: Experiment, keys: tuple[str, ...], font: str) -> None:
    """Matplotlib would quietly draw with another."""
    from matplotlib import font_manager

    known = {*font_manager.get_font_names(), "serif", "sans-serif", "monospace"}
    if font.lower() not in map(str.lower, known):
        raise experiment.documents.fault(
            keys, f"no font '{font}' is installed; {suggest(font, known)}"
        )


def make_plan(experiment: Experiment) -> Plan:
    if not experiment.runnable:
        raise GuiderailError(not_run(*next(iter(experiment.left_out.items()))))
    drafts = {draft.id: draft for draft in _drafts(experiment)}
    _require_known_resource_keys(experiment, drafts)
    digest_of, data_of = cache(file_digest), cache(data_digest)
    nodes: dict[str, Node] = {}
    for id in TopologicalSorter({d.id: d.needs.values() for d in drafts.values()}).static_order():
        draft = drafts[id]
        resources = _resources(experiment, draft)
        kind, settings = type(draft.settings), _portable(draft.settings.model_dump(mode="json"))
        texts = json.dumps(settings) if experiment.functions else ""
        recipe = Recipe(
            run=draft.run,
            settings_class=f"{kind.__module__}:{kind.__qualname__}",
            settings=settings,
            model=draft.model.identity | {"asking": ASKING_VERSION} if draft.model else None,
            threads=resources.threads,
            gpu=resources.gpus > 0,
            files=_portable({path.as_posix(): digest_of(path) for path in draft.files}),
            data={path.as_posix(): data_of(path) for path in draft.data},
            functions={n: d for n, d in experiment.functions.items() if json.dumps(n) in texts},
        )
        nodes[id] = Node(
            id=id,
            kind=draft.kind,
            recipe=recipe,
            needs=draft.needs,
            lineage=recipe.lineage({name: nodes[n].lineage for name, n in draft.needs.items()}),
            resources=resources,
            model=draft.model,
            home=draft.home or id,
            public=draft.public,
            tasks=draft.tasks,
            interim=draft.interim,
            caption=draft.caption,
        )
    files = experiment.documents.files if experiment.folders == layout.PROJECT else []
    return Plan(
        experiment=experiment.name,
        asking=experiment.asking,
        config_files=sorted(path.as_posix() for path in files),
        studies=list(experiment.runnable),
        nodes=nodes,
        left_out=experiment.left_out,
        folders=experiment.folders,
    )


def _portable(data: dict[str, Any]) -> Any:
    """The same wherever guiderail is installed."""
    prompts = json.dumps(f"{shipped('prompts')}/").removesuffix('"')
    return json.loads(json.dumps(data).replace(prompts, f'"{SHIPPED}prompts/'))


def _drafts(experiment: Experiment) -> list[_Draft]:
    drafts: list[_Draft] = []
    sections = []
    for name, (study, config) in experiment.runnable.items():
        stages = study_stages(experiment, name)
        summary = _summary_spec(experiment, name, stages)
        final, interim = with_looks(name, study, config, list(stages.values()))
        _require_distinct(experiment, name, [*final, *interim])
        drafts += [_draft(name, stage) for stage in final]
        drafts += [replace(_draft(name, stage), interim=True) for stage in interim]
        drafts.append(_summary_draft(summary))
        pictures = tuple(
            PictureSpec(
                stage=id, name=stage.name, endings=ENDINGS[stage.kind], caption=stage.caption
            )
            for id, stage in stages.items()
            if stage.kind in ENDINGS
        )
        section = SectionSpec(
            title=study.title,
            about=study.about,
            summary=summary,
            notes=tuple(study.notes(config)),
            pictures=pictures,
            paper=study.paper(config) if study.paper else None,
            main_figure=study.main_figure,
            config=_resolved(config),
        )
        sections.append(section)
    ids = tuple(draft.id for draft in drafts)
    primary = {s.summary.study: m for s in sections for m in s.summary.metrics if m.primary}
    leaderboard = _Draft(
        id=RANKING,
        kind="leaderboard",
        run="guiderail.report.summary:leaderboard",
        settings=LeaderboardSpec(metrics=primary),
        needs={f"{study}/summary": f"{study}/summary" for study in primary},
        home="leaderboard",
        public={"table.csv": "leaderboard.csv"},
    )
    report = _Draft(
        id="report",
        kind="report",
        run="guiderail.report.webpage.page:run",
        settings=ReportSpec(
            experiment=experiment.name,
            sections=tuple(sections),
            stages=ids,
            in_project=experiment.folders == layout.PROJECT,
            left_out={
                experiment.studies[n][0].title: why for n, why in experiment.left_out.items()
            },
        ),
        needs={id: id for id in ids},
        home=".",
        public={"report.html": "report.html"},
    )
    return [*drafts, leaderboard, report]


def _resolved(config: StudyConfig[Any]) -> dict[str, Any]:
    """For the report. A model goes by its name, so that no address or limit of a server shows."""
    shown: dict[str, Any] = {"mode": "json", "by_alias": True, "exclude_defaults": True}
    arms = {
        name: arm.model_dump(exclude={"model", "label"}, **shown)
        | ({"model": arm.answered_by.name} if arm.answered_by and not arm.of else {})
        for name, arm in config.arms_to_run.items()
    }
    own = config.model_dump(exclude={"model", "arms", "figures", "latex", "seeds_per_job"}, **shown)
    return own | {"arms": arms}


def _summary_spec(experiment: Experiment, name: str, stages: dict[str, Stage]) -> SummarySpec:
    study, config = experiment.studies[name]
    arms, of_arm = [], defaultdict(list)
    for id, stage in stages.items():
        of_arm[stage.arm].append(id)
    for arm_name, arm in config.arms_to_run.items():
        model = arm.answered_by
        arms.append(
            ArmSpec(
                name=arm_name,
                label=named_as(arm.guide, config.label_of(arm_name)),
                guide=arm.guide,
                model=model.name if model else "",
                revision=model.revision if model else "",
                server=bool(model and model.api_base),
                stages=tuple(of_arm[arm_name]),
                seeded={
                    id: stages[id].tasks
                    for id in of_arm[arm_name]
                    if stages[id].kind in ("train", "evaluate")
                },
            )
        )
    metrics = [metric.name for metric in study.metrics]
    for unknown in (metric for metric in config.latex.metrics if metric not in metrics):
        message = f"there is no metric '{unknown}'; {suggest(unknown, metrics)}"
        raise experiment.documents.fault(("studies", name, "latex", "metrics"), message)
    return SummarySpec(
        **dict(analysis_of(name, study, config, stages)),
        arms=tuple(arms),
        diagnose=study.diagnose,
        budgets=dict(study.budgets(config)),
        caveat=study.caveat,
        thresholds=dict(study.thresholds(config)),
        unused_keys=tuple(config.unused_keys),
        latex=config.latex.model_copy(update={"arms": config.arms_named(config.latex.arms)}),
        tables=study.tables,
        evaluations=tuple(id for id, stage in stages.items() if stage.kind == "evaluate"),
    )


def _draft(study: str, stage: Stage) -> _Draft:
    needs = {name: stage_id(study, need) for name, need in stage.needs.items()}
    placed: dict[str, Any] = {}
    if stage.kind == "figure" or (stage.kind == "leaderboard" and not needs):
        needs["tables"] = f"{study}/summary"
    if stage.kind in ENDINGS:
        public = {f"figure.{end}": f"{stage.name}.{end}" for end in (*ENDINGS[stage.kind], "txt")}
        placed = {"home": f"figures/{study}", "public": public, "caption": stage.caption}
    elif stage.kind == "leaderboard":
        placed = {"home": "leaderboard", "public": {"table.csv": f"{study}.csv"}}
    return _Draft(
        id=stage_id(study, stage),
        kind=stage.kind,
        run=stage.run,
        settings=stage.settings,
        needs=needs,
        files=stage.files,
        data=stage.data,
        model=stage.model,
        tasks=stage.tasks,
        **placed,
    )


def _summary_draft(summary: SummarySpec) -> _Draft:
    study = summary.study
    needed = [*summary.evaluations, *(id for arm in summary.arms for id in arm.stages)]
    return _Draft(
        id=f"{study}/summary",
        kind="summary",
        run="guiderail.report.summary:run",
        settings=summary,
        needs={id: id for id in needed},
        home=study,
        public={file: file for file in (*SUMMARY_FILES, *(f"{t}.csv" for t in summary.tables))},
    )


def _resource_keys(draft: _Draft) -> list[str]:
    """From the most general to the most particular."""
    study = draft.id.partition("/")[0]
    embedded = ["embedded_model"] if draft.model and draft.model.embedded else []
    id = (draft.interim and draft.id.rpartition(".look")[0]) or draft.id
    all_seeds = id.rpartition(".seed")[0] or id
    return ["default", draft.kind, study, f"{study}/{draft.kind}", *embedded, all_seeds, id]


def _resources(experiment: Experiment, draft: _Draft) -> Resources:
    given = {key.lower(): resources for key, resources in experiment.resources.items()}
    layers = (given[key.lower()] for key in _resource_keys(draft) if key.lower() in given)
    found = Resources(**{k: v for r in layers for k, v in r.model_dump(exclude_unset=True).items()})
    return found if found.gpus else found.model_copy(update={"gpu_model": None})


def _require_known_resource_keys(experiment: Experiment, drafts: dict[str, _Draft]) -> None:
    known = {key.lower() for draft in drafts.values() for key in _resource_keys(draft)}
    known |= {*KINDS, "embedded_model"}
    absent = study_names() - experiment.runnable.keys()  # an extended file may provide for them
    for key in experiment.resources:
        if key.lower() not in known and key.lower().partition("/")[0] not in absent:
            message = f"is no kind, study or stage; {suggest(key, known)}"
            raise experiment.documents.fault(("resources", key), message)
