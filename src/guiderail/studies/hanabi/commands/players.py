"""The players that a command line can name."""

from pathlib import Path
from typing import TYPE_CHECKING

from guiderail.envs.hanabi.variants import VARIANTS, Hint, Variant
from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.learning import header

if TYPE_CHECKING:
    from guiderail.studies.hanabi.learning.agents import Player

SCRIPTED: dict[str, Hint] = {"scripted:colour": "colour", "scripted:rank": "rank"}
WHO = f"A checkpoint (ours, or a .pthw), the folder of a run, or one of {', '.join(SCRIPTED)}."


def _checkpoint(name: str) -> Path:
    path = Path(name) / header.FILE if Path(name).is_dir() else Path(name)
    if not path.is_file():
        raise GuiderailError(f"{path}: there is no such file. {WHO}")
    return path


def _is_theirs(path: Path) -> bool:
    return path.suffix.lower() == ".pthw"


def named_players(*names: str) -> tuple[Variant, list["Player"]]:
    paths = {name: _checkpoint(name) for name in names if name not in SCRIPTED}
    games = ("full" if _is_theirs(p) else header.read_header(p).variant for p in paths.values())
    variant = VARIANTS[next(games, "full")]
    from guiderail.studies.hanabi.evaluation.partner import Partner
    from guiderail.studies.hanabi.learning.agents import Agent, load_agent

    def player(name: str) -> "Player":
        if name in SCRIPTED:
            return Partner.told(variant, SCRIPTED[name])
        if not _is_theirs(paths[name]):
            return load_agent(paths[name], variant.name)
        from guiderail.studies.hanabi.learning.pretrained.networks import imported

        if not isinstance(agent := imported(paths[name]), Agent) or agent.variant != variant:
            raise GuiderailError(f"{name}: is no agent for the {variant.name} game")
        return agent

    players = {name: player(name) for name in dict.fromkeys(names)}
    return variant, [players[name] for name in names]


def instruction_of(name: str, player: "Player") -> str:
    """What it was told, or nothing. The authors' checkpoints keep only the resulting prior."""
    from guiderail.studies.hanabi.guidance.stage import exact_rule
    from guiderail.studies.hanabi.learning.agents import Agent

    told = SCRIPTED.get(name)
    if isinstance(player, Agent):
        if not _is_theirs(path := _checkpoint(name)):
            return header.read_header(path).instruction
        favoured = player.bonus > 0
        told = next(
            (h for h in SCRIPTED.values() if (favoured == exact_rule(player.variant, h)).all()),
            None,
        )
    return f"A {told} hint asks me to play what it touched, and I give such hints too." * bool(told)
