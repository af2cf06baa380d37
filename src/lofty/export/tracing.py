"""Recording the standard form, by running NumPy code on an array that stands for one point.

So the model's mathematics exists once, as the NumPy that `predict` runs. That code must not branch on a
value that depends on the point, index by one, or turn one into a plain array.
"""

from __future__ import annotations

import hashlib
import math
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, partialmethod, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.lib.mixins import NDArrayOperatorsMixin

from lofty.arrays import Indices
from lofty.export.form import ELEMENTWISE, Form, Step

_UNDER_A_ROOT = 1e-24
"""Added to the argument of a square root, or the distance to a run would have no slope at that run."""


class Untraceable(TypeError):
    """The code does something that the standard form cannot hold."""


def trace(function: Callable[[Any], Sequence[Any]], inputs: int) -> Form:
    """The form of a function from an array of shape (1, inputs) to several arrays, which are flattened."""
    recorder = Recorder()
    results = function(recorder.vector(Step("input", inputs)).reshape(1, inputs))
    return recorder.form(results)


class Recorder:
    """Collects steps, and keeps only one of any that are the same."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self._known: dict[tuple[Any, ...], int] = {}

    def vector(self, step: Step) -> Traced:
        digest = hashlib.blake2b(step.table.tobytes()).digest()
        key = (step.operation, step.arguments, step.table.shape, digest)
        if key not in self._known:
            self._known[key] = len(self.steps)
            self.steps.append(step)
        return Traced(self, self._known[key], np.arange(step.size))

    def flat(self, values: Any) -> int:
        """The position of a step that gives these values, in order."""
        if not isinstance(values, Traced):
            table = np.array(values, dtype=float).ravel()
            return self.vector(Step("constant", table.size, (), table)).step
        places = values.places.ravel()
        if np.array_equal(places, np.arange(self.steps[values.step].size)):
            return values.step
        return self.vector(Step("take", places.size, (values.step,), places)).step

    def repeated(self, step: Step, arguments: Sequence[Any]) -> Traced:
        """The step of another form, on these arguments."""
        return self.vector(replace(step, arguments=tuple(map(self.flat, arguments))))

    def form(self, results: Sequence[Any]) -> Form:
        return Form.pruned(self.steps, [self.flat(result) for result in results])


@dataclass(eq=False)
class Traced(NDArrayOperatorsMixin):
    """An array whose entries are those of one step, at `places`. NumPy rearranges it by rearranging those."""

    recorder: Recorder
    step: int
    places: Indices

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, out: Any = None, **more: Any) -> Any:
        if method != "__call__" or more or (out and not isinstance(out[0], Traced)):
            raise Untraceable(f"This use of numpy.{ufunc.__name__} cannot be recorded.")
        result = _rule(ufunc.__name__)(*operands)
        if out:
            out[0].step = result.step
            out[0].places = np.broadcast_to(result.places, out[0].shape)
        return out[0] if out else result

    def __array_function__(self, function: Any, types: Any, operands: Any, options: Any) -> Any:
        if function.__name__ in _JOINING:
            joined, places = _joined(operands[0])
            return joined[function(places, *operands[1:], **options)]
        if function.__name__ in _REARRANGING:
            return Traced(self.recorder, self.step, function(self.places, *operands[1:], **options))
        return _rule(function.__name__)(*operands, **options)

    def __array__(self, *_: Any, **__: Any) -> Any:
        raise Untraceable("A value that depends on the point cannot become a plain array, or an index.")

    def __bool__(self) -> bool:
        raise Untraceable("The code branches on a value that depends on the point. Use numpy.where.")

    def __len__(self) -> int:
        return len(self.places)

    def __getitem__(self, key: Any) -> Traced:
        return Traced(self.recorder, self.step, np.asarray(self.places[key]))

    def __setitem__(self, key: Any, values: Any) -> None:
        joined, (places, new) = _joined([self, values])
        places[key] = new
        self.step = joined.step
        self.places = places

    def _rearranged(self, method: str, *arguments: Any) -> Traced:
        return Traced(self.recorder, self.step, np.asarray(getattr(self.places, method)(*arguments)))

    def _reduced(self, name: str, *arguments: Any, **options: Any) -> Any:
        return _rule(name)(self, *arguments, **options)

    shape = property(lambda self: self.places.shape)
    ndim = property(lambda self: self.places.ndim)
    size = property(lambda self: self.places.size)
    T = property(np.transpose)
    mT = property(lambda self: self.swapaxes(-1, -2))
    copy = partialmethod(_rearranged, "copy")
    ravel = partialmethod(_rearranged, "ravel")
    reshape = partialmethod(_rearranged, "reshape")
    swapaxes = partialmethod(_rearranged, "swapaxes")
    take = partialmethod(_rearranged, "take")
    transpose = partialmethod(_rearranged, "transpose")
    mean = partialmethod(_reduced, "mean")
    sum = partialmethod(_reduced, "sum")


def _recorder(operands: Sequence[Any]) -> Recorder:
    return next(operand.recorder for operand in operands if isinstance(operand, Traced))


def _joined(arrays: Sequence[Any]) -> tuple[Traced, list[Indices]]:
    """One vector that holds all the arrays, and where each array's entries lie in it."""
    recorder = _recorder(arrays)
    starts = {}
    places = []
    size = 0
    for array in arrays:
        own = np.arange(math.prod(np.shape(array))).reshape(np.shape(array))
        if own.size and (step := recorder.flat(array)) not in starts:
            starts[step] = size
            size = size + own.size
        places.append(own + starts[step] if own.size else own)
    return recorder.vector(Step("join", size, tuple(starts))), places


