"""`guiderail manipulation ...`"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, Context, Option, Typer

from guiderail.envs.manipulation.backends.installed import missing
from guiderail.envs.manipulation.tasks import TASKS, Problem
from guiderail.errors import GuiderailError, suggest
from guiderail.io.text import plain
from guiderail.llm.config import Form
from guiderail.studies.manipulation.config import ManipulationConfig
from guiderail.studies.manipulation.guidance.plan_file import Planned, read_plan, write_plan
from guiderail.studies.manipulation.guidance.scripted import default_plan, scripted_plan
from guiderail.studies.manipulation.guidance.wording import INSTRUCTIONS
from guiderail.study import Workspace

app = Typer(help="Make, read and try plans for the robot arm.", no_args_is_help=True)

Guides = StrEnum("Guides", ("model", "scripted", "scrambled", "default"))
WRITTEN = {"scripted": scripted_plan, "default": default_plan}
Backends = StrEnum("Backends", ("maniskill", "sapien_stand_in", "rlbench"))
Forms = StrEnum("Forms", ("choices", "text"))


@app.command()
def plan(
    context: Context,
    task: Annotated[str, Argument(help=", ".join(TASKS))],
    guide: Annotated[
        Guides | None, Option(case_sensitive=False, help="Who plans. Default: model.")
    ] = None,
    file: Annotated[Path | None, Option(help="A plan to load, as JSON or YAML.")] = None,
    model: Annotated[str | None, Option(help="Who is asked. Default: the experiment's.")] = None,
    api_base: Annotated[str | None, Option(help="The address of your own server.")] = None,
    questions: Annotated[
        Forms | None,
        Option(case_sensitive=False, help="Their form. Default: by the kind of model."),
    ] = None,
    backend: Annotated[
        Backends | None, Option(case_sensitive=False, help="For one of RLBench's tasks.")
    ] = None,
    episodes: Annotated[int, Option(min=0, max=10_000, help="For each mode; 0 tries none.")] = 10,
    seed: Annotated[int, Option(min=0, max=2**31 - 1, help="Decides the scenes.")] = 0,
    out: Annotated[Path | None, Option(help="Save the plan, as JSON.")] = None,
    experiment: Annotated[str | None, Option(help="Whose model, prompts and budget.")] = None,
) -> None:
    """Make or load a plan, show each step with the model's answers, and try each mode."""
    project: Workspace = context.obj
    problem = _problem(task, backend and backend.value)
    if file and guide:
        raise GuiderailError("give --file or --guide, and not both")
    if (file or guide in WRITTEN) and (model or questions):
        raise GuiderailError("--model and --questions are only for a plan that a model makes")
    if api_base and not model:
        raise GuiderailError("--api-base goes with --model")
    if out and (out.is_dir() or out.suffix.lower() != ".json"):
        raise GuiderailError(f"{out}: --out should name a file that ends in .json")
    if episodes and (why := missing(problem.backend)):
        raise GuiderailError(f"{why}. With `--episodes 0`, a plan is shown and not tried")
    out = out and out.resolve()

    if file:
        planned = Planned(plan=read_plan(file, problem.task))
    elif guide in WRITTEN:
        planned = Planned(plan=WRITTEN[guide](problem.task))
    else:
        from guiderail.studies.manipulation.guidance.asking import plans_and_cases

        config: ManipulationConfig = project.config("manipulation", experiment)
        models = (project.model_named(model, api_base),) if model else config.model
        if not models:
            raise GuiderailError("the experiment names no model; give --model")
        with project.asking(models[0], experiment) as asked:
            asking = config.asking(models[0], cast(Form | None, questions and questions.value))
            plans, _ = plans_and_cases([problem.task], asked, asking, {})
        planned = plans[problem.task]

    print(f"{problem.title}: {INSTRUCTIONS[problem.task]}")
    for exchange in planned.exchanges:
        print(plain(f"{exchange.link}: {exchange.asked}\n   {' '.join(exchange.answer.split())}"))
    if not (made := planned.plan):
        raise GuiderailError(f"the model's plan is refused: {planned.fault}")
    if guide == "scrambled":
        from guiderail.studies.manipulation.guidance.scramble import scrambled

        made = scrambled(made, seed)
    print(plain("\n".join([f"\nThe plan, by: {made.planner}", *made.lines()])))
    if out:
        write_plan(out, made)
    if episodes:
        from guiderail.studies.manipulation.learning.control.summary import each_route_in_words

        print(f"\nThe plan alone, {episodes} times each way:")
        for line in each_route_in_words(problem, made, seed, episodes):
            print(f"   {line}", flush=True)


def _problem(written: str, backend: str | None) -> Problem:
    names = {name.replace("_", ""): name for name in TASKS}
    if not (task := names.get(written.lower().replace("_", "").replace("-", ""))):
        raise GuiderailError(f"there is no task '{written}'; {suggest(written, TASKS)}")
    suited = ("sapien_stand_in", "rlbench") if TASKS[task].from_rlbench else ("maniskill",)
    if backend not in (None, *suited):
        raise GuiderailError(f"{task} runs on {' or '.join(suited)}, and not on {backend}")
    return Problem._make([task, backend or suited[0]])
