"""The keys that say how a mechanism works, and the names of those that come with guiderail."""

from typing import Annotated, Literal

from pydantic import Field

from guiderail.guidance.prior import Shaping
from guiderail.io.options import Options
from guiderail.io.settings import AnyCase, Settings

MECHANISMS = {
    name: f"guiderail.guidance.mechanisms.{name}:{name.capitalize()}"
    for name in ("prior", "takeover", "subgoals", "preferences", "formula")
}

When = Annotated[Literal["start", "stuck"], AnyCase]
QuestionForm = Annotated[Literal["auto", "simple", "open"], AnyCase]


class MechanismKeys(Settings):
    """A mechanism is given those that its `keys` name.

    Attributes:
        when: What makes a guide take over.
        bonus: Whether shaping is a direct bonus, and not a potential.
        form: Of the questions. `auto` is `simple` for an embedded model, and otherwise `open`.
        candidates: How many formulas are tried.
        plan: The scripted list of goals.
        formula: The scripted one.
        meanings: Of features, by name.
        mechanism_options: For a mechanism of the user's own.
        noise: The probability that a description's scores are permuted among the actions.
        calibration: Its strength.
        prior: How scores become a prior.
        lambda_decay: The last share of training, over which the prior's weight falls to zero.
    """

    when: When = "start"
    bonus: bool = False
    form: QuestionForm = "auto"
    candidates: int = 1
    plan: tuple[str, ...] = ()
    formula: str = ""
    meanings: dict[str, str] = Field(default_factory=dict)
    mechanism_options: Options = Field(default_factory=dict)
    noise: float = 0
    calibration: float = 0
    prior: Shaping = Shaping(temperature=1, floor=1)
    lambda_decay: float = 0