def _elementwise(operation: str, *operands: Any) -> Traced:
    recorder = _recorder(operands)
    shape = np.broadcast_shapes(*map(np.shape, operands))
    if 0 in shape:
        return Traced(recorder, 0, np.zeros(shape, dtype=int))
    arguments = []
    for operand in operands:
        entries = operand.places if isinstance(operand, Traced) else np.asarray(operand)
        alike = (entries == entries.flat[0]).all()
        arguments.append(recorder.flat(np.ravel(operand)[:1] if alike else np.broadcast_to(operand, shape)))
    size = max(recorder.steps[at].size for at in arguments)
    result = recorder.vector(Step(operation, size, tuple(arguments)))
    return result.reshape(shape) if size > 1 else result[np.zeros(shape, dtype=int)]


def _matmul(a: Any, b: Any) -> Any:
    if a.ndim == 1:
        return _matmul(a[None], b)[(..., 0) if b.ndim == 1 else (..., 0, slice(None))]
    if b.ndim == 1:
        return _matmul(a, b[:, None])[..., 0]
    if not isinstance(a, Traced):
        return _matmul(b.mT, a.mT).mT
    if isinstance(b, Traced):
        return _sum(a[..., None, :] * b.mT[..., None, :, :], -1)
    if b.ndim > 2:
        batches = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        a, b = (np.broadcast_to(each, (*batches, *each.shape[-2:])) for each in (a, b))
    shape = (*a.shape[:-1], b.shape[-1])
    if not a.size * b.size:
        return np.zeros_like(Traced(a.recorder, 0, np.zeros(shape, dtype=int)))
    table = np.array(b, dtype=float, order="C").reshape(-1, *b.shape[-2:])
    return a.recorder.vector(Step("product", math.prod(shape), (a.recorder.flat(a),), table)).reshape(shape)


def _sum(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    axes = normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim)
    last = np.moveaxis(a, axes, range(-len(axes), 0))
    last = last.reshape(*last.shape[: -len(axes)], math.prod(last.shape[-len(axes) :]))
    total = last @ np.ones(last.shape[-1])
    return np.expand_dims(total, axes) if keepdims else total


