"""From a user's text to expressions, conditions and constraints. It is parsed, and never run as Python."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from lofty import limits
from lofty.errors import DataError
from lofty.names import folded, listed, match, suggestion
from lofty.space.bounds import as_number
from lofty.space.expression import FUNCTIONS, STATISTICS, Constraint, Expression, Statistic, Step

_TOKEN = re.compile(
    r"(?P<number>([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?)|(?P<function>[^\W\d]\w*)(?=\s*\()"
    r"""|`(?P<quoted>[^`]+)`|(?P<choice>'[^']*'|"[^"]*"|[\u2018\u201c][^\u2019\u201d]*[\u2019\u201d])"""
    r"|(?P<name>[^\W\d][\w.]*)|(?P<sign>\*\*|[<>=!]=|\S)"
)
_SIGNS = {sign: sign for sign in ("**", "<=", ">=", "==", "!=", *"+-*/()[],<>")}
_SIGNS |= {"^": "**", "=": "==", "≤": "<=", "≥": ">=", "≠": "!=", "−": "-"}
_KEYWORDS = ("and", "or", "not", "in")
_DEEPEST = 250
_TINY = 1e-300
_LESS = (ast.Lt, ast.LtE)
_ORDERS = (*_LESS, ast.Gt, ast.GtE)

Discrete = Mapping[int, Sequence[str]]
"""By column, the inputs that take only some values, each with its named choices if it has any."""
Steps = list[Step]


def parse(
    text: str,
    names: Sequence[str],
    discrete: Discrete | None = None,
    statistics: list[Statistic] | None = None,
) -> Expression:
    """Arithmetic such as `CL**1.5 / CD`. A name that is not a plain word goes in `backticks`.

    A comparison within it, as in `mass + 2 * (tip == 'winglet')`, counts as 1 or 0.
    Each statistic in it, such as `mean(CD)`, joins `statistics`, whose columns follow those of `names`.
    """
    parser = _Parser(text, names, discrete or {}, statistics)
    if _is_logic(tree := parser.tree()):
        raise DataError(f"{text!r} is a comparison, but a value is needed here, such as 'CL / CD'.")
    return parser.expression(tree)


def parse_condition(text: str, names: Sequence[str], discrete: Discrete) -> Expression:
    """1 where a condition such as `tip == 'winglet'` holds, and 0 elsewhere."""
    parser = _Parser(text, names, discrete)
    if not _is_logic(tree := parser.tree()):
        raise DataError(f"The condition {text!r} needs a comparison, as in \"tip == 'winglet'\".")
    return parser.expression(tree)


def parse_constraints(
    text: str,
    names: Sequence[str],
    discrete: Discrete | None = None,
    statistics: list[Statistic] | None = None,
) -> list[Constraint]:
    """The constraint in `CL >= 0.6` or `tip == 'plain' or span <= 10`, or the two in `0.1 <= t <= 0.2`."""
    parser = _Parser(text, names, discrete or {}, statistics)
    if not _is_logic(tree := parser.tree()):
        raise DataError(f"The constraint {text!r} needs >=, <= or ==, as in 'CL >= 0.6'.")
    return parser.constraints(tree)


@dataclass(frozen=True)
class _Parser:
    text: str
    names: Sequence[str]
    discrete: Discrete
    statistics: list[Statistic] | None = None
    strict: bool = False
    """Whether the margin of `a > b` is below 0 at a tie. A probability needs that."""

    def tree(self) -> ast.expr:
        text = self.text
        if not isinstance(text, str):
            raise DataError(f"An expression must be text, such as 'CL >= 0.6', not {text!r}.")
        what = f"The expression {text[:30]!r}..."
        limits.check(len(text), limits.EXPRESSION_CHARACTERS, "characters", what)
        # Python's parser sees only our own tokens, so `lambda` can be a name and `^` a power.
        source = " ".join(map(self._translated, _TOKEN.finditer(text)))
        try:
            tree = ast.parse(source, mode="eval").body
        except (SyntaxError, RecursionError, MemoryError):
            raise self._unreadable() from None
        level: list[ast.AST] = [tree]
        for _ in range(_DEEPEST):
            level = [child for node in level for child in ast.iter_child_nodes(node)]
        if level:
            raise DataError(f"{what} has over {_DEEPEST} terms in a row, which is lofty's limit.")
        return tree

    def expression(self, node: ast.expr) -> Expression:
        return Expression(self.text, tuple(self._value(node)))

    def constraints(self, node: ast.expr) -> list[Constraint]:
        match node:
            case ast.BoolOp(op=ast.And(), values=parts):
                return [rule for part in parts for rule in self.constraints(part)]
            case ast.Compare(ops=[_, _, *_]):
                return [rule for part in _pairs(node) for rule in self.constraints(part)]
            case ast.Compare(
                left=ast.Call(func=ast.Name(id="probability")) as left,
                ops=[sign],
                comparators=[ast.Constant(value=float(share))],
            ) if isinstance(sign, _ORDERS):
                return [self._chance_constraint(left, share, at_most=isinstance(sign, _LESS))]
            case ast.Compare(
                left=ast.Constant(value=float(share)),
                ops=[sign],
                comparators=[ast.Call(func=ast.Name(id="probability")) as chance],
            ) if isinstance(sign, _ORDERS):
                return [self._chance_constraint(chance, share, at_most=not isinstance(sign, _LESS))]
            case ast.Compare(left=left, ops=[sign], comparators=[right]) if isinstance(sign, _ORDERS) or (
                isinstance(sign, ast.Eq) and not self._choices(left) and not self._choices(right)
            ):
                sides = (right, left) if isinstance(sign, _LESS) else (left, right)
                greater, lesser = map(self.expression, sides)
                return [Constraint(self.text, greater, lesser, equality=isinstance(sign, ast.Eq))]
        self.expression(node)  # This raises for what cannot be read.
        margin = Expression(self.text, tuple(self._margin(node, negated=False)))
        return [Constraint(self.text, margin, Expression(self.text, (0.0,)), equality=False)]

    def _chance_constraint(self, probability: ast.Call, share: float, at_most: bool) -> Constraint:
        """As a limit on a quantile, which is the same, but keeps a slope where the probability is 0 or 1."""
        if not 0 < share < 1:
            raise DataError(f"In {self.text!r}, give a probability between 0 and 1, such as 0.95.")
        margin = self._statistic("probability", probability.args).of
        quantile = Expression(self.text, (self._column_of(Statistic("quantile", margin, 1 - share)),))
        zero = Expression(self.text, (0.0,))
        return Constraint(self.text, *((zero, quantile) if at_most else (quantile, zero)), equality=False)

    def _value(self, node: ast.expr) -> Steps:
        match node:
            case ast.Constant(value=float(number)):
                return [number]
            case ast.Name(id=name) if name.startswith("_"):
                return [self._numeric(int(name[1:]))]
            case ast.UnaryOp(op=ast.Not(), operand=operand) if _is_logic(operand):
                return [*self._value(operand), "Not"]
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return [*self._value(operand), type(sign).__name__]
            case ast.BinOp(left=left, op=sign, right=right):
                return [*self._value(left), *self._value(right), type(sign).__name__]
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in FUNCTIONS:
                if len(arguments) != (count := FUNCTIONS[name]):
                    raise DataError(f"In {self.text!r}, {name} takes {count} argument{'s' * (count > 1)}.")
                return [*(step for argument in arguments for step in self._value(argument)), name]
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in STATISTICS:
                return [self._column_of(self._statistic(name, arguments))]
            case ast.BoolOp(op=sign, values=parts) if all(map(_is_logic, parts)):
                return _folded([*map(self._value, parts)], "max" if isinstance(sign, ast.Or) else "min")
            case ast.Compare(left=left, ops=[sign], comparators=[right]):
                return self._comparison(left, sign, right)
            case ast.Compare():
                return _folded([*map(self._value, _pairs(node))], "min")
        raise self._unreadable()

    def _column_of(self, statistic: Statistic) -> int:
        if self.statistics is None:
            raise DataError(
                f"{self.text!r} cannot use a statistic there. One belongs in an answer or a goal, and not "
                "within another."
            )
        if statistic not in self.statistics:
            self.statistics.append(statistic)
        return len(self.names) + self.statistics.index(statistic)

    def _statistic(self, kind: str, arguments: list[ast.expr]) -> Statistic:
        inner = replace(self, statistics=None, strict=True)
        match kind, arguments:
            case "mean" | "std", [value]:
                return Statistic(kind, inner.expression(value))
            case "quantile", [value, ast.Constant(value=float(share))] if 0 < share < 1:
                return Statistic(kind, inner.expression(value), share)
            case "probability", [condition] if _is_logic(condition):
                inner.expression(condition)  # This raises for what cannot be read.
                return Statistic(kind, Expression(self.text, tuple(inner._margin(condition, negated=False))))
        raise DataError(
            f"Cannot read the {kind} in {self.text!r}. Write it as in mean(CD), std(CL / CD), "
            "quantile(CL, 0.05) or probability(CL >= 0.6)."
        )

    def _comparison(self, left: ast.expr, sign: ast.cmpop, right: ast.expr) -> Steps:
        match sign, right:
            case ast.NotEq() | ast.NotIn(), _:
                opposite = ast.Eq() if isinstance(sign, ast.NotEq) else ast.In()
                return [*self._comparison(left, opposite, right), "Not"]
            case ast.In(), ast.List(elts=[_, *_] as items) | ast.Tuple(elts=[_, *_] as items):
                return _folded([self._comparison(left, ast.Eq(), item) for item in items], "max")
            case ast.In(), ast.Constant():
                return self._comparison(left, ast.Eq(), right)
            case ast.Eq(), ast.Constant(value=str(value) | float(value)) if self._choices(left):
                column = _column(left)
                return [column, self._position(column, value), "Is"]
            case ast.Eq(), _ if self._choices(right) and not self._choices(left):
                return self._comparison(right, sign, left)
            case ast.Eq() | ast.Lt() | ast.LtE(), _:
                return [*self._value(left), *self._value(right), type(sign).__name__]
            case ast.Gt() | ast.GtE(), _:
                return self._comparison(right, ast.Lt() if isinstance(sign, ast.Gt) else ast.LtE(), left)
        raise self._unreadable()

    def _margin(self, node: ast.expr, negated: bool) -> Steps:
        """A value that is 0 or more where a condition holds. It keeps the slopes that an optimiser needs."""
        if not self._has_slope(node):
            return [*self._truth(node, negated), 0.5, "Sub"]
        match node:
            case ast.UnaryOp(operand=operand):
                return self._margin(operand, not negated)
            case ast.Compare(left=left, ops=[sign], comparators=[right]):
                sides = (right, left) if isinstance(sign, _LESS) != negated else (left, right)
                fails_a_tie = self.strict and isinstance(sign, ast.Lt | ast.Gt) != negated
                tie: Steps = [_TINY, "Sub"] if fails_a_tie else []
                return [*self._value(sides[0]), *self._value(sides[1]), "Sub", *tie]
        parts = _parts(node)
        either = (isinstance(node, ast.BoolOp) and isinstance(node.op, ast.Or)) != negated
        join = "max" if either else "min"
        margin = _folded([self._margin(part, negated) for part in parts if self._has_slope(part)], join)
        if not (switches := [self._truth(part, negated) for part in parts if not self._has_slope(part)]):
            return margin
        return [*_folded(switches, join), *([1.0, *margin] if either else [*margin, -1.0]), "Where"]

    def _truth(self, node: ast.expr, negated: bool) -> Steps:
        return [*self._value(node), *["Not"] * negated]

    def _has_slope(self, node: ast.expr) -> bool:
        """Whether a condition sets a limit on anything continuous."""
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            columns = {step for step in self._value(node) if isinstance(step, int)}
            return isinstance(node.ops[0], _ORDERS) and not columns <= self.discrete.keys()
        return any(map(self._has_slope, _parts(node)))

    def _choices(self, node: ast.expr) -> Sequence[str]:
        return self.discrete.get(_column(node), ())

    def _position(self, column: int, value: str | float) -> float:
        choices = self.discrete[column]
        for position, choice in enumerate(choices):
            if folded(choice) == folded(str(value)) or as_number(choice) == value:
                return float(position)
        raise DataError(
            f"In {self.text!r}, {self.names[column]} has no choice {value!r}."
            f"{suggestion(str(value), choices)} The choices are {listed(choices)}."
        )

    def _numeric(self, column: int) -> int:
        if choices := self.discrete.get(column):
            name = self.names[column]
            raise DataError(
                f"{self.text!r} does arithmetic on {name}, which is a choice. Compare it with a name, as in "
                f"{name} == {choices[0]!r}."
            )
        return column

    def _translated(self, token: re.Match[str]) -> str:
        text = self.text
        names = self.names
        if token["number"]:
            if not np.isfinite(number := float(token["number"])):
                raise DataError(f"{token['number']} in {text!r} is too large a number.")
            return repr(number)
        if token["choice"]:
            return f"({token['choice'][1:-1]!r})"  # In brackets, or Python would join two in a row.
        if token["sign"]:
            if token["sign"] not in _SIGNS:
                raise self._unreadable()
            return _SIGNS[token["sign"]]
        if token["function"]:
            if folded(token["function"]) not in (*FUNCTIONS, *STATISTICS, *_KEYWORDS):
                raise self._unreadable()
            return folded(token["function"])
        name = token["quoted"] or token["name"]
        if (column := match([name], names, repr(text))[0]) is not None:
            return f"_{column}"
        if folded(name) in _KEYWORDS:
            return folded(name)
        if name == "pi":
            return repr(np.pi)
        if any(folded(name) == folded(choice) for choices in self.discrete.values() for choice in choices):
            raise DataError(f"In {text!r}, put the choice {name} in quotes, as in {name!r}.")
        raise DataError(
            f"{text!r} uses the unknown name {name!r}.{suggestion(name, names)} Known: {listed(names)}."
        )

    def _unreadable(self) -> DataError:
        return DataError(
            f"Cannot read {self.text!r}. Use numbers with a decimal point, names, + - * / ** and brackets, "
            f"or {', '.join(FUNCTIONS)}. Put a name that is not a plain word in `backticks`. Only an input "
            "with choices is compared with text in quotes."
        )


def _is_logic(node: ast.expr) -> bool:
    negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
    return negation or isinstance(node, ast.Compare | ast.BoolOp)


def _column(node: ast.expr) -> int:
    """-1 for anything but the name of a column."""
    return int(node.id[1:]) if isinstance(node, ast.Name) and node.id.startswith("_") else -1


def _pairs(chain: ast.Compare) -> list[ast.expr]:
    sides = pairwise([chain.left, *chain.comparators])
    return [ast.Compare(left, [sign], [right]) for sign, (left, right) in zip(chain.ops, sides, strict=True)]


def _parts(node: ast.expr) -> list[ast.expr]:
    """The conditions of which a condition is made."""
    if isinstance(node, ast.Compare):
        return _pairs(node)
    return (
        node.values
        if isinstance(node, ast.BoolOp)
        else [node.operand]
        if isinstance(node, ast.UnaryOp)
        else []
    )


def _folded(operands: Sequence[Steps], operation: str) -> Steps:
    return [*operands[0], *(step for operand in operands[1:] for step in (*operand, operation))]
