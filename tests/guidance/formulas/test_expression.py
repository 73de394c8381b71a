"""The language of formulas: what it computes, and what it refuses."""

import random
import re

import numpy as np
import pytest

from guiderail.errors import GuiderailError
from guiderail.guidance.formulas.expression import Expression

FEATURES = {"x": np.array([-2.0, 0, 3]), "y": np.array([1.0, 4, 9])}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("2 * x - y / 2 + 1", [-3.5, -1, 2.5]),
        ("x - (y - x)", [-5, -4, -3]),
        (" -abs(x) + sqrt(y)\n", [-1, 2, 0]),
        ("where(x > 0, y, 1e1) + (y == 4)", [10, 11, 9]),
        ("min(x, y, 1) + max(x, 0) * clip(y, 2, 5)", [-2, 0, 16]),
        ("tanh(0 * x) + exp(x - x) - (x < 0)", [0, 1, 1]),
    ],
)
def test_a_formula_has_its_arithmetic_value(text, values):
    assert Expression.parse(text, FEATURES).values(FEATURES).tolist() == values


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("x.real", "names no feature with 'x.real'"),
        ("open(x)", "open is no function"),
        ("__import__(x)", "__import__ is no function"),
        ("np.load(x)", "load is no function"),
        ("(lambda: x)()", "cannot have"),
        ("[x for x in y]", "cannot have"),
        ("while x: x = y", "has `while x:`"),
        ("abs(x, y)", "arguments do not fit"),
        ("x + 'a'", "has `'a'`"),
        ("x ^ 2", "a power is written with **"),
        ("x[1]", "outside a vector of 1"),
        ("x[y]", "an index should be a whole number"),
        ("[x, y]", "should give one number"),
        ("sum([x, y] + [x, y, x])", "cannot work out"),
        ("x.mean(dim=0)", "mix the steps"),
        ("(" * 1000 + "x" + ")" * 1000, "cannot be read"),
        ("-" * 5000 + "x", "nested"),
        ("x + z", "names no feature with 'z'"),
        ("1 + 2", "constant"),
        ("", "gives no value"),
        ("x" + " + x" * 1_000_000, "over 8,000 characters"),
        ("max(" + ",".join(["-x"] * 600) + ")", "over 1,000"),
        ("for i in range(10_000_000_000): pass", "over 1,000"),
        ("v = [x, y]\n" + "v = [v, v]\n" * 60 + "sum(v)", "over 256 numbers"),
        ("if x: \n  if y: return x\n" * 40 + "return y", "over 64 ways"),
    ],
    ids=lambda value: value[:24],
)
def test_all_else_is_refused_with_its_reason(text, reason):
    with pytest.raises(GuiderailError, match=re.escape(reason)):
        Expression.parse(text, FEATURES).values(FEATURES)


def test_a_tower_of_powers_overflows_at_once():
    assert Expression.parse("x + 9**9**9**9").values(FEATURES).tolist() == [np.inf] * 3


def test_terms_keep_the_names_that_the_model_gave_them():
    text = "near = -x\ncalm = y * y\nreward = near\nreward -= 0.1 * calm"
    terms = Expression.parse(text).terms
    assert [(term.sign, term.text) for term in terms] == [(1, "near"), (-1, "0.1 * calm")]


PIECES = [*"xy12(),.+-*/<>= \n\t'\"[]{}:;@\\\0é_", "**", "//", "1e400", "0", "0x1f", "1j", "True"]
PIECES += ["abs(", "min(", "where(", "exp(", " if ", " else ", " not ", "lambda ", " for ", " in "]


PIECES += [
    "np.",
    "torch.",
    ".sum(",
    "dim=",
    "[0]",
    "[:, 1]",
    "\nreturn ",
    "\nif x:",
    "#",
    "None",
    "~",
]
FORMS = ["{} + {}", "{} - {}", "({}) * ({})", "-({})", "abs({})", "np.tanh({})", "({}) ** 2"]
FORMS += ["np.linalg.norm([{}, {}])", "({} if x > 0 else {})", "torch.clamp({}, max={})"]
FORMS += [
    "np.array([{}, {}])[1]",
    "np.dot([{}, 1], [2, {}])",
    "np.cross([{}, 1, x], [y, {}, 2])[0]",
]
WHOLES = ["{}", "a = {}\nreward = a + {}", "def f(x, y=1):\n  if {}:\n    return {}\n  return x"]
WHOLES += ["r = {}\nfor i in range(2):\n  r += [x, {}][i]", "r = {}\nr[x > 0] = {}"]


def grown(draw, depth, forms=FORMS):
    if not depth or (forms is FORMS and draw.random() < 0.2):
        return draw.choice(["x", "y", "2", "0.5"])
    return draw.choice(forms).format(grown(draw, depth - 1), grown(draw, depth - 1))


def fuzz(seed, count):
    """Sound formulas with some pieces put in. Gives how many were taken."""
    draw, taken = random.Random(seed), 0
    for _ in range(count):
        text = grown(draw, draw.randrange(1, 5), WHOLES)
        for _ in range(draw.randrange(4)):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(PIECES) + text[at + draw.randrange(2) :]
        try:
            values = Expression.parse(text, FEATURES).values(FEATURES)
        except GuiderailError:
            continue
        assert np.shape(values) == (3,), text
        taken += 1
    return taken


def test_any_text_is_a_formula_or_gets_a_message():
    assert 500 < fuzz(seed=0, count=4000) < 3000
