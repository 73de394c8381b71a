"""What the report says of the manipulation study's method and budget."""

from collections import defaultdict
from collections.abc import Iterator

from guiderail.report.terms import readable
from guiderail.studies.manipulation.config import ManipulationConfig
from guiderail.study import Paper


def budgets(config: ManipulationConfig) -> dict[str, str]:
    """Of the model arms, by task."""
    found = defaultdict[str, dict[str, None]](dict)
    for name, arm in config.judged.items():
        for task in config.tasks_of(arm):
            steps = 0 if arm.learner == "none" else config.learning(task, name, arm).steps
            found[task][f"{steps:,} training steps"] = None
    return {task: " or ".join(texts) for task, texts in found.items()}


def paper(config: ManipulationConfig) -> Paper:
    return Paper(
        citation="Luijkx, Ma, Ajanović and Kober, LLM-Guided Task- and Affordance-Level "
        "Exploration in Reinforcement Learning (LLM-TALE, ICRA 2026)",
        found="On pick-and-place tasks, learning from a language model's plan needed fewer samples "
        "and succeeded more often than its baselines. The policies also worked on a real robot.",
        differences=(*_budgets(config), *_of_backends(config), *_of_small_models(config)),
    )


def _budgets(config: ManipulationConfig) -> Iterator[str]:
    trained = {name: arm for name, arm in config.arms_to_run.items() if arm.learner != "none"}
    for name, arm in trained.items():
        tasks = config.tasks_of(arm)
        budgets = (f"{config.learning(t, name, arm).steps:,} steps on {readable(t)}" for t in tasks)
        pay = "" if arm.has_plan else f", with no plan and a {arm.reward} reward"
        yield f"{config.label_of(name)}: {', '.join(budgets)}{pay}."
    yield "The paper trains for 1,000,000 steps on pick cube, and up to 2,000,000 on other tasks."
    if all(arm.guide != "model" for arm in trained.values()):
        yield "No arm here trains on a model's plan, so this run cannot test the paper's claim."


def _of_small_models(config: ManipulationConfig) -> Iterator[str]:
    arms = config.arms_to_run.values()
    models = [(arm.answered_by, arm.questions) for arm in arms if arm.answered_by]
    if any(config.asking(*model).form == "choices" for model in models):
        yield (
            "A small model builds its plan by choosing among named parts and directions. In the "
            "paper, GPT-4o writes each link of the chain."
        )


def notes(config: ManipulationConfig) -> list[str]:
    return [
        "A guide plans once, and a controller follows the plan. A learner adds a correction, and "
        "chooses among the plan's modes, which are its different grasps. A correction cannot act "
        "without its plan, so there is no test with the help off.",
        f"Each of {config.seeds_in_words} is tested on {config.episodes:,} episodes a task, with "
        "no noise. Every arm meets the same ones, and none is met in training.",
        *_of_arms(config),
    ]


def _of_backends(config: ManipulationConfig) -> Iterator[str]:
    problems = config.problems()
    if stand_ins := [p.task for p in problems if p.backend == "sapien_stand_in"]:
        yield (
            f"These are SAPIEN stand-ins, and not RLBench: {', '.join(stand_ins)}. Their sizes are "
            "guiderail's, grasps hold by friction, and the controller is that of the other tasks."
        )
    if any(problem.backend == "rlbench" for problem in problems):
        yield "The RLBench adapter is tested against a fake alone. Check its scenes by eye."
    if any(problem.task == "peg_insert" for problem in problems):
        yield "peg_insert is the paper's easier PegInsertionSide: one size of peg, turned less."


def _of_arms(config: ManipulationConfig) -> Iterator[str]:
    arms = config.arms_to_run
    if alone := config.arms_where(lambda arm: arm.plan_only):
        yield (
            f"The plan alone, with its modes taken in turn: {alone}. Nothing is "
            "learned, so these say how good a plan is, and not whether it helps learning."
        )
    if default := config.arms_where(lambda arm: arm.guide == "none" and arm.has_plan):
        yield (
            f"With the guided arms' controller and reward, on a default plan: {default}. That plan "
            "grasps any object from above, and carries it straight to its target."
        )
    elif any(arm.guide == "none" for arm in arms.values()):
        yield (
            "No unguided arm has the controller, so a gain may be the controller's and not the "
            "plan's. Give one `controller: plan`."
        )
    if any(not arm.has_plan and arm.reward == "dense" for arm in arms.values()):
        yield "The dense reward is ManiSkill's on its tasks, and PickCube's shape on the others."
    if cloned := config.arms_where(lambda arm: arm.controller == "clone"):
        yield f"LLM-BC, where a clone takes the controller's place: {cloned}."
    if any(arm.answered_by for arm in arms.values()):
        yield (
            "All seeds of a model arm share its plans. A plan that is refused is never replaced: "
            "`planned` is 0, its episodes count as failures, and plans.csv gives the reason. A "
            "scrambled plan keeps the model's steps, and redraws points and axes among each "
            "object's named ones. Fidelity is the share of steps that offer the scripted plan's "
            "working mode."
        )
