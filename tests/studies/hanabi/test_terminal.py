import json
import socket
from datetime import UTC, datetime

import jax
import numpy as np
import pytest

from guiderail.envs.hanabi import rules
from guiderail.envs.hanabi.variants import VARIANTS, Move
from guiderail.errors import GuiderailError
from guiderail.studies.hanabi.commands.people.record import LOG, Record, read_log, replay
from guiderail.studies.hanabi.commands.people.terminal import NotAMoveError, Sitting, read_move
from guiderail.studies.hanabi.evaluation import matches
from guiderail.studies.hanabi.evaluation.partner import Partner
from support.live_stand_in import Table

FULL = VARIANTS["full"]
COLOUR = Partner.told(FULL, "colour")
# The partner holds red 1, red 2, blue 3, purple 1 and green 5.
START = jax.device_get(rules.init(FULL, np.array([5, 5, 5, 6, 6, 0, 1, 17, 20, 14] + [0] * 40)))


@pytest.fixture
def tool(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments, **keys: " ".join(command(*arguments, **keys).split())


@pytest.mark.parametrize(
    ("spellings", "move"),
    [
        (("play b", "p b", "pb", "play   b"), Move("play", 1)),
        (("hint blue", "blue", "h b", "hb", "clue blue"), Move("colour", 3)),
        (("purple", "h p", "hint purple"), Move("colour", 4)),
        (("hint 3", "h3", "c 3"), Move("rank", 2)),
    ],
)
def test_a_move_as_people_type_it(spellings, move):
    assert {FULL.actions[read_move(FULL, START, typed)] for typed in spellings} == {move}


@pytest.mark.parametrize(
    ("typed", "reason"),
    [
        *((typed, "Type `play B`") for typed in ("", "b", "3", "hint 6", "play a b", "[red]")),
        *((typed, "by its letter, from A to E") for typed in ("play 1", "play f", "p ab")),
        ("d a", "cannot discard while you have all"),
        ("hint yellow", "must touch at least one"),
    ],
)
def test_what_is_no_move_is_explained(typed, reason):
    with pytest.raises(NotAMoveError, match=reason):
        read_move(FULL, START, typed)


def test_the_screen_does_not_depend_on_the_persons_own_cards_or_the_deck(capsys):
    screens = set()
    for own in ([5, 5, 5, 6, 6], [24, 3, 9, 12, 2]):
        Sitting(FULL, COLOUR, own + [0, 1, 17, 20, 14] + own * 8, 1).play(lambda _: "quit")
        screens.add(capsys.readouterr().out)
    (screen,) = screens
    assert "C  blue 3" in screen


def test_a_game_is_played_logged_and_saved(tool, tmp_path):
    typed = ["rules", "discard a", *["play a"] * 30]
    printed = tool("play", "scripted:rank", "--seed", "3", "--save", "a/game.json", typed=typed)
    assert "Its instruction: A rank hint asks me to play" in printed
    assert "build a stack from 1 to 5" in printed
    assert "The last life is lost: 0 of 25" in printed
    saved = json.loads((tmp_path / "a/game.json").read_text())
    assert saved["actions"][0] == {"type": 0, "target": 0}
    with pytest.raises(GuiderailError, match="is there already"):
        tool("play", "scripted:rank", "--save", "a/game.json")

    assert "You stopped: 0 of 25" in tool("play", "scripted:colour", "--seed", "3", "--second")
    first, second = read_log(LOG)
    assert (first.finished, second.finished, first.deck) == (True, False, second.deck)
    assert json.loads(tool("replay", "--game", "1")) == saved
    assert json.loads(tool("replay"))["actions"][1:] == [{"type": 4, "target": 1, "value": 4}]
    with pytest.raises(GuiderailError, match="holds only 2 games"):
        tool("replay", "--game", "3")
    LOG.write_text(LOG.read_text()[:-20])
    with pytest.raises(GuiderailError, match="line 2: is no game"):
        tool("replay")


def test_replays_are_legal_and_leave_out_only_moves_that_cannot_score():
    found, shortened = matches.match(FULL, COLOUR, COLOUR, 60), 0
    for deck, actions, stacks in zip(*found.games, found.lenient, strict=True):
        actions = actions[actions != FULL.no_op].tolist()
        about = {"agent": "", "variant": "full", "players": ("a", "b"), "agent_seat": 0, "score": 0}
        game = Record(
            time=datetime.now(UTC), deck=deck.tolist(), actions=actions, finished=True, **about
        )
        written = replay(game)
        table = Table(0, [5 * card["suitIndex"] + card["rank"] - 1 for card in written["deck"]])
        for seat in [0] * 5 + [1] * 5:
            table.draw(seat)
        for action in written["actions"]:
            table.move(table.turn, **action)
        assert (table.moves, sum(table.stacks)) == (actions[: len(table.moves)], stacks)
        shortened += len(table.moves) < len(actions)
    assert 0 < shortened < 60


def test_the_bot_needs_a_password_and_a_server(tool, monkeypatch):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unanswered.getsockname()[1]}"
        command = ("bot", "scripted:colour", "--url", url, "--name", "Bot-x")
        monkeypatch.delenv("HANAB_LIVE_PASSWORD", raising=False)
        with pytest.raises(GuiderailError, match="set HANAB_LIVE_PASSWORD"):
            tool(*command[:-2], "--login-name", "Bot-x")
        monkeypatch.setenv("HANAB_LIVE_PASSWORD", "secret")
        with pytest.raises(GuiderailError, match=f"could not connect to {url}"):
            tool(*command)
