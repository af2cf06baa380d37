"""A model as an OpenMDAO component."""

import re
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.errors import DataError, require
from lofty.surrogate.model import Surrogate

require("openmdao", "openmdao")

import openmdao.api as om  # noqa: E402


class SurrogateComponent(om.ExplicitComponent):  # type: ignore[misc]
    """`SurrogateComponent(model=model)`: the model's inputs and outputs, with exact partials.

    In names, whatever is not a letter or a digit becomes an underscore. A choice is given by its
    position among the choices, from 0. With `vec_size=n`, each input and output has the shape (n,).
    """

    def initialize(self) -> None:
        self.options.declare("model", types=Surrogate, recordable=False)
        self.options.declare("vec_size", types=int, default=1, lower=1, desc="Points evaluated at once.")

    def setup(self) -> None:
        model, size = self.options["model"], self.options["vec_size"]
        self._x, self._y = (
            [re.sub(r"\W", "_", name) for name in names] for names in (model.inputs, model.outputs)
        )
        if len({*self._x, *self._y}) < len(self._x + self._y):
            raise DataError(
                f"As OpenMDAO names, some of {', '.join(self._x + self._y)} are the same. Rename one."
            )
        centre = model.data.space.from_unit(np.full(len(self._x), 0.5))
        for name, value in zip(self._x, centre, strict=True):
            self.add_input(name, np.full(size, value))
        for name in self._y:
            self.add_output(name, np.zeros(size))
        self.declare_partials("*", "*", rows=np.arange(size), cols=np.arange(size))

    def compute(self, inputs: Any, outputs: Any) -> None:
        model, x = self.options["model"], self._points(inputs)
        y = model.predict(x.real)
        if self.under_complex_step:  # The step is so small that the first-order term is the whole of it.
            y = y + 1j * np.vecdot(model.gradient(x.real), x.imag[:, None])
        for name, values in zip(self._y, y.T, strict=True):
            outputs[name] = values

    def compute_partials(self, inputs: Any, partials: Any) -> None:
        gradient = self.options["model"].gradient(self._points(inputs).real)
        for row, column in np.ndindex(gradient.shape[1:]):
            partials[self._y[row], self._x[column]] = gradient[:, row, column]

    def _points(self, inputs: Any) -> Array:
        return np.column_stack([inputs[name] for name in self._x])
