import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lofty import DataError
from lofty.space.parsing import parse, parse_constraints
from lofty.space.space import Space

NAMES = ["CL", "lambda", "L/D"]
TABLE = np.random.default_rng(0).uniform(0.5, 1.5, (5, 3))


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("CL**1.5 / lambda", lambda a, b, c: a**1.5 / b),
        ("-cl^2 + 2*`L/D` - 1e-1 - .5", lambda a, b, c: -(a**2) + 2 * c - 0.6),
        ("(CL - 2)**2 * pi + CL**lambda", lambda a, b, c: (a - 2) ** 2 * np.pi + a**b),
        ("sqrt(CL) * exp(lambda) / log(1 + `L/D`)", lambda a, b, c: a**0.5 * np.exp(b) / np.log1p(c)),
        (
            "max(CL, lambda) - min(CL, 1) + abs(CL - 1)",
            lambda a, b, c: np.fmax(a, b) - np.fmin(a, 1) + abs(a - 1),
        ),
        (
            "sin(CL) + cos(CL) * tan(radians(CL)) + log10(+CL)",
            lambda a, b, c: np.sin(a) + np.cos(a) * np.tan(a * np.pi / 180) + np.log10(a),
        ),
    ],
)
def test_values_and_slopes(text, function):
    values, slopes = parse(text, NAMES).with_slopes(TABLE)
    np.testing.assert_allclose(values, function(*TABLE.T))
    differences = [
        (function(*(TABLE + step).T) - function(*(TABLE - step).T)) / 2e-6 for step in 1e-6 * np.eye(3)
    ]
    np.testing.assert_allclose(slopes, np.transpose(differences), atol=1e-7)


@pytest.mark.parametrize(
    "text",
    ["", "CL +", "__import__('os')", "CL.real", "CL[0]", "0,5*CL", "CL CL", "1e999", "min(CL)",
     "abs(*CL)", "(CL)(1)",
     "2(CL)", "()", "CL >= 1", "(" * 900 + "CL" + ")" * 900, "CL+" * 900 + "1", "abs(**CL)", None],
)  # fmt: skip
def test_anything_else_is_refused(text):
    with pytest.raises(DataError):
        parse(text, NAMES)


def test_a_slip_in_a_name_gets_a_suggestion():
    with pytest.raises(DataError, match="Did you mean 'lambda'"):
        parse("lamda", NAMES)


def test_a_space_allows_what_meets_its_constraints():
    bounds = {"a": (0, 1), "b": (0, 1)}
    space = Space.from_bounds(bounds, ["0.2 <= a + b < 1", "sqrt(a - 0.1) >= 0"])
    assert space.allows(np.array([[0.1, 0], [0.5, 0.5], [0.6, 0.6], [0, 0.5]])).tolist() == [
        False,
        True,
        False,
        False,
    ]
    for text in ("a**2 == b", "a + b", "c <= 1"):
        with pytest.raises(DataError):
            Space.from_bounds(bounds, [text])


PIECES = [
    *"+-*/^(),<>=`. _",
    "**",
    "CL",
    "lambda",
    "1",
    "9e9",
    "0",
    "max(",
    "log(",
    "not",
    "٣",
    "²",
    "\n",
    "\0",
]


@settings(max_examples=500, deadline=None, derandomize=True, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=9))
def test_any_text_gives_numbers_or_a_message(pieces):
    with contextlib.suppress(DataError):
        for rule in parse_constraints("CL >= " + "".join(pieces), NAMES):
            values, slopes = rule.margin.with_slopes(TABLE)
            assert (values.shape, slopes.shape) == ((5,), (5, 3))
