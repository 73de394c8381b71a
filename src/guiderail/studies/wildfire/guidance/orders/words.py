"""From what a person typed to the few dozen symbols that the grammar knows."""

import re
import unicodedata
from collections.abc import Mapping

from guiderail.studies.wildfire.guidance.orders.task_lines import UNITY_NAME

UNKNOWN = "unknown"
NOBODY = "999999999"  # in place of a name or a number that no plane can have
NUMBERS = "zero one two three four five six seven eight nine ten"

_SYMBOLS = {
    "plane": "plane planes agent agents aircraft airplane airplanes aeroplane aeroplanes bomber "
    "bombers tanker tankers unit units number numbers pilot pilots drone drones helicopter "
    "helicopters chopper bird birds jet jets crew crews craft flyer flyers callsign agt ag p nr",
    "who": "whoever whichever anyone anybody someone somebody those ones any",
    "all": "all everyone everybody every each both team fleet squadron squad guys folks yall",
    "rest": "rest others remaining remainder other",
    "except": "except excluding besides bar minus",
    "but": "but",
    ",": "before because until since",
    "full": "full loaded laden filled white",
    "empty": "empty dry empties unloaded drained black",
    "nearest": "nearest closest nearer closer",
    "farthest": "farthest furthest farther",
    "n": "top upper north northern northward northwards tp n",
    "s": "bottom lower south southern southward southwards btm bot bttm s",
    "w": "left west western westward westwards lft lt w",
    "e": "right east eastern eastward eastwards rt rgt rite e",
    "c": "center centre middle central mid halfway midway heart core bullseye ctr cntr cent",
    "n w": "northwest northwestern nw topleft",
    "n e": "northeast northeastern ne topright",
    "s w": "southwest southwestern sw bottomleft",
    "s e": "southeast southeastern se bottomright",
    "n most": "northernmost topmost",
    "s most": "southernmost bottommost",
    "w most": "westernmost leftmost",
    "e most": "easternmost rightmost",
    "up": "up upward upwards",
    "down": "down downward downwards",
    "n of": "above",
    "s of": "below beneath under",
    "opposite": "opposite",
    "fire": "fire fires blaze blazes flame flames wildfire wildfires inferno smoke hotspot "
    "hotspots burning burn",
    "village": "village town houses homes settlement city villagers hamlet residents civilians "
    "buildings townsfolk community",
    "sector": "sector sectors region regions square squares cell cells step steps zone zones "
    "block blocks tile tiles row rows column columns notch box boxes space spaces",
    "in": "in on at near by around",
    "of": "of",
    "to": "to towards toward into onto",
    "and": "and or nor plus with",
    "through": "through thru",
    "join": "join follow help assist support meet reinforce accompany escort shadow relieve "
    "replace rendezvous",
    "swap": "swap trade exchange",
    "not": "not from leave leaving abandon ignore flee escape exit quit vacate",
    "dont": "dont never avoid refuse skip dodge evade shouldnt mustnt cannot cant wont "
    "nobody none neither",
    "oops": "actually wait sorry oops whoops correction rather no nope nah",
    "cancel": "cancel scratch belay disregard forget abort nevermind scrap strike nvm "
    "stop halt dismissed undo",
    "instead": "instead",
    "also": "also too",
    "stay": "stay stays remain remains hold holds continue continues standby",
    "go": "go goes head heads fly flies move moves send sends get gets proceed proceeds take "
    "takes cover covers guard guards protect protects defend defends attack attacks hit hits "
    "converge need needs needed want put bring dispatch direct shift shifts slide hop drop dump "
    "douse fight tackle handle handles patrol patrols check scout search watch report return "
    "gather regroup assemble rally rush race hurry make redirect reroute divert route deploy "
    "relocate reposition position park station push swing come should must extinguish bomb "
    "engage target save secure sweep investigate assign order tell goto mv nudge bump scoot "
    "deal look circle orbit travel advance set destination waypoint assignment hover focus "
    "concentrate point steer turn pull fall zip hustle aim guide lead climb descend veer bank dash "
    "cruise sit loiter monitor survey inspect soak drench spray contain suppress smother reassign "
    "transfer approach visit explore occupy chase quench battle intercept respond scramble vector",
    "is": "is are was were has had did does been looks seems went flew crashed reached "
    "spreading spread spreads saw sees spotted",
    "ask": "how what where why when who wherever whats wheres whos hows",
    "there": "there it them same",
    "even": "even",
    "odd": "odd",
    "first": "first",
    "second": "second",
    "third": "third",
    "last": "last",
    "then": "then while whereas meanwhile afterwards",
    "": "the a an please pls plz now asap immediately quick quickly fast you your yours u ur i me "
    "my we us our its their they lets let just over corner corners edge edges side sides coast "
    "shore part area quadrant quarter half island map hand along across for that this which "
    "straight directly dead very far way still currently current ok okay hey yo alright so "
    "could can would will like id ill im have be do off out away back again together only "
    "tank tanks water own respective whole entire um uh er hmm oh ah well kindly "
    "already further end location spot place places positions bit exactly due here course "
    "thx stat pronto urgent urgently as if youre numbered diagonally thats new real mate buddy "
    "pal cheers roger lads",
}
LEXICON = {word: symbol for symbol, words in _SYMBOLS.items() for word in words.split()}
LEXICON |= {word: str(number) for number, word in enumerate(NUMBERS.split())}

