"""Fidelity in Hanabi and manipulation, on wordings that no prompt was tuned on.

Each study has so few cases that its prompts were written with all of them in view. These say the
same things in other words, which a language model wrote. Run it from a project's root.
"""

import argparse
import json
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np

import guiderail
from guiderail.envs.hanabi.variants import VARIANTS
from guiderail.llm.config import DEFAULT_MODEL
from guiderail.pipeline.runner import fix_arithmetic
from guiderail.studies.hanabi.guidance import questions
from guiderail.studies.hanabi.guidance.descriptions import describe
from guiderail.studies.hanabi.guidance.stage import balanced_accuracy
from guiderail.studies.manipulation.guidance import wording
from guiderail.studies.manipulation.guidance.asking import ask_for_plans
from guiderail.studies.manipulation.guidance.fidelity import agreement
from guiderail.studies.manipulation.settings import Asking
from guiderail.study import Model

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


def hanabi(model: Model) -> dict[str, float]:
    variant, prompt, shares = VARIANTS["full"], Path("prompts/hanabi/compact.txt"), {}
    words = describe(variant)
    for at, convention in enumerate(CONVENTIONS):
        for hint in questions.HINTS:
            asked = questions.questions("compact", prompt, convention.format(hint), words)
            prior = questions.table("compact", model.choose(asked), variant, words)
            shares[f"{hint} {at + 1}"] = balanced_accuracy(variant, np.array(prior, float), hint)
    return shares


def manipulation(model: Model) -> dict[str, float]:
    prompts = {path.stem: path for path in Path("prompts/manipulation").glob("choose_*.txt")}
    asking = Asking(form="choices", planner="model", prompts=prompts)
    with patch.dict(wording.INSTRUCTIONS, TASKS):
        plans = ask_for_plans(list(TASKS), model, asking, {})
    return {task: agreement(task, planned.plan) for task, planned in plans.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    name = parser.parse_args().model
    fix_arithmetic(threads=1)
    with TemporaryDirectory() as store:
        model = guiderail.get_model(name, store=store)
        for study in (hanabi, manipulation):
            shares = {case: round(share, 3) for case, share in study(model).items()}
            line = {"name": f"fidelity_{study.__name__}", "model": name, "cases": shares}
            print(json.dumps(line | {"fidelity": round(fmean(shares.values()), 3)}), flush=True)


if __name__ == "__main__":
    main()
