"""The study: its metrics, its stages and its comparisons."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from guiderail.envs.hanabi.variants import RANKS, VARIANTS
from guiderail.studies.hanabi.config import FIGURES, SEARCH_FIGURES, HanabiArm, HanabiConfig
from guiderail.studies.hanabi.evaluation.search.settings import BeliefTraining, SearchTest, Sparta
from guiderail.studies.hanabi.guidance import questions
from guiderail.studies.hanabi.guidance.descriptions import Dataset, describe
from guiderail.studies.hanabi.guidance.questions import read_instruction
from guiderail.studies.hanabi.notes import budgets, notes, paper
from guiderail.studies.hanabi.settings import (
    Adoption,
    Asked,
    Control,
    Entrant,
    Evaluation,
    Guidance,
    Imported,
    Source,
    Training,
)
from guiderail.study import (
    Comparison,
    Metric,
    Question,
    Stage,
    Study,
    against_controls,
    figure_stages,
    guidance_stage,
    results_figure,
)

HERE = "guiderail.studies.hanabi"
METRICS = (
    Metric(
        name="partner_score",
        meaning="the score with a scripted partner who follows the instruction",
        label="score with a scripted partner",
        primary=True,
        optional=True,
    ),
    Metric(name="self_play", label="self-play score", meaning="the score with a copy of itself"),
    Metric(
        name="cross_play",
        label="cross-play score",
        meaning="the score with the arm's other seeds",
        optional=True,
    ),
    Metric(
        name="bomb_outs",
        meaning="the share of self-play games lost",
        share=True,
        lower_is_better=True,
    ),
    Metric(
        name="instructed_hints",
        meaning="the share of hints of the kind asked for",
        share=True,
        optional=True,
    ),
    Metric(
        name="hints_followed",
        meaning="the share of such hints answered by playing a touched card",
        share=True,
        optional=True,
    ),
)


def stages(config: HanabiConfig) -> list[Stage]:
    listed = [_dataset(config)]
    given = {arm.instruction for arm in config.arms_to_run.values()}
    used = [instruction for instruction in config.instructions if instruction in given]
    entrants, trained = [], {}
    all_runs: dict[str, Stage] = {}
    for name, arm in config.arms_to_run.items():
        told = None if arm.twin else arm.instruction
        text = config.instructions[told].text if told else None
        prior = {}
        if arm.pretrained:
            groups, patterns = {name: config.seeds}, (arm.pretrained, arm.pretrained_belief)
            runs = {name: _adopt(config, name, config.seeds, *patterns, text)}
        else:
            prior = {} if arm.guide == "none" else {"prior": _guidance(config, name, arm)}
            learner, groups = config.learner_of(arm), config.seed_groups(name)
            changes = {"strength": arm.strength} if arm.strength else {}
            runs = {}
            for group, seeds in groups.items():
                start = _warm_start(config, learner, seeds)
                runs[group] = _train(config, group, seeds, learner, changes, prior | start, text)
                listed += start.values()
        # An unguided arm is trained once, and stands as the control under every instruction.
        tasks = [arm.instruction] if arm.instruction else used
        runs = {group: replace(run, arm=name, tasks=tuple(tasks)) for group, run in runs.items()}
        entrant = Entrant(
            arm=name,
            tasks={task: config.instructions[task].rule for task in tasks} or {"none": None},
            runs={seed: group for group, seeds in groups.items() for seed in seeds},
        )
        evaluate = _evaluate(config, name, "arm", config.games, [entrant], runs)
        evaluate = replace(evaluate, arm=name, tasks=tuple(tasks))
        listed += [*prior.values(), *runs.values(), evaluate]
        entrants.append(entrant)
        all_runs |= runs
        trained[name] = Trained({seed: runs[group] for seed, group in entrant.runs.items()}, prior)
    if len(entrants) > 1:
        name = "between_arms"
        listed.append(_evaluate(config, name, name, config.cross_games, entrants, all_runs))
    listed += _search_stages(config, trained)
    return [*{(stage.kind, stage.name): stage for stage in listed}.values(), *_figures(config)]


def _figures(config: HanabiConfig) -> Iterator[Stage]:
    if "results" in config.figures:
        yield results_figure(config, STUDY.metrics_in(config)[0])
    captions = FIGURES | SEARCH_FIGURES if config.searches else FIGURES
    yield from figure_stages(config, f"{HERE}.plots", captions)


def _dataset(config: HanabiConfig) -> Stage:
    settings = Dataset(variant=config.variant)
    return Stage(
        kind="dataset",
        name="descriptions",
        run=f"{HERE}.guidance.descriptions:run",
        settings=settings,
    )


def _warm_start(config: HanabiConfig, learner: str, seeds: tuple[int, ...]) -> dict[str, Stage]:
    if not config.start and (pattern := getattr(config.pretrained, f"{learner}_start")):
        return {"start": _adopt(config, f"start_{learner}", (0,), pattern)}
    if config.start or not config.warm_start:
        return {}
    known = type(getattr(config, learner)).model_fields
    changes = {key: value for key, value in config.warm_start if key in known and value is not None}
    names = {own: name for name, own in config.seed_groups(f"warm_start_{learner}").items()}
    stage = _train(config, names[seeds], seeds, learner, changes, {})
    settings = stage.settings.model_copy(update={"seed_offset": config.warm_start.seed})
    return {"start": replace(stage, settings=settings)}


def _adopt(
    config: HanabiConfig,
    name: str,
    seeds: tuple[int, ...],
    agents: str,
    beliefs: str | None = None,
    instruction: Path | None = None,
) -> Stage:
    source, module = config.pretrained, f"{HERE}.learning.pretrained.importing"
    archive = Stage(
        kind="dataset",
        name="pretrained",
        run=f"{module}:everything",
        settings=Source(url=source.url, file=source.file, max_megabytes=source.max_megabytes),
        files=(source.file,) if source.file else (),
    )
    settings = Adoption(
        seeds=seeds, variant=config.variant, agents=agents, beliefs=beliefs, instruction=instruction
    )
    return Stage(
        kind="dataset",
        name=f"pretrained.{name}",
        run=f"{module}:adopt",
        settings=settings,
        needs={"pretrained": archive},
        files=(instruction,) if instruction else (),
    )


def _train(
    config: HanabiConfig,
    name: str,
    seeds: tuple[int, ...],
    learner: str,
    changes: dict[str, Any],
    needs: dict[str, Stage],
    instruction: Path | None = None,
) -> Stage:
    if "prior" not in needs:  # so that a change to the prior's weight retrains no unguided run
        changes = changes | {"strength": (0.0,), "beta": 0.0}
    settings = Training(
        seeds=seeds,
        variant=config.variant,
        network=config.network,
        learner=getattr(config, learner).model_copy(update=changes),
        start=config.start,
        instruction=instruction,
        tests=config.tests,
        test_games=config.test_games,
    )
    return Stage(
        kind="train",
        name=name,
        run=f"{HERE}.learning.training:run",
        settings=settings,
        needs=needs,
        files=tuple(filter(None, (config.start, instruction))),
    )


def _evaluate(
    config: HanabiConfig,
    name: str,
    function: str,
    games: int,
    entrants: list[Entrant],
    runs: dict[str, Stage],
) -> Stage:
    settings = Evaluation(variant=config.variant, games=games, entrants=tuple(entrants))
    run = f"{HERE}.evaluation.stage:{function}"
    return Stage(kind="evaluate", name=name, run=run, settings=settings, needs=runs)


def _guidance(config: HanabiConfig, name: str, arm: HanabiArm) -> Stage:
    instruction = config.instructions[arm.instruction or ""]
    function = "twin" if arm.twin else arm.guide
    stage = partial(guidance_stage, config, name, f"{HERE}.guidance.stage:{function}")
    common: dict[str, Any] = {
        "variant": config.variant,
        "rule": instruction.rule,
        "noise": arm.noise,
        "seeds": config.guidance_seeds(arm),
    }
    if arm.of and arm.twin:
        source = _guidance(config, arm.of, config.arms_to_run[arm.of])
        return stage(Control(twin=arm.twin, **common), needs={"model": source})
    if arm.file:
        return stage(Imported(path=arm.file, **common), files=(arm.file,))
    if not arm.answered_by:
        return stage(Guidance(**common))
    form = arm.questions or ("compact" if arm.answered_by.embedded else "yes_no")
    prompt = arm.prompts.get(form) or getattr(config.prompts, form)

    def foreseen() -> list[Question]:
        text = read_instruction(instruction.text)
        return questions.questions(form, prompt, text, describe(VARIANTS[config.variant]))

    return stage(
        Asked(form=form, prompt=prompt, instruction=instruction.text, **common),
        needs={"descriptions": _dataset(config)},
        files=(prompt, instruction.text),
        questions=foreseen,
    )


def comparisons(config: HanabiConfig) -> list[Comparison]:
    return against_controls(config, METRICS, like=config.family)


def bounds(config: HanabiConfig) -> dict[str, tuple[float, float]]:
    variant = VARIANTS[config.variant]
    return {metric.name: (0, variant.colours * RANKS) for metric in METRICS[:3]}


STUDY: Study[HanabiConfig] = Study(
    title="Hanabi",
    about="A card game of hints",
    config=HanabiConfig,
    metrics=METRICS,
    stages=stages,
    comparisons=comparisons,
    tables=("curves", "habits", "action_counts", "cross_play", "beliefs", "search"),
    notes=notes,
    paper=paper,
    bounds=bounds,
    budgets=budgets,
    commands=f"{HERE}.commands.app:app",
)


class Trained(NamedTuple):
    """The stages that make an arm."""

    runs: Mapping[int, Stage]
    prior: Mapping[str, Stage]


def _search_stages(config: HanabiConfig, arms: Mapping[str, Trained]) -> Iterator[Stage]:
    """A job for each seed, since one search can take hours."""
    search = config.search
    for searcher, partner in config.searches:
        adapting, learner = searcher != partner, config.learner_of(config.arms_to_run[partner])
        # An instructQ partner holds its prior in its checkpoint.
        prior = dict(arms[partner].prior) if adapting and learner == "ppo" else {}
        for seed in config.seeds[: config.design.looks[0]][: search.seeds]:
            belief = policy = arms[searcher].runs[seed]
            if seed != config.seeds[0] or not config.arms_to_run[searcher].pretrained_belief:
                belief = Stage(
                    kind="train",
                    name=f"{searcher}.belief.seed{seed}",
                    run=f"{HERE}.evaluation.search.belief_training:run",
                    settings=BeliefTraining(seeds=(seed,), believing=config.belief),
                    needs={"policy": policy},
                )
                yield belief
            needs = {"policy": policy, "belief": belief, "partner": arms[partner].runs[seed]}
            experiment = "adaptation" if adapting else "self"
            yield Stage(
                kind="evaluate",
                name=f"{partner}.search_{experiment}.seed{seed}",
                run=f"{HERE}.evaluation.search.trials:run",
                settings=SearchTest(
                    seeds=(seed,),
                    variant=config.variant,
                    experiment=experiment,
                    arm=searcher,
                    partner_arm=partner,
                    beta=config.ppo.beta if prior else 0,
                    sparta=Sparta(**search.model_dump(include=set(Sparta.model_fields))),
                    deals=search.deals,
                    belief_games=search.belief_games,
                ),
                needs=needs | prior,
            )
