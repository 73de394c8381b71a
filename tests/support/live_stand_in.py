"""A stand-in for hanab.live's server, on loopback, with rules of its own.

It hides the bot's cards, refuses illegal moves, passes moves on only after `loaded`, and counts and
escapes messages as the real one does. Its people make moves that were written out for them.
"""

import asyncio
import json
import time
from contextlib import asynccontextmanager

from aiohttp import web

PASSWORD = "correct horse"
RATE, BURST = 100, 200
ESCAPES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "'": "&#39;", '"': "&#34;"})


class RefusedError(Exception):
    pass


class Table:
    """`script` has a number for each move of the game: discards, plays, colours and then ranks."""

    def __init__(self, id, deck=(), script=(), bot_seat=1, others=(), **options):
        self.id, self.deck, self.script, self.bot_seat = id, list(deck), list(script), bot_seat
        self.players, self.password = [f"person{id}", *others], options.pop("password", "")
        self.options = {"variantName": "No Variant", "startingPlayer": 0} | options
        self.running = self.present = self.over = False
        self.events, self.moves, self.hands = [], [], ([], [])
        self.stacks, self.clues, self.strikes, self.drawn, self.last_turn = [0] * 5, 8, 0, 0, None
        self.turn = self.options["startingPlayer"]

    def listing(self, bot):
        return {
            "id": self.id,
            "players": self.players,
            "numPlayers": len(self.players),
            "running": self.running,
            "joined": bot in self.players,
            "passwordProtected": bool(self.password),
            "variant": self.options["variantName"],
            "options": self.options,
        }

    def card(self, kind, seat, order):
        suit, rank = divmod(self.deck[order], 5)
        return {
            "type": kind,
            "playerIndex": seat,
            "order": order,
            "suitIndex": suit,
            "rank": rank + 1,
        }

    def draw(self, seat):
        if self.drawn < 50:
            hidden = {"suitIndex": -1, "rank": -1} if seat == self.bot_seat else {}
            self.events.append(self.card("draw", seat, self.drawn) | hidden)
            self.hands[seat].append(self.drawn)
            self.drawn += 1
            self.last_turn = len(self.moves) + 2 if self.drawn == 50 else None

    def scripted(self):
        kind, value = divmod(self.script[len(self.moves)], 5)
        if kind < 2:
            return {"type": 1 - kind, "target": self.hands[self.turn][value]}
        return {"type": kind, "target": 1 - self.turn, "value": value + (kind == 3)}

    def move(self, seat, type, target, value=0):
        if seat != self.turn or self.over:
            raise RefusedError("not your turn")
        (self.use_card if type < 2 else self.give_clue)(seat, type, target, value)
        self.events.append({"type": "status", "clues": self.clues, "score": sum(self.stacks)})
        self.turn = 1 - seat
        if self.strikes == 3 or sum(self.stacks) == 25 or len(self.moves) == self.last_turn:
            self.over, self.turn = True, -1
            self.events.append({"type": "gameOver", "endCondition": 1 + (self.strikes == 3)})
        self.events.append(
            {"type": "turn", "num": len(self.moves), "currentPlayerIndex": self.turn}
        )

    def use_card(self, seat, type, order, _):
        if order not in self.hands[seat] or (type == 1 and self.clues == 8):
            raise RefusedError("no such card, or a discard at 8 clues")
        self.moves.append(5 * (1 - type) + self.hands[seat].index(order))
        self.hands[seat].remove(order)
        suit, rank = divmod(self.deck[order], 5)
        if type == 0 and self.stacks[suit] == rank:
            self.stacks[suit] += 1
            self.clues = min(8, self.clues + (rank == 4))
            self.events.append(self.card("play", seat, order))
        else:
            self.clues, self.strikes = self.clues + type, self.strikes + 1 - type
            self.events += [] if type else [{"type": "strike", "num": self.strikes, "order": order}]
            self.events.append(self.card("discard", seat, order) | {"failed": not type})
        self.draw(seat)

    def give_clue(self, seat, type, target, value):
        wanted = value - (type == 3)
        touched = [o for o in self.hands[1 - seat] if divmod(self.deck[o], 5)[type - 2] == wanted]
        if target != 1 - seat or not (self.clues and touched):
            raise RefusedError("no such clue")
        self.moves.append(5 * type + wanted)
        self.clues -= 1
        clue = {"type": type - 2, "value": value}
        self.events.append(
            {"type": "clue", "clue": clue, "giver": seat, "target": target, "list": touched}
        )


