"""What the report says of Hanabi's method and budget."""

from collections.abc import Iterator

from guiderail.studies.hanabi.config import HanabiConfig
from guiderail.studies.hanabi.settings import Ppo, Q
from guiderail.study import Paper

PAPER_UPDATES = {"ppo": 750_000, "q": 250_000}
NAMES = {"ppo": "instructPPO", "q": "instructQ"}


def paper(config: HanabiConfig) -> Paper:
    shape = config.network
    memory = f"{shape.memory_layers} LSTM layers" if shape.memory_layers else "no memory"
    return Paper(
        citation="Hu and Sadigh, Language Instructed Reinforcement Learning for Human-AI "
        "Coordination (ICML 2023)",
        found="Instructed agents followed the instruction, and scored about as well in self-play "
        "as others. People who were told the instruction played much better with them.",
        differences=(
            *_budgets(config),
            "The partner here is a scripted set of rules that follows the instruction, and no "
            "person.",
            f"Network: {shape.layers} layers of {shape.width} on the {shape.observation} "
            f"observation, with {memory}. The paper has 3 layers of 512 and 2 LSTM layers.",
            *dict.fromkeys(_start(config, learner) for learner in config.learners),
            "An embedded model is by default asked five questions for an instruction. The paper "
            "asks text-davinci-003 3,852.",
        ),
    )


def notes(config: HanabiConfig) -> list[str]:
    return [
        f"Two players play the {config.variant} game. Each task is one instruction.",
        *_of_pretrained_and_search(config),
        "All seeds of a model arm share one set of answers. A scrambled arm permutes them among "
        "the kinds of last move, afresh for each seed. A blind arm gives their mean after every "
        "move, weighted by how often random play meets each.",
        "instructPPO is evaluated without the prior. instructQ keeps it in its choices, as in the "
        f"paper. Every pair plays the same {config.games:,} deals, which training never saw.",
        "A seed's cross-play score is shared with the seeds that it played with, so that metric's "
        "intervals are too narrow.",
    ]


def budgets(config: HanabiConfig) -> dict[str, str]:
    return {"": " or ".join(_played(getattr(config, name)) for name in config.learners)}


def _played(learner: Ppo | Q) -> str:
    games = learner.iterations * learner.games
    streamed = learner.moves if isinstance(learner, Ppo) else None
    return f"{games * streamed:,} moves" if streamed else f"{games:,} games"


def _budgets(config: HanabiConfig) -> Iterator[str]:
    for name in config.learners:
        learner: Ppo | Q = getattr(config, name)
        yield (
            f"Budget of {NAMES[name]}: {_played(learner)} and "
            f"{learner.iterations * learner.updates:,} "
            f"updates for each of {config.seeds_in_words} in every arm. The paper has "
            f"{PAPER_UPDATES[name]:,} updates of 128 games each, some billion moves."
        )


def _of_pretrained_and_search(config: HanabiConfig) -> Iterator[str]:
    arms, search = config.arms_to_run, config.search
    if imported := config.arms_where(lambda arm: arm.pretrained):
        yield (
            f"Imported from the authors' checkpoints, and not trained here: {imported}. "
            "The importer has been tested only on files written in their documented shapes."
        )
    if config.searches:
        yield (
            f"Search: one player, with at most {search.rollouts:,} rollouts a move (the paper has "
            f"10,000), on {search.deals:,} deals. No verdict rests on it. To adapt, an unguided "
            "agent is given its partner's prior, and imagines that both players follow it."
        )
    adapted = {partner for searcher, partner in config.searches if searcher != partner}
    for name, arm in arms.items():
        if "adaptation" in arm.searches and name not in adapted:
            yield f"Adaptation to {name} did not run: there is no unguided arm of its kind."
        elif name in adapted and arm.pretrained and config.learner_of(arm) == "ppo":
            yield f"Adaptation to {name} is search alone: an imported PPO agent keeps no prior."


def _start(config: HanabiConfig, learner: str) -> str:
    paper = "The paper starts from a pretrained Off-Belief Learning network."
    if not config.start and (pattern := getattr(config.pretrained, f"{learner}_start")):
        return (
            f"All runs of {NAMES[learner]} start from the authors' {pattern}, so intervals do not "
            "cover the chance in it."
        )
    if not (config.start or config.warm_start):
        return f"Every run starts from random weights. {paper}"
    if config.warm_start and not config.start:
        length = f"{config.warm_start.iterations:,} iterations"
        return f"Each seed has an unguided warm start of {length}, which its arms share. {paper}"
    source = f"the checkpoint {config.start}"
    return f"All arms and seeds share {source}, so intervals do not cover the chance in it. {paper}"
