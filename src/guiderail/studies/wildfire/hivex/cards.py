"""Model cards, with the front matter that HIVEX's leaderboard reads."""

from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from guiderail.studies.wildfire.hivex.best import Best
from guiderail.studies.wildfire.hivex.runs import run_name
from guiderail.studies.wildfire.labels import TAGS
from guiderail.studies.wildfire.tasks import TASKS, Rewards
from guiderail.study import GuiderailError
from guiderail.text import read_text

HIVEX, SIMULATOR = "hivex-aerial-wildfire-suppression", "guiderail-wildfire-sim"
OF_REWARD = {TAGS[name] for name in ("reward", "extinguishing_reward", "preparing_reward")}
BETWEEN = " +/- "
MAX_BYTES = 1_000_000


def card_name(best: Best, arm: str, backend: str) -> str:
    family = "hivex-AWS" if backend == "unity" else SIMULATOR
    return f"{family}-PPO-{arm}-task-{best.task}-difficulty-{best.level}"


def front_matter(
    best: Best, arm: str, backend: str, rewards: Rewards, *, verified: bool = False
) -> dict[str, Any]:
    """Only a score on Unity gets HIVEX's tags, and only HIVEX's own rewards are listed."""
    dataset, tags = (HIVEX, ["hivex", HIVEX]) if backend == "unity" else (SIMULATOR, [SIMULATOR])
    metrics = [
        {
            "type": tag.partition("/")[2].lower().replace(" ", "_"),
            "value": f"{mean!r}{BETWEEN}{deviation!r}",
            "name": tag.partition("/")[2],
            "verified": verified,
        }
        for tag, (mean, deviation) in sorted(best.statistics.items())
        if tag in TAGS.values()
        and (mean or deviation > 0)
        and (rewards == "document" or tag not in OF_REWARD)
    ]
    task = {
        "type": "sub-task" if best.task else "main-task",
        "name": TASKS[best.task],
        "task-id": best.task,
        "difficulty-id": best.level,
    }
    result = {"task": task, "dataset": {"name": dataset, "type": dataset}, "metrics": metrics}
    return {
        "library_name": "hivex",
        "original_train_name": run_name(best.level, best.task, best.run, "train"),
        "tags": [*tags, "reinforcement-learning", "multi-agent-reinforcement-learning"],
        "model-index": [{"name": card_name(best, arm, backend), "results": [result]}],
    }


def read_card(path: Path) -> Best:
    """From a card's README.md, or from its front matter alone."""
    tags = {tag.partition("/")[2]: tag for tag in TAGS.values()}
    try:
        card = YAML(typ="safe", pure=True).load(
            read_text(path, MAX_BYTES).removeprefix("---").partition("\n---")[0]
        )
        (result,) = card["model-index"][0]["results"]
        pairs = {tags[m["name"]]: m["value"].partition(BETWEEN) for m in result["metrics"]}
        statistics = {tag: (float(mean), float(spread)) for tag, (mean, _, spread) in pairs.items()}
        run = int(card["original_train_name"].split("_")[-2])
        return Best(
            int(result["task"]["task-id"]), int(result["task"]["difficulty-id"]), run, statistics
        )
    except (YAMLError, LookupError, TypeError, ValueError, AttributeError, RecursionError):
        raise GuiderailError(f"{path}: is not a model card for this environment") from None