class Site:
    def __init__(self, tables):
        self.tables = {table.id: table for table in tables}
        self.refused, self.chat, self.unattended, self.logins = [], {}, [], 0
        self.drop_at, self.moves, self.socket, self.bot = set(), 0, None, None
        self.allowance, self.counted = BURST, time.monotonic()

    @asynccontextmanager
    async def serving(self):
        app = web.Application()
        app.add_routes([web.post("/login", self.login), web.get("/ws", self.connect)])
        await (runner := web.AppRunner(app, shutdown_timeout=0.1)).setup()
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        yield f"http://127.0.0.1:{runner.addresses[0][1]}"
        await runner.cleanup()

    async def login(self, request):
        form = await request.post()
        if (form["password"], form["version"]) != (PASSWORD, "bot"):
            return web.Response(status=401, text="That is not the correct password.")
        self.bot, self.logins = form["username"], self.logins + 1
        (answer := web.Response(text="OK")).set_cookie("hanabi.sid", "known")
        return answer

    async def connect(self, request):
        assert request.cookies["hanabi.sid"] == "known"
        await (socket := web.WebSocketResponse()).prepare(request)
        self.socket = socket
        await self.send("welcome", {"userID": 1, "username": self.bot})
        await self.send("userList", [])
        await self.send("table", {"id": "no table"})
        await self.send("tableList", [table.listing(self.bot) for table in self.tables.values()])
        async for message in socket:
            now = time.monotonic()
            self.allowance = min(BURST, self.allowance + RATE * (now - self.counted)) - 1
            self.counted = now
            self.refused += ["too many messages"] * (self.allowance < 0)
            command, _, data = message.data.partition(" ")
            data = json.loads(data)
            try:
                await getattr(self, command)(self.tables.get(data.pop("tableID", None)), **data)
            except RefusedError as error:
                self.refused.append(str(error))
                await self.send("warning", {"warning": str(error)})
            if self.moves in self.drop_at:
                self.drop_at.remove(self.moves)
                request.transport.abort()
                for table in self.tables.values():
                    table.present = False
                    table.players = table.players if table.running else table.players[:1]
                break
        return socket

    async def send(self, command, data):
        await self.socket.send_str(f"{command} {json.dumps(data)}")

    async def invite(self, table, text="/join"):
        said = {"msg": text.translate(ESCAPES), "who": table.players[0], "recipient": self.bot}
        await self.send("chat", said)

    async def until(self, condition):
        async with asyncio.timeout(400):
            while not condition():
                await asyncio.sleep(0.01)

    async def chatPM(self, _, msg, recipient, room):  # noqa: N802
        self.chat[recipient] = msg
        await self.send("chat", {"msg": msg, "who": self.bot, "recipient": recipient})

    async def tableJoin(self, table, password=""):  # noqa: N802
        if password != table.password:
            raise RefusedError("wrong password")
        table.players.append(self.bot)
        await self.send("table", table.listing(self.bot))
        if table.deck:
            table.running = True
            for seat in [0] * 5 + [1] * 5:
                table.draw(seat)
            await self.send("table", table.listing(self.bot))
            await self.tableReattend(table)

    async def tableLeave(self, table):  # noqa: N802
        table.players.remove(self.bot)
        await self.send("table", table.listing(self.bot))

    async def tableReattend(self, table):  # noqa: N802
        await self.send("tableStart", {"tableID": table.id, "replay": False})

    async def tableUnattend(self, table):  # noqa: N802
        self.unattended.append(table and table.id)

    async def getGameInfo1(self, table):  # noqa: N802
        names = table.players[:: 1 if table.bot_seat else -1]
        seat = {"playerNames": names, "ourPlayerIndex": table.bot_seat, "options": table.options}
        await self.send("init", {"tableID": table.id} | seat)

    async def getGameInfo2(self, table):  # noqa: N802
        await self.send("gameActionList", {"tableID": table.id, "list": table.events})
        await self.carry_on(table, len(table.events))  # perhaps before the bot has loaded

    async def loaded(self, table):
        table.present = True

    async def action(self, table, **move):
        told, self.moves = len(table.events), self.moves + 1
        table.move(table.bot_seat, **move)
        await self.carry_on(table, told)

    async def carry_on(self, table, told):
        if table.turn == 1 - table.bot_seat:
            table.move(table.turn, **table.scripted())
        for event in table.events[told:] * table.present:
            await self.send("gameAction", {"tableID": table.id, "action": event})
        if table.over:
            del self.tables[table.id]
            await self.send("finishOngoingGame", {"tableID": table.id, "databaseID": 1})
            await self.send("tableGone", {"tableID": table.id})
