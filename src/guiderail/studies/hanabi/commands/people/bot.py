"""What the bot says to each message of hanab.live's, over one connection."""

import html
import logging
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from guiderail.errors import GuiderailError
from guiderail.io.text import plain
from guiderail.studies.hanabi.commands.people import protocol
from guiderail.studies.hanabi.commands.people.live_game import FULL, LiveGame
from guiderail.studies.hanabi.commands.people.protocol import AtTable, Init, Table, objection
from guiderail.studies.hanabi.commands.people.record import NO_VARIANT, live_action
from guiderail.studies.hanabi.commands.people.thinking import next_move
from guiderail.studies.hanabi.learning.agents import Player

SEVERAL_TABLES = "Bot-"  # the server lets only such names sit at more than one
MAX_CHAT = 300  # letters

Replies = Iterator[tuple[str, dict[str, Any]]]

log = logging.getLogger(__name__)


@dataclass
class Seat:
    init: Init
    loaded: bool = False
    game: LiveGame | None = None
    answered: int | None = None  # the turn that a move was sent for


@dataclass
class Bot:
    player: Player
    agent: str  # its name in the log
    instruction: str
    log: Path
    name: str = ""
    tables: dict[int, Table] = field(default_factory=dict)
    seats: dict[int, Seat] = field(default_factory=dict)

    def hear(self, command: str, data: Any) -> Replies:
        match command:
            case "welcome":
                self.name, self.tables, self.seats = protocol.Welcome(**data).username, {}, {}
            case "tableList":
                self.tables = {table["id"]: Table(**table) for table in data}
                for table in self._mine():
                    yield "tableReattend", {"tableID": table.id}
            case "table":
                yield from self._changed(Table(**data))
            case "tableGone":
                self.tables.pop(AtTable(**data).table, None)
            case "chat":
                yield from self._asked(protocol.Chat(**data))
            case "tableStart" if not protocol.Start(**data).replay:
                yield "getGameInfo1", {"tableID": data["tableID"]}
            case "init":
                yield from self._sit(Init(**data))
            case "gameActionList" | "gameAction" | "pause" if AtTable(**data).table in self.seats:
                yield from self._follow(command, data)
            case "finishOngoingGame":
                self.seats.pop(AtTable(**data).table, None)
                yield "tableUnattend", {"tableID": data["tableID"]}
            case "warning" | "error":
                said = plain(html.unescape(str(data[command])[:MAX_CHAT]))
                if "logged on from somewhere else" in said:  # coming back would push that one out
                    raise GuiderailError(f"the server says: {said}")
                log.warning("the server says: %s", said)

    def _mine(self) -> list[Table]:
        return [table for table in self.tables.values() if table.joined and not table.shared_replay]

    def _tell(self, who: str, text: str) -> Replies:
        log.info("to %s: %s", plain(who), plain(text))
        yield "chatPM", {"msg": text[:MAX_CHAT], "recipient": who, "room": "lobby"}

    def _asked(self, chat: protocol.Chat) -> Replies:
        word, _, password = chat.msg.strip().partition(" ")
        # Only commands are answered: two bots that answered everything would never stop.
        if chat.recipient != self.name or chat.who == self.name or not word.startswith("/"):
            return
        table = next(
            (t for t in self.tables.values() if chat.who in t.players and not t.running), None
        )
        if word.lower() != "/join":
            yield from self._tell(chat.who, "Create a table for two, and then send me /join.")
        elif table is None:
            yield from self._tell(chat.who, "You are at no table that is waiting to start.")
        elif why := self._why_not(table, password):
            yield from self._tell(chat.who, why)
        else:
            yield "tableJoin", {"tableID": table.id} | ({"password": password} if password else {})
            if self.instruction:
                yield from self._tell(chat.who, f"I was told: {self.instruction}")

    def _why_not(self, table: Table, password: str) -> str | None:
        if table.joined:
            return "I am at your table already."
        if self._mine() and not self.name.startswith(SEVERAL_TABLES):
            return (
                f"I am at another table, and only a name that starts {SEVERAL_TABLES} may have two."
            )
        if table.password_protected and not password:
            return "Your table has a password. Send me /join and then the password."
        return objection(len(table.players) + 1, table.variant, table.options or {})

    def _changed(self, table: Table) -> Replies:
        """Others can still join a table that is waiting, and its rules can change."""
        before, self.tables[table.id] = self.tables.get(table.id), table
        if table.joined and not table.running and table != before:
            players = max(2, len(table.players))
            if why := objection(players, table.variant, table.options or {}):
                yield "tableLeave", {"tableID": table.id}
                yield from self._tell(table.players[0], why)

    def _sit(self, init: Init) -> Replies:
        if init.replay or init.spectating:
            return
        if why := objection(len(init.player_names), NO_VARIANT, init.options):
            yield from self._give_up(init, why)
        else:
            self.seats[init.table] = Seat(init)
            yield "getGameInfo2", {"tableID": init.table}

    def _give_up(self, init: Init, why: str) -> Replies:
        self.seats.pop(init.table, None)
        yield "tableUnattend", {"tableID": init.table}
        for who in init.player_names:
            if who != self.name:
                yield from self._tell(who, why)

    def _follow(self, command: str, data: Any) -> Replies:
        seat, at = self.seats[data["tableID"]], {"tableID": data["tableID"]}
        if command == "gameActionList" and not seat.loaded:
            # Moves are passed on only after `loaded`, so one may have slipped by: ask again.
            seat.loaded = True
            yield from (("loaded", at), ("getGameInfo2", at))
            return
        try:
            events = []
            if command == "pause":
                seat.init.paused, seat.answered = protocol.Pause(**data).active, None
            elif command == "gameActionList":
                seat.game, events = LiveGame(seat.init), protocol.Events(**data).events
            else:
                events = [protocol.OneEvent(**data).action]
            if (game := seat.game) is None:
                return
            for event in events:
                game.take(event)
                if event.type == "gameOver":
                    self._finished(game)
        except (ValueError, LookupError):
            yield from self._give_up(seat.init, "I cannot follow this game, and must leave it.")
            return
        if game.my_turn and not seat.init.paused and seat.answered != len(game.actions):
            seat.answered = len(game.actions)
            action = next_move(FULL, self.player, game.guessed_deck(), game.actions)
            move = live_action(FULL.actions[action], game.hands[game.seat], 1 - game.seat)
            yield "action", at | move

    def _finished(self, game: LiveGame) -> None:
        record = game.record(self.agent)
        log.info("a game of %s scored %d", plain(" and ".join(record.players)), record.score)
        try:
            record.append_to(self.log)
        except OSError as error:  # the other tables go on
            log.warning("it could not be logged: %s", error)
