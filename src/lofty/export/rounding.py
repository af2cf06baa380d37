"""What each step of a form loses in single precision, by a first-order analysis of its rounding."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.export.derivative import PARTIALS
from lofty.export.form import Form, Step, product


def rounding_errors(form: Form, values: list[Array], allowed: list[Array]) -> Array:
    """By step, the RMS by which its rounding moves the results, as a share of what is `allowed` for each.

    `values` holds every step at some points.
    """
    rng = np.random.default_rng(0)
    # An adjoint is the slope of the results by a step. Random signs let one pass serve all the results.
    adjoints: dict[int, Any] = {}
    for at, room in zip(form.results, allowed, strict=True):
        adjoints[at] = adjoints.get(at, 0) + rng.choice([-1, 1], values[at].shape) / room
    errors = np.zeros(len(form.steps))
    with np.errstate(all="ignore"):
        for at, step in reversed(list(enumerate(form.steps))):
            if at not in adjoints or not step.arguments or step.operation == "less":
                continue
            adjoint = adjoints.pop(at)
            arguments = [values[each] for each in step.arguments]
            moves = (
                np.nan_to_num(adjoint * _magnitude(step, values[at], arguments)) * np.finfo(np.float32).eps
            )
            errors[at] = np.sqrt((moves**2).sum(axis=1).mean())
            for each, part in zip(step.arguments, _pulled(step, adjoint, values[at], arguments), strict=True):
                part = part.sum(axis=1, keepdims=True) if form.steps[each].size == 1 else part
                adjoints[each] = adjoints.get(each, 0) + np.nan_to_num(part)
    return errors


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
