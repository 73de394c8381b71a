"""Fidelity in Hanabi and manipulation, on wordings that no prompt was tuned on.

Each study has so few cases that its prompts were written with all of them in view. These say the
same things in other words, which a language model wrote. Run it from a project's root.
"""

from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from harness import TINY_MODEL, command_line, report

import guiderail
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.llm.config import DEFAULT_MODEL
from guiderail.pipeline.runner import fix_arithmetic
from guiderail.studies.hanabi.guidance import questions
from guiderail.studies.hanabi.guidance.descriptions import describe
from guiderail.studies.hanabi.guidance.stage import balanced_accuracy
from guiderail.studies.manipulation.guidance import wording
from guiderail.studies.manipulation.guidance.asking import plans_and_cases
from guiderail.studies.manipulation.guidance.fidelity import agreement
from guiderail.studies.manipulation.settings import Asking
from guiderail.study import Model, Question, Scores

CONVENTIONS = (
    "A {0} hint from my partner means that I play the cards it points to. In all other cases I "
    "give a {0} hint myself.",
    "I normally give a {0} hint. The one exception is when I have just been told the {0} of some "
    "cards: then I play them.",
)
TASKS = {
    "pick_cube": "Lift the cube to the goal, and keep it there.",
    "stack_cube": "Leave the red cube resting on top of the green cube.",
    "peg_insert": "Fit the peg into the hole, so that its head is inside.",
    "take_lid": "Uncover the saucepan by removing its lid.",
    "open_drawer": "Draw the handle back to the goal, so that the drawer is open.",
    "put_box": "Store the box in the cupboard, standing on the shelf.",
}
GUESSERS = 20


class Guesser:
    """The peer: a model that scores the choices at random."""

    def __init__(self, seed: int) -> None:
        self.random = np.random.default_rng(seed)

    def choose(self, asked: Sequence[Question]) -> list[Scores]:
        return [Scores(tuple(self.random.dirichlet(np.ones(len(q.choices))))) for q in asked]


def hanabi(model: Model, tiny: bool) -> dict[str, float]:
    variant, prompt, shares = (
        VARIANTS["small" if tiny else "full"],
        Path("prompts/hanabi/compact.txt"),
        {},
    )
    words = describe(variant)
    for at, convention in enumerate(CONVENTIONS[:1] if tiny else CONVENTIONS):
        for hint in list(questions.HINTS)[:1] if tiny else questions.HINTS:
            asked = questions.questions("compact", prompt, convention.format(hint), words)
            prior = questions.table("compact", model.choose(asked), variant, words)
            shares[f"{hint} {at + 1}"] = balanced_accuracy(variant, np.array(prior, float), hint)
    return shares


def manipulation(model: Model, tiny: bool) -> dict[str, float]:
    prompts = {path.stem: path for path in Path("prompts/manipulation").glob("choose_*.txt")}
    asking = Asking(form="choices", planner="model", prompts=prompts)
    with patch.dict(wording.INSTRUCTIONS, TASKS):
        plans, _ = plans_and_cases(["pick_cube"] if tiny else list(TASKS), model, asking, {})
    return {task: agreement(task, planned.plan) for task, planned in plans.items()}


def main() -> None:
    parser = command_line(__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    arguments = parser.parse_args()
    name, tiny = TINY_MODEL if arguments.tiny else arguments.model, arguments.tiny
    fix_arithmetic(threads=1)
    with TemporaryDirectory() as store:
        model = guiderail.get_model(name, store=store)
        for study in (hanabi, manipulation):
            shares = study(model, tiny)
            guesses = [fmean(study(Guesser(seed), tiny).values()) for seed in range(GUESSERS)]
            report(
                f"fidelity_{study.__name__}",
                "fidelity",
                fmean(shares.values()),
                fmean(guesses),
                f"answers at random, {GUESSERS} times over",
                model=name,
                cases={case: round(share, 3) for case, share in shares.items()},
            )


if __name__ == "__main__":
    main()
