"""Arithmetic on named columns, with exact derivatives. It is parsed, and never run as Python."""

import ast
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from lofty import limits
from lofty.arrays import Array
from lofty.errors import DataError
from lofty.names import folded, listed, match, suggestion

# Each operation's value, then its derivative with respect to each argument.
_OPERATIONS: dict[str, tuple[Callable[..., Any], ...]] = {
    "Add": (np.add, lambda a, b: 1.0, lambda a, b: 1.0),
    "Sub": (np.subtract, lambda a, b: 1.0, lambda a, b: -1.0),
    "Mult": (np.multiply, lambda a, b: b, lambda a, b: a),
    "Div": (np.divide, lambda a, b: 1 / b, lambda a, b: -a / b**2),
    "Pow": (np.power, lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
    "USub": (np.negative, lambda a: -1.0),
    "UAdd": (np.positive, lambda a: 1.0),
    "abs": (np.abs, np.sign),
    "sqrt": (np.sqrt, lambda a: 0.5 / np.sqrt(a)),
    "exp": (np.exp, np.exp),
    "log": (np.log, lambda a: 1 / a),
    "log10": (np.log10, lambda a: 1 / (a * np.log(10))),
    "sin": (np.sin, np.cos),
    "cos": (np.cos, lambda a: -np.sin(a)),
    "tan": (np.tan, lambda a: 1 / np.cos(a) ** 2),
    "radians": (np.radians, lambda a: np.pi / 180),
    "min": (np.minimum, np.less_equal, np.greater),
    "max": (np.maximum, np.greater_equal, np.less),
}
_FUNCTIONS = [name for name in _OPERATIONS if name.islower()]
_TOKEN = re.compile(
    r"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)|(?P<function>[^\W\d]\w*)(?=\s*\()"
    r"|`(?P<quoted>[^`]+)`|(?P<name>[^\W\d][\w.]*)|(?P<sign>\*\*|[<>=]=|\S)"
)
_SIGNS = {sign: sign for sign in ("+", "-", "*", "/", "**", "(", ")", ",", "<=", ">=", "==")}
_SIGNS |= {"^": "**", "=": "==", "<": "<=", ">": ">=", "≤": "<=", "≥": ">=", "−": "-"}

Step = float | int | str
"""A number, the position of a column, or an operation on the results of the steps before it."""


@dataclass(frozen=True)
class Expression:
    text: str
    steps: tuple[Step, ...]

    @property
    def columns(self) -> set[int]:
        return {step for step in self.steps if isinstance(step, int)}

    def __call__(self, table: Array) -> Array:
        """The value in each row of (rows, names). NaN or inf where it is undefined."""
        return self._run(table, slopes=False)[0]

    def with_slopes(self, table: Array) -> tuple[Array, Array]:
        """The values, and their derivatives with respect to each column: (rows, names)."""
        return self._run(table, slopes=True)

    def _run(self, table: Array, slopes: bool) -> tuple[Array, Array]:
        flat = np.zeros(table.shape if slopes else 0)
        stack: list[tuple[Array, Array]] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, float):
                    stack.append((np.full(len(table), step), flat))
                elif isinstance(step, int):
                    own = flat + (np.arange(table.shape[1]) == step) if slopes else flat
                    stack.append((table[:, step].astype(float), own))
                else:
                    function, *partials = _OPERATIONS[step]
                    values, inner = zip(*reversed([stack.pop() for _ in partials]), strict=True)
                    total = flat
                    for partial, slope in zip(partials, inner, strict=True):
                        if slope.any():
                            outer = np.reshape(partial(*values), (-1, 1))
                            total = total + np.where(slope == 0, 0.0, outer * slope)
                    stack.append((function(*values), total))
        return stack[0]


@dataclass(frozen=True)
class Constraint:
    """`greater >= lesser` or, for an equality, `greater == lesser`."""

    text: str
    greater: Expression
    lesser: Expression
    equality: bool

    @property
    def margin(self) -> Expression:
        """By how much it holds."""
        return Expression(self.text, (*self.greater.steps, *self.lesser.steps, "Sub"))


