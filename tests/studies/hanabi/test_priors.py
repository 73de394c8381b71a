import json
import os
import pickle
import re

import numpy as np
import pandas as pd
import pytest

from guiderail.envs.hanabi.variants import KINDS, VARIANTS
from guiderail.errors import GuiderailError
from guiderail.io.pickles import read_pickle
from guiderail.llm.question import Scores
from guiderail.studies.hanabi.guidance import questions
from guiderail.studies.hanabi.guidance import stage as guides
from guiderail.studies.hanabi.guidance.descriptions import describe
from guiderail.studies.hanabi.guidance.prior_file import LABELS, read_prior, write_prior
from support.project import ROOT

FULL, SMALL = VARIANTS["full"], VARIANTS["small"]
COLOUR = guides.exact_rule(FULL, "colour")
WORDS = describe(FULL)


@pytest.mark.reference
def test_hanabi_reference_priors_import_and_match_the_exact_rule(reference, tmp_path):
    for path in reference("hanabi/prior_*.csv"):
        hint = "colour" if "color" in path.stem else "rank"
        prior = np.array(read_prior(path, FULL))
        accuracy = guides.balanced_accuracy(FULL, prior, hint)
        assert (
            (accuracy == 1)
            == ("variant" not in path.stem)
            == (prior == guides.exact_rule(FULL, hint)).all()
        )
        write_prior(tmp_path, FULL, prior.tolist())
        assert (tmp_path / "prior.csv").read_text() == path.read_text()


def test_there_are_the_papers_3852_questions():
    assert (len(set(WORDS.last_moves)), len(set(WORDS.actions))) == (321, 12)
    assert (
        "My partner told me that the rank of my cards at positions A, C and E is 2."
        in WORDS.last_moves
    )
    asked = questions.questions("yes_no", ROOT / "prompts/hanabi/yes_no.txt", "Be good.", WORDS)
    assert len(asked) == 3852

    def by_the_rule(text):
        told = re.search(r"the colour of my cards? at positions? (.*) is", text)
        play = re.search(r"now play my card at position (.)", text)
        return bool(play and play[1] in told[1]) if told else "a colour hint?" in text

    answers = [
        Scores((0.6, 0.4) if by_the_rule(question.text) else (0.4, 0.6)) for question in asked
    ]
    assert (questions.table("yes_no", answers, FULL, WORDS) == COLOUR).all()


def test_right_compact_answers_give_the_exact_rule_and_ties_give_nothing():
    right = [Scores(tuple(np.eye(5)[0 if kind == "colour" else 3])) for kind in KINDS]
    assert (questions.table("compact", right, FULL, WORDS) == COLOUR).all()
    assert not np.any(questions.table("compact", [Scores((0.2,) * 5)] * 5, FULL, WORDS))


def test_an_impossible_top_choice_stands_as_the_answer_and_advises_nothing():
    eager = [Scores((0.6, 0, 0, 0.4, 0))] * len(KINDS)
    chosen = [case.choice for case in questions.cases("compact", eager, FULL, WORDS, "colour")]
    assert chosen == ["play those cards"] * 5
    advised = np.any(questions.table("compact", eager, FULL, WORDS), axis=1)
    assert advised.tolist() == [bool(last.touched) for last in FULL.last_moves]


def test_right_yes_no_answers_differ_from_the_rule_in_no_case():
    asked = COLOUR[:, [*range(10), 10, 15]].ravel()
    answers = [Scores((yes, 1 - yes)) for yes in asked]
    assert not any(c.differs for c in questions.cases("yes_no", answers, FULL, WORDS, "colour"))
    assert any(c.differs for c in questions.cases("yes_no", answers, FULL, WORDS, "rank"))


def test_a_model_that_always_says_no_is_at_chance():
    assert guides.balanced_accuracy(FULL, 0 * COLOUR, "colour") == 0.5


def test_noise_flips_whole_questions_at_its_rate():
    flipped = guides.with_noise(FULL, COLOUR, 0.2, seed=0) != COLOUR
    assert flipped[:, [*range(10), 10, 15]].mean() == pytest.approx(0.2, abs=0.02)
    assert (flipped[:, 10:15] == flipped[:, [10]]).all()


def test_scrambling_permutes_the_kinds_of_move():
    kinds = np.array([KINDS.index(last.kind) for last in FULL.last_moves])
    drawn = set()
    for seed in range(10):
        pairs = set(zip(kinds, guides.scramble(FULL, kinds, seed), strict=True))
        assert len(pairs) == len({donor for _, donor in pairs}) == 5
        drawn.add(frozenset(pairs))
    assert len(drawn) > 5
    assert any(kind == donor for pairs in drawn for kind, donor in pairs)


