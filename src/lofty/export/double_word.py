"""A form that keeps its accuracy when a runtime rounds every number to single precision.

The sums of kriging cancel to more digits than single precision has. So the steps that suffer are done on
pairs of numbers, the second of which holds what the first rounds off (Dekker, 1971). Products with a matrix
are split into parts that round off nothing (Ozaki, Ogita, Oishi and Rump, 2012). In double precision the
new form gives what the old one does.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any, Self

import numpy as np

from lofty.arrays import Array
from lofty.export.form import Form, Step
from lofty.export.rounding import rounding_errors
from lofty.export.tracing import Recorder, Traced

_HARMLESS = 0.02
"""The share of what is allowed that one step may use up. The errors of many add as a root sum of squares."""
_BITS = 24
"""Of a number in single precision."""
_EXP_STEP = 1 / 64
_EXP_REACH = 32
"""The exponential is tabulated in such steps, this far on each side of 0."""


def for_single_precision(form: Form, x: Array, allowed: list[Array]) -> Form:
    """`allowed` says how far each result may move at the points `x`, which should cover the box."""
    errors, largest = rounding_errors(form, x, allowed)
    excess = errors / _HARMLESS
    recorder = Recorder()
    made: list[Any] = []

    def plain(at: int) -> Any:
        return made[at].rounded() if isinstance(made[at], Pair) else made[at]

    def pair(at: int) -> Pair:
        if form.steps[at].operation == "constant":
            return Pair.of(form.steps[at].table)
        return made[at] if isinstance(made[at], Pair) else Pair(made[at])

    for at, step in enumerate(form.steps):
        pairs = [pair(each) for each in step.arguments if excess[at] > 1]
        if not pairs:
            made.append(recorder.repeated(step, list(map(plain, step.arguments))))
        elif step.operation == "product":
            made.append(_product(pairs[0], step.table, largest[step.arguments[0]], excess[at]))
        elif step.operation == "where":
            made.append(_where(plain(step.arguments[0]), *pairs[1:]))
        elif step.operation in ("take", "join"):
            lows = [np.zeros(len(each.high)) if each.low is None else each.low for each in pairs]
            highs = [each.high for each in pairs]
            made.append(Pair(recorder.repeated(step, highs), recorder.repeated(step, lows)))
        else:
            made.append(_OPERATIONS[step.operation](*pairs))
    return recorder.form([plain(at) for at in form.results])


@dataclass(frozen=True)
class Pair:
    """The number `high + low`. Each part is traced, or is a constant. A `low` of None is 0."""

    high: Any
    low: Any = None

    @classmethod
    def of(cls, constant: Any) -> Self:
        high = np.float32(constant).astype(float)
        low = np.subtract(constant, high, out=np.zeros(np.shape(high)), where=np.isfinite(high))
        return cls(high, low if low.any() else None)

    def rounded(self) -> Any:
        return _total(self.high, self.low)

    def __neg__(self) -> "Pair":
        return Pair(-self.high, None if self.low is None else -self.low)

    def __add__(self, other: "Pair") -> "Pair":
        total = self.high + other.high
        taken = total - self.high
        low = _total((self.high - (total - taken)) + (other.high - taken), self.low, other.low)
        # After a cancellation the low part may be the larger, so it is carried up.
        high = total + low
        return Pair(high, low - (high - total))

    def __sub__(self, other: "Pair") -> "Pair":
        return self + -other

    def __mul__(self, other: "Pair") -> "Pair":
        high = self.high * other.high
        a, a_rest = _halves(self.high)
        b, b_rest = _halves(other.high)
        lost = ((a * b - high) + a * b_rest + a_rest * b) + a_rest * b_rest
        if other.low is not None:
            lost = lost + self.high * other.low
        return Pair(high, lost if self.low is None else lost + self.low * other.rounded())

    def __truediv__(self, other: "Pair") -> "Pair":
        guess = self.high / other.high
        return Pair(guess, (self - Pair(guess) * other).high / other.high)


def _total(*terms: Any) -> Any:
    first, *others = (term for term in terms if term is not None)
    return sum(others, first)


def _halves(a: Any) -> tuple[Any, Any]:
    """Two numbers of half the bits, whose products are exact."""
    a = a if isinstance(a, Traced) else np.float32(a)
    scaled = a * (2 ** (_BITS // 2) + 1)
    high = scaled - (scaled - a)
    return high, a - high


def _where(condition: Any, a: Pair, b: Pair) -> Pair:
    lows = (0.0 if each.low is None else each.low for each in (a, b))
    return Pair(np.where(condition, a.high, b.high), np.where(condition, *lows))


def _step(operation: str, argument: Any, **table: Any) -> Any:
    return argument.recorder.repeated(Step(operation, argument.size, **table), [argument])


def _sqrt(a: Pair) -> Pair:
    guess = _step("sqrt", a.high)
    return Pair(guess, (a - Pair(guess) * Pair(guess)).high / (2 * guess))


def _exp(a: Pair, less: int = 0) -> Pair:
    """exp(a) - less, which is (exp(node) - less) + exp(node) expm1(a - node) at the table's nearest node."""
    count = int(_EXP_REACH / _EXP_STEP)
    within = abs(a.high) < _EXP_REACH
    place = np.where(within, _step("round", a.high / _EXP_STEP), 0.0)
    table = Pair.of(np.exp(_EXP_STEP * np.arange(-count, count + 1)))
    at_node = Pair(*(_step("lookup", place + count, table=part) for part in (table.high, table.low)))
    rest = a.high - _EXP_STEP * place
    r = _total(rest, a.low)
    series = r * r * (1 / 2 + r * (1 / 6 + r * (1 / 24 + r * (1 / 120 + r * (1 / 720)))))
    growth = at_node * Pair(rest, _total(series, a.low))
    near = (at_node - Pair.of(less) if less else at_node) + growth
    return _where(within, near, Pair(np.exp(a.high) - less))