_WATER = r"(?:a |an |any |some |their |its |your )?(?:water|load|payload)"
_FIRE = r"(?:the |that |this )?(?:fires?|blazes?|flames)"
_SIDES = "top|bottom|left|right|center|centre|middle|north|south|east|west"
# Phrases that mean other than their words do, in the order that they are tried.
_IDIOMS = {
    r"(?<=circle )above|(?<=hover )above": "over",
    r"youre needed|needs? to be|(?:is|are) (?:assigned|ordered|cleared|directed)": "must",
    rf"from(?: the)?(?: (?:{_SIDES}))+(?= to )|i said|(?<=all )hands": "",
    r"([^,]+) (?:is|are) yours": r"take \1",
    r"(?:(?:a|one|two|three|\d) planes?|some(?:one|body))( [^,\d]+) , "
    r"((?:(?:planes?|agents?|and|,|\d) ?)+)$": r"\2 \1",
    r"(?:stop|drop) (?:what(?:ever)? (?:youre|you are) doing|everything and)": "",
    r"(?:it would (?:help|be (?:great|good|nice|best))|(?:id|i would) appreciate it) if "
    r"([^,]*?) (?:could|went|flew)": r"\1 go",
    r"(?:start|begin|get|mind) (?:go|head|fly|mov)ing|keep (?:head|fly|mov)ing"
    r"|next stop is|go after": "go",
    r"(destination|assignment|target|waypoint|(?<=your )sector)((?: for [^,]*?)?) is": r"go\2",
    rf"(?:stop|halt)(?= {_FIRE}| at| by| in| near)": "go",
    r"^(?:stop|halt|abort)$": "all stop",
    r"(?:stop|quit) \w+ing(?: (?!and )\w+)*": "stop",
    r"stand down|as you were|back to (?:the |your )?policy": "dismissed",
    r"(?<=cancel )everything|(?<=stop )everything": "all",
    r"an? (?=plane|bomber|tanker|aircraft|agent)(\w+)(?! \d)": "1 plane",
    r"(go|head|fly|move) up(?= ,| [?]| now| please|$)": "go north",
    r"(go|head|fly|move) down(?= ,| [?]| now| please|$)": "go south",
    r"(?:out of|without|no|not (?:holding|carrying)|(?:dont|doesnt) have|dropped|used|needs?) "
    rf"{_WATER}(?: left)?|run dry|(?:needs?|needing) (?:a |to )?refill|isnt loaded": "empty",
    rf"(?:with|has|have|got|holding|carrying|carries|holds) {_WATER}(?: left| on board)?": "full",
    r"(?<!top )(?<!bottom )(?<!upper )(?<!lower )(?<!center )(?<!centre )(?<!middle )(?<!the )"
    r"right(?= (?:now|away|there|here|above|below|at|in|into|on|onto|over|next|to the)\b)"
    r"|all right|thats right|^right(?= ,)": "",
    r"(?:this|that) one|(?<=that )actually|(?<=who )actually|actually(?= full| empty)": "",
    r"(?<=ern )one": "fire",
    r"(?<=go )2(?= top| bottom| the| cent)": "to",
    r"(?:everyone|everybody|anyone|all) else|whoever is left|other (?:two|three|four|five)": "rest",
    r"(?<=everyone )but|(?<=everybody )but|(?<=all )but|(?<=planes )but|(?<=agents )but"
    r"|apart from|other than|aside from|save for|with the exception of": "except",
    r"instead of|rather than|away from|(?:forget|never mind)(?: about)?(?= the )": "not",
    r"do not|should not|must not|no one|no need|(?:stay|keep) (?:away|out|clear|off)(?: of| from)?"
    r"|steer clear of": "dont",
    r"(?:out of|back off)(?= the)": "not",
    rf"(?<!why )not(?: to)?(?= (?:{_SYMBOLS['go'].replace(' ', '|')}) )": "dont",
    r"never mind|change of plans?|take that back": "cancel",
    r"i meant?|make (?:that|it)|my (?:bad|mistake)|on second thoughts?|hang on|hold on"
    r"|better yet|change (?:that|it) to": "oops",
    r"(?:team|link|meet|pair|catch|form|group) up (?:with|on|to)|back up|take over (?:from|for)"
    r"|(?:go|fly) with|next to(?= \w+ \d)": "join",
    r"(?:switch|change) (?:places|positions|sectors|spots)": "swap",
    r"(?:stay|remain|hold) (?:put|there|position|where \w+ (?:are|is))|carry on"
    r"|keep (?:going|doing)|stand by": "stay",
    r"where (?:you|it|they) (?:currently )?(?:are|is)|where youre"
    r"|(?:your|its|their) (?:current|present|own) (?:position|location|sector|region)": "self_",
    r"(?:listen|hurry|fill|top|speed|wake|heads) up|(?:slow|calm) down|up to(?= the)": "",
    r"(?:is|are) (?:needed|wanted|required|to)|(?:has|have) to|should be": "must",
    r"to be|put out|keep an eye|keep the (?:fire|flames|blaze) (?:not|out of|off)": "go",
    r"under (?:threat|attack)": "is",
    r"as well": "also",
    r"close to|next to": "near",
    r"(?:farthest|furthest) (?:away )?(?:from|not)": "farthest",
}
IDIOMS = [(re.compile(rf"(?<!\S)(?:{phrase})(?!\S)"), word) for phrase, word in _IDIOMS.items()]
LEXICON["self_"] = "self"