def _mean(a: Any, axis: Any = None, keepdims: bool = False) -> Any:
    total = _sum(a, axis, keepdims)
    return total * (total.size / a.size)


def _einsum(subscripts: str, *operands: Any) -> Any:
    terms, _, kept = subscripts.replace(" ", "").partition("->")
    letters = list(dict.fromkeys(kept + terms.replace(",", "")))
    aligned = (
        np.moveaxis(operand[(..., *[None] * (len(letters) - len(term)))], range(len(term)), places)
        for term, operand in zip(terms.split(","), operands, strict=True)
        for places in [[letters.index(letter) for letter in term]]
    )
    products = reduce(operator.mul, aligned)
    return _sum(products, range(len(kept), len(letters))) if len(letters) > len(kept) else products


def _power(base: Any, exponent: Any) -> Any:
    if isinstance(exponent, int | float) and exponent in (1, 2, 3, 4):
        return reduce(operator.mul, [base] * int(exponent))
    return np.exp(exponent * np.log(base))


def _logaddexp(a: Any, b: Any) -> Any:
    larger = np.maximum(a, b)
    return larger + np.log1p(np.exp(np.minimum(a, b) - larger))


def _sort(a: Traced) -> Any:
    if a.size != a.shape[-1]:
        raise Untraceable("Only one row can be sorted.")
    return a.recorder.repeated(Step("sort", a.size), [a]).reshape(a.shape)


def _interp(*operands: Any) -> Any:
    shape = np.shape(operands[0])
    return _recorder(operands).repeated(Step("interp", math.prod(shape)), operands).reshape(shape)


def _rule(name: str) -> Callable[..., Any]:
    if name not in _RULES:
        raise Untraceable(f"numpy.{name} has no rule in lofty.export.tracing.")
    return _RULES[name]


_JOINING = {"column_stack", "concatenate", "hstack", "stack", "vstack"}
_REARRANGING = {
    *("broadcast_to", "expand_dims", "moveaxis", "ravel", "repeat", "reshape"),
    *("squeeze", "swapaxes", "take", "tile", "transpose"),
}
_RULES: dict[str, Callable[..., Any]] = {name: partial(_elementwise, name) for name in ELEMENTWISE} | {
    "sqrt": lambda a: _elementwise("sqrt", np.maximum(a, 0.0) + _UNDER_A_ROOT),
    "negative": lambda a: -1.0 * a,
    "square": lambda a: a * a,
    "power": _power,
    "absolute": lambda a: np.where(a < 0, -a, a),
    # In a tie the two take different sides, so that the slope of `_logaddexp` is right there too.
    "maximum": lambda a, b: np.where(a < b, b, a),
    "minimum": lambda a, b: np.where(a < b, a, b),
    "clip": lambda a, lower, upper: np.minimum(upper, np.maximum(a, lower)),
    "logaddexp": _logaddexp,
    "greater": lambda a, b: np.less(b, a),
    "less_equal": lambda a, b: ~np.less(b, a),
    "greater_equal": lambda a, b: ~np.less(a, b),
    "equal": lambda a, b: (a <= b) & (b <= a),
    "invert": lambda a: 1.0 - a,
    "bitwise_and": operator.mul,
    "bitwise_or": np.maximum,
    "matmul": _matmul,
    "vecdot": lambda a, b: _sum(a * b, -1),
    "einsum": _einsum,
    "sort": _sort,
    "interp": _interp,
    "sum": _sum,
    "mean": _mean,
    "prod": lambda a, axis: reduce(operator.mul, np.moveaxis(a, axis, 0)),
    "shape": lambda a: a.shape,
    "ones_like": lambda a: np.ones(a.shape),
    "zeros_like": lambda a: Traced(a.recorder, a.recorder.flat(0.0), np.zeros(a.shape, dtype=int)),
    "nan_to_num": lambda a, **_: a,  # A point has no gaps.
}
