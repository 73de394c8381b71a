"""`guiderail hanabi play`, `replay` and `bot`."""

import logging
import os
import secrets
import sys
from contextlib import suppress
from datetime import UTC, datetime
from getpass import getpass
from itertools import islice
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from guiderail.errors import GuiderailError
from guiderail.io.files import json_text, write_atomic
from guiderail.studies.hanabi.commands.people import record
from guiderail.studies.hanabi.commands.players import WHO, instruction_of, named_players

PASSWORD = "HANAB_LIVE_PASSWORD"

Checkpoint = Annotated[str, Argument(help=WHO)]
Log = Annotated[Path, Option(dir_okay=False, help="The log of games, a line each.")]


def require_writable(*paths: Path | None) -> None:
    """Before the work is done, and not after."""
    for path in filter(None, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.access(path if path.exists() else path.parent, os.W_OK):
            raise GuiderailError(f"{path}: cannot be written")


def play(
    checkpoint: Checkpoint,
    seed: Annotated[int | None, Option(min=0, max=2**31 - 1, help="Repeats a deal.")] = None,
    first: Annotated[bool, Option("--first/--second", help="When you move.")] = True,
    save: Annotated[Path | None, Option(dir_okay=False, help="For hanab.live, as JSON.")] = None,
    log: Log = record.LOG,
) -> None:
    """Play a game with an agent, here in the terminal."""
    if save and save.exists():
        raise GuiderailError(f"{save}: is there already; give --save a new name")
    variant, (agent,) = named_players(checkpoint)
    if save:
        record.require_full(variant)
    require_writable(log, save)
    import jax

    from guiderail.envs.hanabi import rules
    from guiderail.studies.hanabi.commands.people.terminal import HELP, Sitting

    seed = secrets.randbelow(2**31) if seed is None else seed
    sitting = Sitting(variant, agent, rules.shuffled(variant, jax.random.key(seed)).tolist(), first)
    told = instruction_of(checkpoint, agent)
    about = f"Its instruction: {told}" if told else "It has no instruction."
    sitting.say(f"Your partner is {checkpoint}.", about, "", HELP)
    with suppress(EOFError, KeyboardInterrupt):
        sitting.play(input)
    game = record.Record(
        time=datetime.now(UTC),
        agent=checkpoint,
        variant=variant.name,
        players=("Person", "Agent")[:: 1 if first else -1],
        agent_seat=int(first),
        deck=sitting.deck,
        actions=sitting.actions,
        score=int(rules.score(sitting.state)),
        finished=bool(sitting.state.done),
    )
    game.append_to(log)
    ending = "The game is over" if sitting.state.lives else "The last life is lost"
    sitting.say(
        f"\n{ending if game.finished else 'You stopped'}: {game.score} of {variant.kinds_of_card}.",
        f"It is logged in {log}. The same deal again: --seed {seed}",
    )
    if save:
        write_atomic(save, json_text(record.replay(game)))
        sitting.say(f"Saved {save}. On hanab.live, choose Watch Specific Replay, and JSON.")


def replay(
    game: Annotated[int | None, Option(min=1, help="Its number in the log. Default: last.")] = None,
    log: Log = record.LOG,
) -> None:
    """Print a logged game in hanab.live's JSON replay format."""
    if not log.is_file():
        raise GuiderailError(f"{log}: there is no such log; `guiderail hanabi play` starts one")
    count, found = 0, None
    for found in islice(record.read_log(log), game):  # noqa: B007
        count += 1
    if found is None or count < (game or 0):
        raise GuiderailError(f"{log}: holds only {count} games")
    print(json_text(record.replay(found)), end="")


def bot(
    checkpoint: Checkpoint,
    url: Annotated[str, Option(help="Such as https://hanab.live.")],
    name: Annotated[
        str,
        Option(
            "--name", "--login-name", help="Its account. Start with Bot- to play several tables."
        ),
    ],
    log: Log = record.LOG,
) -> None:
    """Play on hanab.live with whoever sends /join. Asks for a password, or HANAB_LIVE_PASSWORD."""
    import asyncio

    from guiderail.studies.hanabi.commands.people.bot import Bot
    from guiderail.studies.hanabi.commands.people.connection import site_of, stay_connected
    from guiderail.studies.hanabi.commands.people.thinking import next_move

    site, (variant, (agent,)) = site_of(url), named_players(checkpoint)
    record.require_full(variant)
    require_writable(log)
    if site.startswith("http://"):
        logging.getLogger(__name__).warning("over http, the password is not encrypted")
    password = os.environ.get(PASSWORD) or (sys.stdin.isatty() and getpass(f"Password of {name}: "))
    if not password:
        raise GuiderailError(f"set {PASSWORD}, or run this in a terminal to be asked")
    next_move(variant, agent, [0] * variant.cards, [])  # compiled before anyone waits for it
    player = Bot(agent, checkpoint, instruction_of(checkpoint, agent), log)
    with suppress(KeyboardInterrupt):
        asyncio.run(stay_connected(player, site, name, password))
