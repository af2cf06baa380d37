"""The derivative of a standard form, which is another standard form."""

from collections.abc import Callable
from typing import Any

import numpy as np

from lofty.export.form import Form, Step
from lofty.export.tracing import Recorder, Traced

PARTIALS: dict[str, Callable[..., tuple[Any, ...]]] = {
    "add": lambda y, a, b: (1, 1),
    "subtract": lambda y, a, b: (1, -1),
    "multiply": lambda y, a, b: (b, a),
    "divide": lambda y, a, b: (1 / b, -y / b),
    "exp": lambda y, a: (y,),
    "expm1": lambda y, a: (y + 1,),
    "log": lambda y, a: (1 / a,),
    "log1p": lambda y, a: (1 / (1 + a),),
    "sqrt": lambda y, a: (0.5 / y,),
    "tanh": lambda y, a: (1 - y * y,),
}
"""Of each operation's value `y`, by each of its arguments."""


def with_slopes(form: Form) -> Form:
    """A form whose results are those of `form`, and then their slopes along one input.

    One more kind of step, `direction`, says which: it is 1 for that input and 0 for the others.
    """
    recorder = Recorder()

    def carry(step: Step, *pairs: tuple[Traced, Traced | None]) -> tuple[Traced, Traced | None]:
        """A step's value and slope, from those of its arguments. A slope of None is 0 everywhere."""
        values = [value for value, _ in pairs]
        y = recorder.repeated(step, values)
        if step.operation == "input":
            return y, recorder.vector(Step("direction", step.size))
        if step.operation == "less" or all(slope is None for _, slope in pairs):
            return y, None
        if step.operation in PARTIALS:
            partials = PARTIALS[step.operation](y, *values)
            first, *others = (
                slope if isinstance(partial, int) and partial == 1 else partial * slope
                for partial, (_, slope) in zip(partials, pairs, strict=True)
                if slope is not None
            )
            total = sum(others, first)
        elif step.operation == "where":
            total = np.where(values[0], *(0.0 if slope is None else slope for _, slope in pairs[1:]))
        else:
            total = recorder.repeated(
                step, [np.zeros(len(value)) if slope is None else slope for value, slope in pairs]
            )
        return y, np.broadcast_to(total, y.shape)  # type: ignore[return-value]

    results = form.spell(carry)
    slopes = [np.zeros(len(value)) if slope is None else slope for value, slope in results]
    return recorder.form([value for value, _ in results] + slopes)
