"""Model cards, with the front matter that HIVEX's leaderboard reads."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from guiderail.envs.wildfire.tasks import Rewards
from guiderail.errors import GuiderailError
from guiderail.io.files import write_atomic, yaml_text
from guiderail.io.text import read_text
from guiderail.studies.wildfire.evaluation.hivex.best import Best
from guiderail.studies.wildfire.evaluation.hivex.environments import environment_named, metric_name
from guiderail.studies.wildfire.evaluation.hivex.runs import TEST_RUN, training_of
from guiderail.studies.wildfire.settings import TAGS

SIMULATOR = "guiderail-wildfire-sim"
OF_REWARD = {TAGS[name] for name in ("reward", "extinguishing_reward", "preparing_reward")}
BETWEEN = " +/- "
MAX_BYTES = 1_000_000


def _level(best: Best) -> dict[str, int]:
    return {} if best.level is None else {best.environment.varies or "difficulty": best.level}


def card_name(best: Best, arm: str, backend: str) -> str:
    family = f"hivex-{best.environment.short}" if backend == "unity" else SIMULATOR
    level = "".join(f"-{word}-{number}" for word, number in _level(best).items())
    return f"{family}-PPO-{arm}-task-{best.task}{level}"


def train_name(best: Best) -> str:
    if best.folder:
        return training_of(best.folder)[0].name
    level = "".join(f"_{word}_{number}" for word, number in _level(best).items())
    return f"{best.environment.name}{level}_task_{best.task}_run_id_{best.run}_train"


def write_card(folder: Path, front: dict[str, Any], text: str) -> None:
    credit = "The task is from Philipp D. Siedler, HIVEX (arXiv:2501.04180)."
    write_atomic(folder / "README.md", f"---\n{yaml_text(front)}---\n\n{text}\n\n{credit}\n")


def front_matter(
    best: Best, arm: str, backend: str, rewards: Rewards, *, verified: bool = False
) -> dict[str, Any]:
    """Only a score on Unity gets HIVEX's tags, and only HIVEX's own rewards are listed."""
    environment = best.environment
    dataset = environment.dataset if backend == "unity" else SIMULATOR
    tags = ["hivex", dataset] if backend == "unity" else [dataset]
    metrics = [
        {
            "type": metric_name(tag).lower().replace(" ", "_"),
            "value": f"{mean!r}{BETWEEN}{deviation!r}",
            "name": metric_name(tag),
            "verified": verified,
        }
        for tag, (mean, deviation) in sorted(best.statistics.items())
        if tag in environment.tags
        and (mean or deviation > 0 or environment.lists_zeros)
        and (rewards == "document" or tag not in OF_REWARD)
    ]
    task = {
        "type": "sub-task" if best.task else "main-task",
        "name": environment.tasks[best.task][0],
        "task-id": best.task,
        **{f"{word}-id": number for word, number in _level(best).items()},
    }
    result = {"task": task, "dataset": {"name": dataset, "type": dataset}, "metrics": metrics}
    return {
        "library_name": "hivex",
        "original_train_name": train_name(best),
        "tags": [*tags, "reinforcement-learning", "multi-agent-reinforcement-learning"],
        "model-index": [{"name": card_name(best, arm, backend), "results": [result]}],
    }


def read_card(path: Path) -> Best:
    """From a card's README.md, or from its front matter alone."""
    try:
        card = YAML(typ="safe", pure=True).load(
            read_text(path, MAX_BYTES).removeprefix("---").partition("\n---")[0]
        )
        (result,) = card["model-index"][0]["results"]
        named: Any = TEST_RUN.fullmatch(card["original_train_name"].removesuffix("train") + "test")
        environment = environment_named(named[1])
        tags = {metric_name(tag): tag for tag in environment.tags}
        pairs = {tags[m["name"]]: m["value"].partition(BETWEEN) for m in result["metrics"]}
        statistics = {tag: (float(mean), float(spread)) for tag, (mean, _, spread) in pairs.items()}
        task = result["task"]
        level = int(task[f"{environment.varies}-id"]) if environment.varies else None
        return Best(int(task["task-id"]), level, int(named[4]), statistics, environment)
    except (YAMLError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise GuiderailError(f"{path}: is not a model card of HIVEX") from None
