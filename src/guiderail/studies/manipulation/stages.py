"""The study: its stages and its comparisons."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

from guiderail.envs.manipulation.backends.checking import scene_faults
from guiderail.envs.manipulation.backends.installed import missing
from guiderail.envs.manipulation.tasks import Problem
from guiderail.studies.manipulation.config import FIGURES, ManipulationArm, ManipulationConfig
from guiderail.studies.manipulation.learning.settings import Budget
from guiderail.studies.manipulation.notes import budgets, notes, paper
from guiderail.studies.manipulation.settings import (
    Cloning,
    Demonstrating,
    Drawing,
    Evaluation,
    Planning,
    Scrambling,
    Training,
)
from guiderail.study import (
    Comparison,
    Metric,
    Settings,
    Stage,
    Study,
    against_controls,
    figure_stages,
    guidance_stage,
)
from guiderail.study.standard import shared_guidance

HERE = "guiderail.studies.manipulation"


METRICS = (
    Metric(
        name="success",
        meaning="the share of episodes that succeed",
        label="success rate",
        share=True,
        primary=True,
    ),
    Metric(
        name="steps",
        meaning="an episode's length, with a failure counted as the whole horizon",
        bounds=(0, None),
        lower_is_better=True,
    ),
    Metric(
        name="picked",
        meaning="the share of episodes whose pick is finished",
        share=True,
        optional=True,
    ),
    Metric(
        name="planned",
        meaning="the share of seeds that have a usable plan",
        share=True,
        optional=True,
    ),
)
COMPARED = METRICS[:2]
DEFAULT_PLANS = Stage(
    kind="dataset", name="default_plans", run=f"{HERE}.guidance.stage:defaults", settings=Settings()
)


def _plans(config: ManipulationConfig, name: str) -> Stage:
    """The guidance of a plan-only arm."""
    arm, module = config.arms_to_run[name], f"{HERE}.guidance.stage"
    stage, tasks = partial(guidance_stage, config, name), config.tasks_of(arm)
    if arm.of:
        needs = {"plans": _plans(config, config.plan_rows[arm.of])}
        settings = Scrambling(seeds=config.seeds, tasks=tasks)
        return stage(run=f"{module}:scramble", settings=settings, needs=needs)
    model = arm.answered_by
    asking = config.asking(model, arm.questions, **arm.prompts) if model else None
    files = {task: arm.plan_files[task] for task in tasks} if arm.file else {}
    seeds = config.guidance_seeds(arm)
    return stage(
        run=f"{module}:plan",
        settings=Planning(
            tasks=tasks, asking=asking, files=files or None, noise=arm.noise, seeds=seeds
        ),
        files=(*files.values(), *(asking.prompts.values() if asking else ())),
    )


@dataclass(frozen=True)
class _Runs:
    """One arm's stages for one job's worth of seeds."""

    config: ManipulationConfig
    name: str
    ending: str  # of the stages' names
    seeds: tuple[int, ...]

    @property
    def arm(self) -> ManipulationArm:
        return self.config.arms_to_run[self.name]

    @property
    def plans(self) -> dict[str, Stage]:
        if row := self.config.plan_rows.get(self.name):
            return {"plans": _plans(self.config, row)}
        return {"plans": DEFAULT_PLANS} if self.arm.has_plan else {}

    def clone(self, problem: Problem) -> Stage:
        """Arms with the same plans share one, unless they change its settings."""
        clone = self.config.learning(problem.task, self.name, self.arm).clone
        is_changed = "clone" in map(str.lower, self.arm.training)
        owner = self.name if is_changed else self.config.plan_rows[self.name]
        name = f"{owner}.clone.{problem.name}{self.ending}"
        demonstrations = Stage(
            kind="dataset",
            name=name,
            run=f"{HERE}.learning.cloning:demonstrate",
            settings=Demonstrating(seeds=self.seeds, problem=problem, episodes=clone.episodes),
            needs=self.plans,
            tasks=(problem.task,),
        )
        return Stage(
            kind="train",
            name=name,
            run=f"{HERE}.learning.cloning:clone",
            settings=Cloning(seeds=self.seeds, clone=clone),
            needs={"demonstrations": demonstrations},
            tasks=(problem.task,),
        )

    def train(self, problem: Problem) -> Stage:
        arm, learning = self.arm, self.config.learning(problem.task, self.name, self.arm)
        learner = learning.ppo if arm.learner == "ppo" else learning.td3
        return Stage(
            kind="train",
            name=f"{self.name}.{problem.name}{self.ending}",
            run=f"{HERE}.learning.stage:train",
            settings=Training(
                seeds=self.seeds,
                problem=problem,
                budget=Budget(**learning.model_dump(include=set(Budget.model_fields))),
                learner=learner,
                dense=not arm.has_plan and arm.reward == "dense",
            ),
            needs=self.plans
            | ({"clone": self.clone(problem)} if arm.controller == "clone" else {}),
            arm=self.name,
            tasks=(problem.task,),
        )

    def test(self) -> Stage:
        problems, needs = self.config.problems(self.arm), self.plans
        for problem in problems:
            if self.arm.controller == "clone":
                needs[f"clone/{problem.name}"] = self.clone(problem)
            if self.arm.learner != "none":
                needs[f"policy/{problem.name}"] = self.train(problem)
        return Stage(
            kind="evaluate",
            name=self.name + self.ending,
            run=f"{HERE}.evaluation.stage:run",
            settings=Evaluation(
                seeds=self.seeds, arm=self.name, problems=problems, episodes=self.config.episodes
            ),
            needs=needs,
            arm=self.name,
            tasks=tuple(problem.task for problem in problems),
        )


def stages(config: ManipulationConfig) -> list[Stage]:
    groups = config.seed_groups("").items()
    tests = {
        arm: [_Runs(config, arm, *group).test() for group in groups] for arm in config.arms_to_run
    }
    shared = (
        shared_guidance(name, _plans(config, row))
        for name, row in config.plan_rows.items()
        if name != row
    )
    return [*chain(*tests.values()), *shared, *_figures(config, tests)]


def _figures(config: ManipulationConfig, tests: dict[str, list[Stage]]) -> Iterator[Stage]:
    """A figure that names a trained arm gets its plan-only row too."""
    for stage in figure_stages(config, f"{HERE}.plots", FIGURES):
        named = [arm.name for arm in config.figure_settings(stage.name).arms]
        arms = [name for arm in named for name in (config.plan_rows.get(arm, arm), arm)]
        figure = config.figures[stage.name].model_copy(update={"arms": tuple(arms)})
        shown = config.model_copy(update={"figures": {stage.name: figure}}).figure_settings(
            stage.name
        )
        settings = Drawing(**dict(shown), plan_rows=config.plan_rows)
        if stage.name == "films":
            needs = {arm.name: tests[arm.name][0] for arm in settings.arms}
            run = f"{HERE}.animation:films"
            yield replace(stage, kind="animation", run=run, settings=settings, needs=needs)
        else:
            yield replace(stage, settings=settings)


def comparisons(config: ManipulationConfig) -> list[Comparison]:
    """Besides the controls, each arm against its plan alone."""
    controls = against_controls(config, COMPARED, like=lambda arm: arm.learner)
    return [
        one if one.arm in config.judged else one.model_copy(update={"primary": False})
        for one in controls
    ] + [
        Comparison(arm=name, baseline=row, metric=metric.name, primary=False)
        for metric in COMPARED
        for name, row in config.plan_rows.items()
        if name != row
    ]


def cannot_run(config: ManipulationConfig) -> str | None:
    return next(filter(None, (missing(problem.backend) for problem in config.problems())), None)


STUDY = Study(
    title="Manipulation",
    about="A robot arm follows a plan",
    config=ManipulationConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("plans", "curves", "modes"),
    notes=notes,
    paper=paper,
    budgets=budgets,
    main_figure="success",
    check=lambda config: list(scene_faults(config.problems())),
    cannot_run=cannot_run,
    commands=f"{HERE}.commands:app",
)
