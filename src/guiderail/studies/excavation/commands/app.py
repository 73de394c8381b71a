"""`guiderail excavation ...`"""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Context, Option, Typer

from guiderail.envs.excavation.site import TERRA_LEVELS
from guiderail.errors import GuiderailError
from guiderail.studies.excavation.commands.original import OriginalConfig, model_of
from guiderail.studies.excavation.config import MAX_MAPS, ExcavationArm, ExcavationConfig
from guiderail.studies.excavation.learning.policy_file import FILE
from guiderail.studies.excavation.maps import maps_of, read_any
from guiderail.studies.excavation.settings import MAX_MACHINES, MAX_STEPS
from guiderail.study import Workspace, seed_folder

app = Typer(help="Work sites with the planner, a policy, or the hybrid.", no_args_is_help=True)

STUDY = "excavation"
MAX_EPISODES = 100_000
USUAL_CONFIGS = ("config_llm.yaml", "llm/config_llm.yaml")
Drivers = StrEnum("Drivers", ("planner", "policy"))
Interventions = StrEnum("Interventions", ("none", "script", "planner"))


@app.command()
def run(
    context: Context,
    dataset_path: Annotated[
        Path | None,
        Option(
            envvar="DATASET_PATH", help="Levels, or a lone map. Default: the pipeline's test maps."
        ),
    ] = None,
    dataset_size: Annotated[
        int | None,
        Option(envvar="DATASET_SIZE", min=1, max=MAX_MAPS, help="Maps a level. Default: all."),
    ] = None,
    model_name: Annotated[
        str | None, Option("--model_name", "--model", help="It partitions and delegates.")
    ] = None,
    model_key: Annotated[str | None, Option("--model_key", help="gpt, gemini or claude.")] = None,
    api_base: Annotated[str | None, Option(help="The address of your own server.")] = None,
    temperature: Annotated[float | None, Option(help="Default: 0, if the model takes it.")] = None,
    price: Annotated[str | None, Option(help="INPUT,OUTPUT: dollars for a million tokens.")] = None,
    steps: Annotated[int, Option("--num_timesteps", min=1, max=MAX_STEPS, help="Steps.")] = 100,
    seed: Annotated[int, Option("-s", "--seed", min=0, max=2**31 - 1, help="Repeats a run.")] = 0,
    episodes: Annotated[
        int, Option("-n", "--n_envs", min=1, max=MAX_EPISODES, help="Episodes.")
    ] = 1,
    policy: Annotated[
        Path | None, Option("-run", "--run_name", help="A policy. Default: the pipeline's.")
    ] = None,
    level_index: Annotated[
        int | None,
        Option(
            "--level_index",
            min=0,
            max=len(TERRA_LEVELS) - 1,
            help="One level, by its number. Default: all.",
        ),
    ] = None,
    config_file: Annotated[
        Path | None, Option("--config", help="Default: config_llm.yaml, if it is here or in llm/.")
    ] = None,
    driver: Annotated[
        Drivers | None, Option(case_sensitive=False, help="What drives a machine. Default: policy.")
    ] = None,
    machines: Annotated[
        int | None, Option(min=1, max=MAX_MACHINES, help="How many share a site.")
    ] = None,
    intervention: Annotated[
        Interventions | None,
        Option(case_sensitive=False, help="What takes over a machine that is stuck."),
    ] = None,
    out: Annotated[Path | None, Option(help="A CSV file, with a row for each episode.")] = None,
    experiment: Annotated[str | None, Option(help="Whose settings, budget and policy.")] = None,
) -> None:
    """Run episodes with the original's flags. With no model and no config, no model is asked."""
    project: Workspace = context.obj
    if driver == "planner" and policy:
        raise GuiderailError("-run names a policy, which --driver planner would not use")
    keys = {"api_base": api_base, "temperature": temperature, "price": price}
    if (model_key or any(keys.values())) and not model_name:
        raise GuiderailError(
            "--model_key, --api-base, --temperature and --price go with --model_name"
        )
    if out and (out.is_dir() or out.suffix.lower() != ".csv"):
        raise GuiderailError(f"{out}: --out should name a file that ends in .csv")
    config_file = config_file or next(filter(Path.is_file, map(Path, USUAL_CONFIGS)), None)
    original = OriginalConfig.read(config_file) if config_file else None
    level = None if level_index is None else TERRA_LEVELS[level_index]
    maps = read_any(dataset_path, level, dataset_size) if dataset_path else None
    policy, out = policy and policy.resolve(), out and out.resolve()

    config: ExcavationConfig = project.config(STUDY, experiment)
    config = original.applied_to(config) if original else config
    arm = original.arm if original else _plain_arm(bool(model_name), machines or config.machines)
    models = (model_of(project, model_name, model_key, **keys),) if model_name else config.model
    if arm.guide == "model" and not models:
        raise GuiderailError(f"{config_file} needs a model; give --model_name")
    given = {
        "model": arm.guide == "model" and models,
        "machines": machines,
        "driver": "policy" if policy else driver and driver.value,
        "interventions": intervention and (intervention.value,),
    }
    arm = arm.model_copy(update={key: value for key, value in given.items() if value})
    if config.working(arm).driver == "policy":
        policy = policy or config.policy.file or _trained(config, project.results(experiment))
    changes = {"max_steps": steps, "policy": config.policy.model_copy(update={"file": policy})}
    if not maps:
        tests = config.test_set((level,) if level else config.levels)
        maps = maps_of(tests.model_copy(update={"count": dataset_size or tests.count}))
    if original and (fault := original.size_fault(maps)):
        raise GuiderailError(f"{config_file}: {fault}")

    from guiderail.studies.excavation.commands.trial import Trial, report

    trial = Trial(config.model_copy(update=changes), arm, maps, seed, episodes)
    asking = partial(project.asking, arm.answered_by, experiment) if arm.answered_by else None
    report(trial, asking, out, original or OriginalConfig(use_rendering=False))


def _plain_arm(has_model: bool, machines: int) -> ExcavationArm:
    """One machine with no guide starts anywhere, as it does in Terra's own evaluation."""
    if has_model:
        return ExcavationArm(guide="model")
    return ExcavationArm(guide="none", partition="manual" if machines > 1 else "random")


def _trained(config: ExcavationConfig, results: Path) -> Path:
    seed = config.seeds[0] if config.policy.seed is None else config.policy.seed
    path = results / STUDY / "train" / "policy" / seed_folder(seed) / FILE
    if not path.is_file():
        fix = f"run `snakemake {STUDY}`, or give -run FILE or --driver planner"
        raise GuiderailError(f"there is no {path}; {fix}")
    return path
