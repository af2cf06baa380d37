"""What an export needs of a model, and what every export says about it."""

from importlib import metadata
from typing import Any, Protocol

import numpy as np

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.export.form import Form
from lofty.export.tracing import trace
from lofty.names import listed
from lofty.space.space import Space

SIGNATURE = "Made by lofty"
SHARE_OF_ERROR = 0.1
SHARE_OF_SPREAD = 1e-4
"""An export may deviate from `predict` by the larger of these, as an RMS."""


class Exportable(Protocol):
    """A fitted model in the user's units, such as a Surrogate."""

    @property
    def data(self) -> Dataset: ...
    def predict(self, X: Any) -> Any: ...
    def predict_with_interval(self, X: Any, level: float) -> tuple[Any, Any, Any]: ...
    def gradient(self, X: Any) -> Array: ...
    def mean_at(self, x: Array) -> Array: ...
    def std_at(self, x: Array) -> Array: ...
    def rmse(self) -> Array: ...


class Ensemble(Protocol):
    def predict(self, X: Any) -> Array:
        """(draws, points, outputs)."""


class Uncertain(Protocol):
    """What dispersed tables and baselines need besides. A Surrogate has it, and a single draw has not."""

    def interval(self, X: Any, level: float, *, noise: bool) -> tuple[Any, Any]: ...
    def covariance(self, X: Any, *, noise: bool) -> Array: ...
    def draws(self, count: int, seed: int) -> Ensemble: ...


def standard_form(model: Exportable, intervals: bool = False) -> Form:
    """The form of `predict`, whose result is the outputs. With `intervals`, a second result is `std`."""
    functions = (model.mean_at, model.std_at) if intervals else (model.mean_at,)
    return trace(lambda x: [function(x) for function in functions], len(model.data.space))


def scattered(space: Space, count: int, seed: int = 0) -> Array:
    """Random points over the whole box, in the user's units: (count, inputs)."""
    return space.from_unit(np.random.default_rng(seed).random((count, len(space))))


def tolerances(model: Exportable) -> Array:
    """For each output, the RMS by which an export may deviate from `predict`."""
    predicted = model.predict(scattered(model.data.space, 512))
    allowed = np.fmax(SHARE_OF_ERROR * model.rmse(), SHARE_OF_SPREAD * predicted.std(axis=0))
    # A constant output has neither an error nor a spread, but is still rounded.
    return np.asarray(np.maximum(allowed, 1e-12 * abs(predicted).max(axis=0) + 1e-300))


def rms(differences: Array) -> Array:
    return np.asarray(np.sqrt(np.mean(differences**2, axis=0)))


def describe(model: Exportable, deviations: Array, outside: str) -> list[str]:
    """Lines that let a reader of the export judge it: its bounds, its errors, and what it does outside."""
    space = model.data.space
    data = model.data
    runs = len(np.unique(data.levels[-1].run))
    lines = [f"{SIGNATURE} {metadata.version('lofty')} from a model of {runs} expensive runs."]
    lines += ["Inputs, in order, with their bounds:"]
    lines += [f"  {at}  {name}: {input_range(space, at)}" for at, name in enumerate(space.names)]
    lines += ["Outputs, in order, with the model's stated RMS error and this export's RMS deviation from it:"]
    for at, (name, error) in enumerate(zip(data.outputs, model.rmse(), strict=True)):
        stated = "not known" if np.isnan(error) else f"{error:.3g}"
        lines.append(f"  {at}  {name}: error {stated}, deviation {deviations[at]:.2g}")
    lines += [*declarations(data), f"Outside the bounds {outside}"]
    return ["".join(letter if letter.isprintable() else " " for letter in line) for line in lines]


def input_range(space: Space, at: int) -> str:
    """The values that an input can take, in words."""
    return _values(space, at) + f", with an effect only when {space.when[at]}" * bool(space.when[at])


def _values(space: Space, at: int) -> str:
    if space.choices[at]:
        return ", ".join(f"{choice} ({number})" for number, choice in enumerate(space.choices[at]))
    values = space.values[at] or dict.fromkeys([space.lower[at], space.upper[at]])
    text = (", " if space.values[at] else " to ").join(f"{value:.12g}" for value in values)
    step = f", in steps of {space.steps[at]:g}" * bool(space.steps[at])
    return f"{text} {space.units[at]}".rstrip() + step + ", on a log scale" * bool(space.log[at])


def declarations(data: Dataset) -> list[str]:
    """The constraints, mesh, earlier campaigns, symmetry and limits, in words."""
    lines = [f"The runs keep to {rule}." for rule in data.space.constraints]
    if data.mesh:
        lines.append(f"The outputs are those at {data.mesh.label(data.mesh.predicted)}.")
    if data.earlier:
        lines.append(f"It learns from the earlier campaigns {listed(one.name for one in data.earlier)}.")
    if data.symmetry:
        odd = f"changes the sign of {listed(data.symmetry.odd)}" if data.symmetry.odd else "changes no output"
        lines.append(f"Symmetry: a change in the sign of {listed(data.symmetry.inputs)} {odd}.")
    for name, lower, upper in data.limits:
        ends = {"at least": lower, "at most": upper}
        if stated := [f"{words} {end:g}" for words, end in ends.items() if np.isfinite(end)]:
            lines.append(f"{name} is {' and '.join(stated)}.")
    return lines
