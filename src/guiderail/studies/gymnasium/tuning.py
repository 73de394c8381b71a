"""The stages of `tune`: a random search over PPO's settings, and then over the novelty bonus."""

from collections.abc import Callable, Iterator
from random import Random

from guiderail.rl import PpoSettings
from guiderail.studies.gymnasium.config import GymnasiumConfig
from guiderail.studies.gymnasium.settings import Learning, Search
from guiderail.study import Stage

SEEDS = (2**31 + 1, 2**31 + 2, 2**31 + 3)  # no run can have them
NOVELTY_FACTORS = (1, 0.3, 3, 10)
MAX_STEPS = 10_000  # of `num_steps`


def candidate(ppo: PpoSettings, number: int) -> dict[str, float]:
    """The first has the given settings. Each other is the same however many are tried."""
    random = Random(number)
    drawn = {
        "lr": float(f"{ppo.lr * 2 ** random.uniform(-3, 1):.2g}"),
        "entropy": float(f"{10 ** random.uniform(-3, -1.3):.2g}"),
        "gamma": random.choice([0.97, 0.99, 0.995]),
        "gae_lambda": random.choice([0.9, 0.95, 0.98]),
        "clip": random.choice([0.1, 0.2, 0.3]),
        "epochs": random.choice([4, 8, 12]),
        "num_steps": min(MAX_STEPS // ppo.num_steps, random.choice([1, 2])) * ppo.num_steps,
    }
    return drawn if number else {key: getattr(ppo, key) for key in drawn}


def searches(task: GymnasiumConfig) -> Iterator[tuple[str, list[dict[str, float]]]]:
    """Each one's name and candidates. A sweep of `novelty` is the user's own search."""
    if task.tune and not task.trainer:
        yield "learner", [candidate(task.ppo, number) for number in range(task.tune)]
    strengths = {arm.novelty for arm in task.arms_to_run.values()} - {0}
    if task.tune and len(strengths) == 1:
        (usual,) = strengths
        yield "novelty", [{"novelty": float(f"{usual * f:.6g}")} for f in NOVELTY_FACTORS]


def tuning_stages(
    task: GymnasiumConfig, stage: Callable[..., Stage], unguided: Learning, environment: Stage
) -> tuple[dict[str, Stage], list[Stage]]:
    """By search, the stage that holds its winner. Then the stages that write `tuning.csv`.

    Args:
        stage: Makes one of the task's, from its name, its function and other fields.
        unguided: The settings of training with no guide, which each trial changes.
        environment: The stage of random play.
    """
    winners, tables = dict[str, Stage](), []
    for name, candidates in searches(task):
        earlier = {"tuned": winners["learner"]} if winners else {}
        needs = {"environment": environment} | earlier
        trials = {
            str(number): stage(
                f"tune.{name}.{number}",
                "learning:run",
                kind="train",
                settings=unguided.model_copy(update={"seeds": SEEDS, "changes": changes}),
                needs=needs,
            )
            for number, changes in enumerate(candidates)
        }
        settings = Search(name=task.name, search=name, task=task.task, candidates=candidates)
        fields = {"settings": settings, "needs": trials | earlier}
        winners[name] = stage(f"tune.{name}", "tuning:choose", kind="dataset", **fields)
        tables.append(stage(f"tune.{name}", "tuning:tabulate", kind="evaluate", **fields))
    return winners, tables
