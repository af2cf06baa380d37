"""A model as an OpenMDAO component."""

import re
import warnings
from typing import Any

import numpy as np

from lofty.arrays import Array
from lofty.errors import DataError, DataWarning, require
from lofty.names import locate, match, split_unit, unit_spelling
from lofty.surrogate.model import Surrogate

require("openmdao", "openmdao")

import openmdao.api as om  # noqa: E402
from openmdao.utils.units import valid_units  # noqa: E402

_SPELLINGS = {
    **{"%": "percent", "counts": "drag_count", "in": "inch", "kt": "knot", "nm": "", "Nm": "N*m"},
    **{"°C": "degC", "°F": "degF", "°": "deg", "RPM": "rpm", "sec": "s", "hr": "h"},
}
"""OpenMDAO's words for units. It would take `kt` for kilotonnes, and `nm` has three meanings."""


class SurrogateComponent(om.ExplicitComponent):  # type: ignore[misc]
    """`SurrogateComponent(model=model)`: the model's inputs and outputs, with exact partials.

    In names, whatever is not a letter or a digit becomes an underscore. A choice is given by its
    position among the choices, from 0. With `vec_size=n`, each input and output has the shape (n,).

    Inputs and outputs have the units that the model knows. `units={"V": "m/s"}` gives others, in OpenMDAO's
    spelling, or None for no unit.
    """

    def initialize(self) -> None:
        self.options.declare("model", types=Surrogate, recordable=False)
        self.options.declare("vec_size", types=int, default=1, lower=1, desc="Points evaluated at once.")
        self.options.declare("units", types=dict, default={}, desc="By name, the units of the model's data.")

    def setup(self) -> None:
        model = self.options["model"]
        size = self.options["vec_size"]
        self._x, self._y = (
            [re.sub(r"\W", "_", name) for name in names] for names in (model.inputs, model.outputs)
        )
        if len({*self._x, *self._y}) < len(self._x + self._y):
            raise DataError(
                f"As OpenMDAO names, some of {', '.join(self._x + self._y)} are the same. Rename one."
            )
        centre = model.data.space.from_unit(np.full(len(self._x), 0.5))
        units = _units(model, self.options["units"])
        for name, value, unit in zip(self._x, centre, units, strict=False):
            self.add_input(name, np.full(size, value), units=unit)
        for name, unit in zip(self._y, units[len(self._x) :], strict=True):
            self.add_output(name, np.zeros(size), units=unit)
        self.declare_partials("*", "*", rows=np.arange(size), cols=np.arange(size))

    def compute(self, inputs: Any, outputs: Any) -> None:
        model = self.options["model"]
        x = self._points(inputs)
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


def _units(model: Surrogate, given: dict[str, str | None]) -> list[str | None]:
    """Of the inputs, and then of the outputs."""
    space = model.data.space
    names = [*model.inputs, *model.outputs]
    known = [split_unit(name)[1] for name in names]
    for at, unit in enumerate(space.units):
        known[at] = unit_spelling(unit) or known[at]
    for angle in match(["alpha", "beta"], model.inputs):
        if angle is not None and _must_be_degrees(space.lower[angle], space.upper[angle]):
            known[angle] = known[angle] or "deg"
    stated = dict(zip(locate(list(given), names, "units: the model", "name"), given.values(), strict=True))
    return [stated[at] if at in stated else _spelled(known[at], name) for at, name in enumerate(names)]


def _must_be_degrees(lower: float, upper: float) -> bool:
    """More than a full turn is not in radians. The width is rounded, since ±3.2 may stand for ±π."""
    reach = max(-lower, upper)
    return reach <= 360 and max(reach, round(upper - lower)) > 2 * np.pi


def _spelled(unit: str, name: str) -> str | None:
    if unit in ("", "-"):
        return None
    spelled = re.sub(r"°?[A-Za-z]+|[%°]", lambda word: _SPELLINGS.get(word[0], word[0]), unit)
    spelled = re.sub(r"(?<=[A-Za-z])\^?(?=-?\d)", "**", re.sub("[·⋅.]", "*", spelled))
    # OpenMDAO runs a unit as Python, so it gets nothing from a file but products of powers.
    factor = r"[A-Za-z][A-Za-z_]*(\*\*-?\d)?"
    if re.fullmatch(rf"(1/)?{factor}([*/]{factor})*", spelled) and valid_units(spelled):
        return spelled
    message = f"OpenMDAO does not know the unit [{unit}] of {name}, so it will convert nothing. Give units=."
    warnings.warn(message, DataWarning, stacklevel=2)
    return None
