import asyncio
from dataclasses import replace

import jax
import numpy as np
import pytest

from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.commands.people import connection
from guiderail.studies.hanabi.commands.people.bot import Bot
from guiderail.studies.hanabi.commands.people.record import read_log, replay
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.partner import Partner
from guiderail.studies.hanabi.learning import games
from guiderail.studies.hanabi.settings import Network
from support.live_stand_in import PASSWORD, Site, Table

FULL = VARIANTS["full"]
COLOUR, RANK = (Partner.told(FULL, hint) for hint in ("colour", "rank"))
SESAME = 'Tom & Jerry\'s <"&lt;">'  # the server escapes these in a message


@pytest.fixture
def visit(tmp_path, monkeypatch):
    """Runs `script(site)` while the bot is connected."""
    monkeypatch.setattr(connection, "FIRST_WAIT", 0.01)

    def run(site, script, player=COLOUR, name="Bot-ours", password=PASSWORD):
        async def both():
            bot = Bot(player, "ours", "Play what is hinted.", tmp_path / "games.jsonl")
            async with site.serving() as url:
                bot = asyncio.create_task(connection.stay_connected(bot, url, name, password))
                people = asyncio.create_task(after_welcome())
                done, _ = await asyncio.wait([bot, people], return_when=asyncio.FIRST_COMPLETED)
                bot.cancel(), people.cancel()
                done.pop().result()

        async def after_welcome():
            await site.until(lambda: site.socket is not None)
            await script(site)

        asyncio.run(both())

    return run


def tables_of(played, starters):
    """The bot starts the even-numbered games, from the seat that `starters` gives."""
    for n, (deck, actions) in enumerate(zip(*(part.tolist() for part in played), strict=True)):
        starter = starters[n % len(starters)]
        deck = deck[5:10] + deck[:5] + deck[10:] if starter else deck
        script = [action for action in actions if action != FULL.no_op]
        yield Table(n, deck, script, bot_seat=(starter + n) % 2, startingPlayer=starter)


def play_all(visit, player, tables, drop_at):
    async def script(site):
        for table in tables:
            await site.invite(table)
        await site.until(lambda: site.refused or not site.tables)
        await site.until(lambda: site.refused or len(site.unattended) >= len(tables))

    site = Site(tables)
    site.drop_at = set(drop_at)
    visit(site, script, player)
    assert site.refused == []
    assert [table.moves for table in tables] == [table.script for table in tables]
    assert site.logins == 1 + len(drop_at)


@pytest.mark.slow
def test_a_hundred_games_at_once_through_lost_connections_are_the_simulators(visit, tmp_path):
    found = matches.match(FULL, COLOUR, COLOUR, 100)
    tables = list(tables_of(found.games, starters=[0, 0, 1]))
    play_all(visit, COLOUR, tables, drop_at=[500])
    logged = {
        record.players[1 - record.agent_seat]: record
        for record in read_log(tmp_path / "games.jsonl")
    }
    assert [logged[f"person{n}"].score for n in range(100)] == found.scores.tolist()
    assert [list(logged[f"person{n}"].actions) for n in range(100)] == [t.script for t in tables]
    assert found.scores.mean() > 10
    with pytest.raises(GuiderailError, match="did not see all of that deck"):
        replay(logged["person0"].model_copy(update={"deck": (None,) * 50}))


@pytest.mark.slow
def test_an_agent_with_memory_and_a_prior_takes_a_game_up_where_it_was(visit, new_agent):
    network = Network(observation="obl", width=16, layers=1, memory_layers=1)
    agent = new_agent(FULL, network)
    shy = np.random.default_rng(0).normal(0, 3e-3, agent.bonus.shape) - 4e-3 * (
        np.arange(20) // 5 == 1
    )
    agent = replace(agent, bonus=shy.astype(np.float32))
    decks = games.deal(FULL, jax.random.key(1), 4)
    played, _ = jax.jit(games.play, static_argnums=(0, 3))(
        FULL, (agent, agent), decks, games.greedy, jax.random.key(0)
    )
    tables = [table for table in tables_of(played, [0]) if len(table.script) < FULL.max_moves]
    assert sum(len(table.script) for table in tables) > 40
    play_all(visit, agent, tables, drop_at=[3, 9])


def test_other_games_are_declined_with_a_reason(visit):
    reasons = {
        "I play only No Variant, and this is Rainbow": Table(0, variantName="Rainbow (6 Suits)"),
        "I play only games of two, and this would have 3": Table(1, others=["friend"]),
        "I play only by the usual rules, and this has cardCycle": Table(2, cardCycle=True),
        "Your table has a password": Table(3, password=SESAME),
        "I was told: Play what is hinted.": Table(4, timed=True),
        "only a name that starts Bot- may have two": Table(5),
    }

    async def script(site):
        for reason, table in reasons.items():
            await site.invite(table)
            await site.until(lambda t=table: t.players[0] in site.chat)
            assert reason in site.chat[table.players[0]]
        assert [t.id for t in site.tables.values() if "ours" in t.players] == [4]
        site.tables[4].players.append("late")
        await site.send("table", site.tables[4].listing("ours"))
        await site.until(lambda: "would have 3" in site.chat["person4"])
        assert "ours" not in site.tables[4].players
        await site.invite(site.tables[3], f"/JOIN {SESAME}")
        await site.until(lambda: site.refused or "ours" in site.tables[3].players)
        assert site.refused == []
        await site.invite(Table(9))
        await site.until(lambda: "at no table" in site.chat.get("person9", ""))

    visit(Site(reasons.values()), script, name="ours")


def test_a_game_that_makes_no_sense_is_left_and_a_paused_one_is_waited_for(tmp_path):
    def seated():
        bot, table = (
            Bot(COLOUR, "ours", "", tmp_path / "log", "me"),
            Table(0, range(25), bot_seat=0),
        )
        for seat in [0] * 5 + [1] * 5:
            table.draw(seat)
        seat = {"playerNames": ["me", "you"], "ourPlayerIndex": 0, "options": {}, "paused": True}
        said = lambda command, **data: dict(bot.hear(command, data | {"tableID": 0}))  # noqa: E731
        said("init", **seat)
        assert list(said("gameActionList", list=table.events)) == ["loaded", "getGameInfo2"]
        assert not said("gameActionList", list=table.events)
        return said

    assert list(seated()("pause", active=False)) == ["action"]
    stray = {"type": "play", "playerIndex": 1, "order": 40, "suitIndex": 0, "rank": 1}
    assert "cannot follow" in seated()("gameAction", action=stray)["chatPM"]["msg"]
    assert not seated()("gameAction", action={"type": "somethingNew", "list": []})


def test_a_refused_login_or_a_second_copy_stops_it(visit):
    async def wait(site):
        await site.until(lambda: False)

    async def push_out(site):
        await site.send("error", {"error": "You have logged on from somewhere else, so ..."})
        await wait(site)

    with pytest.raises(GuiderailError, match="login was refused: That is not the correct password"):
        visit(Site([]), wait, password="wrong")
    with pytest.raises(GuiderailError, match="logged on from somewhere else"):
        visit(Site([]), push_out)


@pytest.mark.parametrize("url", ["hanab.live", "wss://hanab.live/ws", "HTTPS://hanab.live/lobby"])
def test_an_address_as_people_give_it(url):
    assert connection.site_of(url) == "https://hanab.live"
    with pytest.raises(GuiderailError, match="address alone"):
        connection.site_of(url.replace("hanab", "me:secret@hanab"))