def test_the_blind_prior_is_the_mean_row_of_random_play():
    (row,) = np.unique(guides.blind(FULL, COLOUR), axis=0)
    hints = [action.kind == "colour" for action in FULL.actions]
    # Most of the table's rows are hints, and far fewer of random play's moves are.
    assert COLOUR[:, hints].mean() < 0.55 < 0.65 < row[hints].mean() < 0.85


@pytest.mark.parametrize(
    ("cell", "protocol"),
    [
        (lambda logit: ("a question", logit), 4),
        (np.bool_, 4),
        (np.float32, 2),
        (np.int64, 5),
        (lambda logit: ("a question", np.float64(logit)), 0),
    ],
)
def test_the_authors_pickle_is_imported(tmp_path, cell, protocol):
    moves = [f"({kind} {slot})" for kind in ("Discard", "Play") for slot in (0, 1)]
    hints = [
        f"(Reveal player +1 {h})"
        for h in ("color R", "color Y", *(f"rank {n}" for n in range(1, 6)))
    ]
    keys = ["[null]", *(f"<{move} by player 1>" for move in moves)]
    keys += [
        f"<{hint} by player 1 reveal {slots}>" for hint in hints for slots in ("0", "1", "0,1")
    ]
    rule = guides.exact_rule(SMALL, "rank").tolist()
    answers = {
        key: {action: cell(logit) for action, logit in zip(moves + hints, row, strict=True)}
        for key, row in zip(keys, rule, strict=True)
    }
    (tmp_path / "prior.pkl").write_bytes(pickle.dumps(answers, protocol))
    assert read_prior(tmp_path / "prior.pkl", SMALL) == rule
    with pytest.raises(GuiderailError, match="has 26 rows, but a prior for the full game has 321"):
        read_prior(tmp_path / "prior.pkl", FULL)


def test_of_numpy_only_single_numbers_are_read(tmp_path):
    path, number = tmp_path / "a.pkl", pickle.dumps(np.int16(-300), 2)
    path.write_bytes(number.replace(b"numpy._core", b"numpy.core"))  # as NumPy 1 wrote it
    assert read_pickle(path) == -300
    for content, message in [
        (pickle.dumps(np.zeros(2)), "is not on the allow-list"),
        (pickle.dumps(np.str_("a")), "a NumPy scalar that is no number"),
        (number.replace(b"i2", b"O8"), "a NumPy scalar that is no number"),
        (number.replace(b"i2", b"i8"), "is no pickle that can be read"),
        (number.replace(b"latin1", b"rot_13"), "in an unknown encoding"),
    ]:
        path.write_bytes(content)
        with pytest.raises(GuiderailError, match=message):
            read_pickle(path)


def test_a_pickle_that_would_call_something_stays_shut(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "prior.pkl").write_bytes(pickle.dumps({"[null]": Maker()}))
    with pytest.raises(GuiderailError, match="holds more than plain data"):
        read_prior(tmp_path / "prior.pkl", FULL)
    assert not (tmp_path / "made").exists()
    (tmp_path / "prior.pkl").write_text(json.dumps({}))
    with pytest.raises(GuiderailError, match=r"prior\.pkl"):
        read_prior(tmp_path / "prior.pkl", FULL)


def test_a_sorted_sheet_is_put_back_in_order_and_a_large_logit_is_refused(tmp_path):
    write_prior(tmp_path, FULL, COLOUR.tolist())
    path = tmp_path / "prior.csv"
    header, *rows = path.read_text().splitlines()
    path.write_text("\r\n".join([header.upper(), *reversed(rows)]).replace(",", ";"))
    assert (np.array(read_prior(path, FULL)) == COLOUR).all()
    write_prior(tmp_path, FULL, (9 * COLOUR).tolist())
    with pytest.raises(GuiderailError, match="row 0 has a logit that is not from 0 to 1"):
        read_prior(path, FULL)


def test_a_sheet_is_ordered_by_its_last_moves_and_never_by_a_guess(tmp_path):
    rule, path = guides.exact_rule(SMALL, "rank").tolist(), tmp_path / "prior.csv"
    write_prior(tmp_path, SMALL, rule)
    backwards = pd.read_csv(path)[::-1]

    def read(sheet):
        sheet.to_csv(path, index=False)
        return list(map(list, read_prior(path, SMALL)))

    assert read(backwards.drop(columns="row")) == rule
    assert read(backwards[::-1].drop(columns=list(LABELS))) == rule
    for sheet, message in [
        (backwards.rename(columns={"row": "rows"}), "'rows' would be ignored; did you mean 'row'"),
        (backwards.assign(row=range(26)), "line 2: 'last_action' is 10, where row 0 has -1"),
        (backwards.drop(columns=["row", "last_action"]), "line 2: 'touched_mask' is 3, where"),
    ]:
        with pytest.raises(GuiderailError, match=message):
            read(sheet)