# Only these are worth mending, and only by slips that seldom make another word.
_MENDABLE = (
    "agent agents plane planes aircraft bomber everyone everybody except top upper north bottom "
    "lower south left west right east center centre middle northwest northeast southwest "
    "southeast corner fire blaze village town nearest closest water empty sector zero three "
    "four five head send move join the and two one go all fly protect guard cover please"
)
_REAL = (
    "plan plans pane lane planet plant let lest lift tree trees there tow own wet eat set sat fie "
    "fir our for fur had end sen then than ten toe to on gent enter entre lover mover over waiter "
    "later coroner comer rig fright bright light might night sight tight fight eight worth forth "
    "mouth youth shout power tower lowers flower slower supper pillage blame blade expect excerpt "
    "vector closet dearest muddle riddle fiddle meddle renter canter three threw he an ad al"
)


def _slips(word: str) -> set[str]:
    """With two letters swapped, one dropped, or one doubled. A long word may have any one wrong."""
    splits = [(word[:at], word[at:]) for at in range(len(word))]
    slips = {a + b[1] + b[0] + b[2:] for a, b in splits[:-1]} | {a + b[0] + b for a, b in splits}
    if len(word) > 3:
        slips |= {a + b[1:] for a, b in splits}
    if len(word) > 4:
        letters = "abcdefghijklmnopqrstuvwxyz"
        slips |= {a + c + b[skip:] for a, b in splits[1:] for c in letters for skip in (0, 1)}
    return slips - {*_REAL.split()} - LEXICON.keys()


MENDED = {slip: word for word in reversed(_MENDABLE.split()) for slip in _slips(word)}


def sentences(text: str) -> list[str]:
    """Each with its own closing mark. An ellipsis only pauses."""
    text = UNITY_NAME.sub("agent ", unicodedata.normalize("NFKC", text))
    text = re.sub(r"(?<![\w-])(?<!\d )[-\u2212]\d+(?! ?[.)] )|\d+\.\d+", NOBODY, text)
    text = re.sub(r"\bno\.\s*(?=\d)", "number ", re.sub(r"\.{2,}", ", ", text), flags=re.IGNORECASE)
    return [found.strip() for found in re.findall(r"[^.;!?\n]+[.;!?\n]*", text) if found.strip()]


def read_words(sentence: str, learnt: Mapping[str, str]) -> tuple[str, list[str]]:
    """Its symbols, each with a space after it, and its unknown words."""
    text = re.sub(r"(?<=\d)['\u2019]s", "", sentence.lower())
    text = re.sub(r"(?<=\d) ?[-\u2013] ?(?=\d)", " through ", re.sub(r"['\u2019]", "", text))
    text = re.sub(r"[:\u2014]| - ", ",", re.sub(r"-+>|=>|\u2192", " to ", text))
    text = re.sub(r"[&+]|(?<=\d)/(?=\d)", " and ", text.replace("%", " percent "))
    text = re.sub(r"\b(every|evry)1", "everyone", text)
    words = [MENDED.get(word, word) for word in re.findall(r"[^\W\d_]+|[0-9]+|[,?]", text)]
    text = " ".join(words)
    for idiom, word in IDIOMS:
        text = " ".join(idiom.sub(word, text).split())
    read = [(word, learnt.get(word) or _symbol(word)) for word in text.split()]
    symbols = "".join(f"{symbol} " for _, symbol in read if symbol)
    return symbols, [word for word, symbol in read if symbol == UNKNOWN]


def _symbol(word: str) -> str:
    is_own = word.isascii() and (word.isdigit() or word in ",?")
    return word if is_own else LEXICON.get(word, UNKNOWN)
