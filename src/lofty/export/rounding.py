"""What each step of a form loses in single precision, by a first-order analysis of its rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.export.derivative import PARTIALS
from lofty.export.form import Form, Step, product

_EPSILON = np.finfo(np.float32).eps


def rounding_errors(form: Form, x: Array, allowed: list[Array]) -> tuple[Array, list[Array]]:
    """By step: the RMS by which its rounding moves the results, and the largest size of each of its entries.

    Both are over the points `x`. The first is a share of what is `allowed` for each result.
    """
    rng = np.random.default_rng(0)
    # Random signs let one pass serve all the results.
    weights = [
        rng.choice([-1, 1], (len(x), form.steps[at].size)) / room
        for at, room in zip(form.results, allowed, strict=True)
    ]
    squares = np.zeros(len(form.steps))
    largest: list[Array] = [np.zeros(step.size) for step in form.steps]
    whole = form.with_every_step()
    for rows in whole.blocks(len(x)):
        values = whole.at_once(x[rows])
        squares += _squared_moves(form, values, [each[rows] for each in weights])
        largest = [np.maximum(old, abs(new).max(axis=0)) for old, new in zip(largest, values, strict=True)]
    return np.sqrt(squares / len(x)), largest


def _squared_moves(form: Form, values: list[Array], weights: list[Array]) -> Array:
    """By step, summed over the points at which `values` holds every step."""
    # An adjoint is the slope of the weighted results by a step.
    adjoints: dict[int, Any] = {}
    for at, weight in zip(form.results, weights, strict=True):
        adjoints[at] = adjoints.get(at, 0) + weight
    squares = np.zeros(len(form.steps))
    with np.errstate(all="ignore"):
        for at, step in reversed(list(enumerate(form.steps))):
            if at not in adjoints or not step.arguments or step.operation == "less":
                continue
            adjoint = adjoints.pop(at)
            arguments = [values[each] for each in step.arguments]
            moves = np.nan_to_num(adjoint * _magnitude(step, values[at], arguments)) * _EPSILON
            squares[at] = (moves**2).sum()
            for each, part in zip(step.arguments, _pulled(step, adjoint, values[at], arguments), strict=True):
                part = part.sum(axis=1, keepdims=True) if form.steps[each].size == 1 else part
                adjoints[each] = adjoints.get(each, 0) + np.nan_to_num(part)
    return squares


def _magnitude(step: Step, y: Array, arguments: list[Array]) -> Any:
    """What the rounding of a step and of its arguments is in proportion to."""
    if step.operation == "product":
        return abs(y) + 2 * np.sqrt(product(arguments[0] ** 2, step.table**2))
    if step.operation not in PARTIALS:
        return abs(y)
    slopes = PARTIALS[step.operation](y, *arguments)
    return abs(y) + sum(abs(slope * each) for slope, each in zip(slopes, arguments, strict=True))


def _pulled(step: Step, adjoint: Array, y: Array, arguments: list[Array]) -> Iterator[Array]:
    """The step's part in the adjoint of each argument."""
    match step.operation:
        case "product":
            yield product(adjoint, step.table.mT)
        case "take":
            gathered = np.zeros(arguments[0].shape)
            np.add.at(gathered.T, step.table, adjoint.T)
            yield gathered
        case "join":
            yield from np.split(
                adjoint, np.cumsum([each.shape[1] for each in arguments[:-1]], dtype=int), axis=1
            )
        case "where":
            yield from (0 * adjoint, adjoint * arguments[0], adjoint * (1 - arguments[0]))
        case _:
            yield from (slope * adjoint for slope in PARTIALS[step.operation](y, *arguments))