def _log(a: Pair) -> Pair:
    guess = Pair(np.log(a.high))
    return guess + Pair((a * _exp(-guess) - Pair.of(1)).high)


def _log1p(a: Pair) -> Pair:
    guess = Pair(np.log1p(a.high))
    return guess + Pair((a - _exp(guess, less=1)).high / (1 + a.high))


def _tanh(a: Pair) -> Pair:
    sign = Pair(np.where(a.high < 0, 1.0, -1.0))
    fall = _exp(sign * (a + a), less=1)
    return sign * fall / (fall + Pair.of(2))


def _product(a: Pair, table: Array, largest: Array, excess: float) -> Pair:
    """Both are cut into slices of a few bits, until the rest rounds off `excess` times less than the whole.

    `largest` is the size that each entry of `a` reaches. Far beyond it, the slices' products are not exact.
    """
    batches, inner, columns = table.shape
    bits = (_BITS - math.ceil(math.log2(inner))) // 2
    # The slices are laid out for the largest entries, which costs the others some bits.
    count = math.ceil(min(math.log2(excess) + 5, _BITS) / bits)
    unit = _power_above(largest.reshape(batches, -1, inner).max(axis=1))
    scale = np.broadcast_to(1 / unit[:, None], (batches, len(a.high) // batches // inner, inner)).ravel()
    table = table * unit[..., None]
    table_unit = _power_above(abs(table).max(axis=1, keepdims=True))
    rests = [a.high * scale]
    slices = []
    table_slices: list[Array] = []
    for level in range(1, count + 1):
        grain = 2.0 ** (bits * level)
        slices.append(_step("round", rests[-1] * grain) / grain)
        rests.append(rests[-1] - slices[-1])
        table_slices.append(np.round(table / table_unit * grain) * table_unit / grain)
        table = table - table_slices[-1]

    def summed(vectors: list[Any], tables: list[Array]) -> Pair:
        size = len(scale) // inner * columns
        pairs = zip(vectors, reversed(tables), strict=True)
        return Pair(_total(*(v.recorder.repeated(Step("product", size, (), t), [v]) for v, t in pairs)))

    exact = (summed(slices[:level], table_slices[:level]) for level in range(1, count + 1))
    low = None if a.low is None else a.low * scale
    return reduce(operator.add, exact) + summed([_total(rest, low) for rest in rests], [*table_slices, table])


def _power_above(sizes: Array) -> Array:
    return np.asarray(2.0 ** np.frexp(np.maximum(sizes, 1e-20))[1])


_OPERATIONS: dict[str, Callable[..., Pair]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
    "sqrt": _sqrt,
    "exp": _exp,
    "expm1": lambda a: _exp(a, less=1),
    "log": _log,
    "log1p": _log1p,
    "tanh": _tanh,
}
