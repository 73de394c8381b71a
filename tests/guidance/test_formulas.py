"""The language of formulas: what it computes, and what it refuses."""

import random
import re

import numpy as np
import pytest

from guiderail.errors import GuiderailError
from guiderail.guidance.expressions import Expression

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
        ("x.real", "an attribute"),
        ("np.abs(x)", "an attribute"),
        ("open(x)", "calls open"),
        ("__import__(x)", "calls __import__"),
        ("abs(x, y)", "should give abs 1"),
        ("x + 'a'", "a string"),
        ("x + 9**9**9**9", "a power"),
        ("x ^ 2", "a power"),
        ("x * 1e999", "not finite"),
        ("x + exp(exp(99))", "not finite"),
        ("(" * 100 + "x" + ")" * 100, "nested"),
        ("-" * 290 + "x", "nested"),
        ("x; y", "several statements"),
        ("x\ny", "several statements"),
        ("x = 1", "not an expression"),
        ("x / 0", "division by zero"),
        ("x / (1 - 1)", "division by zero"),
        ("0 < x < 1", "chain"),
        ("x if y else 0", "may have only"),
        ("x + z", "names no feature with 'z'"),
        ("1 + 2", "constant"),
        ("", "not an expression"),
        ("x" + " + x" * 1_000_000, "over 300 characters"),
        ("max(" + ",".join("x" * 70) + ")", "should give max"),
        ("max(" + ",".join(["-x"] * 40) + ")", "over 60"),
    ],
    ids=lambda value: value[:24],
)
def test_all_else_is_refused_with_its_reason(text, reason):
    with pytest.raises(GuiderailError, match=re.escape(reason)):
        Expression.parse(text, FEATURES)


PIECES = [*"xy12(),.+-*/<>= \n\t'\"[]{}:;@\\\0é_", "**", "//", "1e400", "0", "0x1f", "1j", "True"]
PIECES += ["abs(", "min(", "where(", "exp(", " if ", " else ", " not ", "lambda ", " for ", " in "]


def grown(draw, depth):
    if not depth or draw.random() < 0.2:
        return draw.choice(["x", "y", "2", "0.5"])
    forms = ["{} + {}", "{} - {}", "({}) * ({})", "-({})", "abs({})", "tanh({})", "({} - ({}))"]
    return draw.choice(forms).format(grown(draw, depth - 1), grown(draw, depth - 1))


def fuzz(seed, count):
    """Sound formulas with some pieces put in. Gives how many were taken."""
    draw, taken = random.Random(seed), 0
    for _ in range(count):
        text = grown(draw, draw.randrange(5))
        for _ in range(draw.randrange(4)):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(PIECES) + text[at + draw.randrange(2) :]
        try:
            expression = Expression.parse(text, FEATURES)
        except GuiderailError:
            continue
        assert np.shape(expression.values(FEATURES)) == (3,), text
        taken += 1
    return taken


def test_any_text_is_a_formula_or_gets_a_message():
    assert 500 < fuzz(seed=0, count=4000) < 3000