def parse(text: str, names: Sequence[str]) -> Expression:
    """Arithmetic such as `CL**1.5 / CD`. A name that is not a plain word goes in `backticks`."""
    tree = _tree(text, names)
    if isinstance(tree, ast.Compare):
        raise DataError(f"{text!r} is a comparison, but a value is needed here, such as 'CL / CD'.")
    return _compiled(tree, text)


def parse_constraints(text: str, names: Sequence[str]) -> list[Constraint]:
    """The constraint in `CL >= 0.6`, or the two in `0.1 <= thickness <= 0.2`."""
    tree = _tree(text, names)
    if not isinstance(tree, ast.Compare):
        raise DataError(f"The constraint {text!r} needs >=, <= or ==, as in 'CL >= 0.6'.")
    sides = [_compiled(side, text) for side in (tree.left, *tree.comparators)]
    return [
        Constraint(
            text, *(pair[::-1] if isinstance(sign, ast.LtE) else pair), equality=isinstance(sign, ast.Eq)
        )
        for sign, pair in zip(tree.ops, pairwise(sides), strict=True)
    ]


def _tree(text: str, names: Sequence[str]) -> ast.expr:
    if not isinstance(text, str):
        raise DataError(f"An expression must be text, such as 'CL >= 0.6', not {text!r}.")
    limits.check(len(text), limits.EXPRESSION_CHARACTERS, "characters", f"The expression {text[:30]!r}...")
    # Python's parser sees only our own tokens, so `lambda` can be a name and `^` a power.
    source = " ".join(_translated(token, names) for token in _TOKEN.finditer(text))
    try:
        return ast.parse(source, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise _not_arithmetic(text) from None


def _translated(token: re.Match[str], names: Sequence[str]) -> str:
    text = token.string
    if token["number"]:
        if not np.isfinite(number := float(token["number"])):
            raise DataError(f"{token['number']} in {text!r} is too large a number.")
        return repr(number)
    if token["sign"]:
        if token["sign"] not in _SIGNS:
            raise _not_arithmetic(text)
        return _SIGNS[token["sign"]]
    if token["function"]:
        if folded(token["function"]) not in _FUNCTIONS:
            raise _not_arithmetic(text)
        return folded(token["function"])
    name = token["quoted"] or token["name"]
    if (column := match([name], names, repr(text))[0]) is not None:
        return f"_{column}"
    if name == "pi":
        return repr(np.pi)
    raise DataError(
        f"{text!r} uses the unknown name {name!r}.{suggestion(name, names)} Known: {listed(names)}."
    )


def _compiled(tree: ast.expr, text: str) -> Expression:
    steps: list[Step] = []
    waiting = [tree]
    while waiting:
        match waiting.pop():
            case ast.Constant(value=float(number)):
                steps.append(number)
            case ast.Name(id=name) if name.startswith("_"):
                steps.append(int(name[1:]))
            case ast.UnaryOp(op=sign, operand=operand):
                steps.append(type(sign).__name__)
                waiting.append(operand)
            case ast.BinOp(left=left, op=sign, right=right):
                steps.append(type(sign).__name__)
                waiting += [left, right]
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _FUNCTIONS:
                if len(arguments) != (count := len(_OPERATIONS[name]) - 1):
                    raise DataError(f"In {text!r}, {name} takes {count} argument{'s' * (count > 1)}.")
                steps.append(name)
                waiting += arguments
            case _:
                raise _not_arithmetic(text)
    return Expression(text, tuple(reversed(steps)))


def _not_arithmetic(text: str) -> DataError:
    return DataError(
        f"Cannot read {text!r}. Use numbers with a decimal point, names, + - * / ** and brackets, or "
        f"{', '.join(_FUNCTIONS)}. Put a name that is not a plain word in `backticks`."
    )
