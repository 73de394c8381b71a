"""What hanab.live's server sends, as of its commit 8503cd84a. Other fields are ignored."""

import html
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from guiderail.studies.hanabi.commands.people.record import NO_VARIANT

RULE_OPTIONS = (
    *("speedrun", "cardCycle", "deckPlays", "emptyClues", "oneExtraCard", "oneLessCard"),
    *("allOrNothing", "detrimentalCharacters"),
)
NORMAL_END, STRUCK_OUT = 1, 2


class Message(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel)


class AtTable(Message):
    table: int = Field(alias="tableID")


class Welcome(Message):
    username: str


class Chat(Message):
    msg: Annotated[str, AfterValidator(html.unescape)]  # the server escapes & < > ' and "
    who: str
    recipient: str = ""


class Table(Message):
    id: int
    players: list[str]
    running: bool
    joined: bool = False
    shared_replay: bool = False
    password_protected: bool = False
    variant: str = NO_VARIANT
    options: dict[str, Any] | None = None


class Start(AtTable):
    replay: bool = False


class Init(Start):
    player_names: list[str]
    our_player_index: int = Field(ge=0)
    options: dict[str, Any]
    spectating: bool = False
    paused: bool = False


class Pause(AtTable):
    active: bool


class Clue(Message):
    type: int = Field(ge=0, le=1)  # colour, or rank
    value: int


class Event(Message):
    """Each `type` has some of these."""

    type: str
    player_index: int = -1
    order: int = -1  # a card's place in the deck
    suit_index: int = -1  # like the rank, -1 for the bot's own cards
    rank: int = -1
    failed: bool = False
    clue: Clue | None = None
    target: int = -1
    touched: list[int] = Field([], alias="list")
    current_player_index: int = -1
    end_condition: int = 0
    score: int = 0


class OneEvent(AtTable):
    action: Event


class Events(AtTable):
    events: list[Event] = Field(alias="list")


def objection(players: int, variant: str, options: dict[str, Any]) -> str | None:
    """Why the bot does not play such a game."""
    if players != 2:
        return f"I play only games of two, and this would have {players} players."
    if (name := options.get("variantName", variant)) != NO_VARIANT:
        return f"I play only {NO_VARIANT}, and this is {str(name)[:80]}."
    if changed := [option for option in RULE_OPTIONS if options.get(option)]:
        return f"I play only by the usual rules, and this has {', '.join(changed)}."
    return None
