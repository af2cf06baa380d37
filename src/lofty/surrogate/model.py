"""The named model that users hold."""

import html
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.points import points_in
from lofty.data.runs import Dataset, Runs
from lofty.discrepancy.guards import Guards
from lofty.discrepancy.selection import select
from lofty.errors import DataError, ExtrapolationWarning
from lofty.fields.model import FieldModel
from lofty.gp.belief import Belief
from lofty.gp.predictor import Predictor
from lofty.gp.threads import one_thread
from lofty.gp.validation import HeldOut
from lofty.names import as_names, locate
from lofty.surrogate.appraisal import Appraisal
from lofty.surrogate.fields import (
    FieldPrediction,
    WithFields,
    field_reach,
    fit_fields,
)
from lofty.surrogate.file import Contents, Fitted, write_model
from lofty.surrogate.methods import get_method
from lofty.surrogate.notes import find_notes
from lofty.surrogate.preparation import guards_of
from lofty.surrogate.reach import Reach
from lofty.surrogate.summary import Assessments

if TYPE_CHECKING:
    from lofty.export.grid import Grid
    from lofty.export.writing import Export

CHUNK = 512
"""Points are predicted this many at a time: the work stays in cache, and memory does not grow."""
MOST_JOINT_POINTS = 5000
"""A covariance grows as the square of the points, and a draw's cost as the cube."""


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate:
    """A fitted model of the most expensive level, in the user's names and units.

    Points are an array with a column for each input, a dict, or a DataFrame. A DataFrame is matched
    by column name, and gives a DataFrame back. `fit`, `load` and `Study.model` make one.

    `data` holds its runs and bounds, and `method`, `seed` and `options` say how it was fitted.
    `predictor`, `guards` and `fitted_fields` are the fit itself, and may change between versions.
    """

    data: Dataset
    method: str
    seed: int
    options: Any
    predictor: Predictor
    guards: Guards
    fitted_fields: tuple[FieldModel, ...] = ()
    """If the data has fields and this is empty, they are fitted when they are first needed."""

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the inputs, in the order of an array's columns."""
        return self.data.space.names

    @property
    def outputs(self) -> tuple[str, ...]:
        """The names of the scalar outputs, in the order of `predict`'s columns."""
        return self.data.outputs

    @property
    def fields(self) -> tuple[str, ...]:
        """The names of the fields, which are not among `outputs`."""
        return tuple(field.name for field in self.data.fields)

    def field(self, name: str, X: Any, level: float = 0.95) -> FieldPrediction:
        """The field `name` at `X`, (designs, inputs), on the expensive level's coordinates.

        At any one point, a new expensive run falls between `lower` and `upper` with the probability `level`.
        """
        _check_level(level)
        if not self.fields:
            raise DataError(f"The model has no field {name!r}, nor any other. Give `fit` a lofty.Field.")
        at = locate([name], self.fields, "The model", "field")[0]
        data = self.data.fields[at]
        unit = self.data.space.to_unit(self._points(X, field_reach(self.data, data)))
        with one_thread():
            mean, half = self.field_models[at].predict(unit, level)
        values, lower, upper = (part.clip(*data.limits) for part in (mean, mean - half, mean + half))
        return FieldPrediction(values, lower, upper, data.levels[-1].coords.copy(), data.axes)

    @cached_property
    def field_models(self) -> tuple[FieldModel, ...]:
        """The fit of each of `fields`, on the unit box."""
        return self.fitted_fields or fit_fields(self.data, self.method, self.seed)

    @property
    def guide(self) -> Predictor:
        """What a sampler chooses runs by: the predictor, with the fields beside its outputs."""
        return (
            WithFields(self.predictor, self.field_models)
            if self.fields and self.method == "auto"
            else self.predictor
        )

    def predict(self, X: Any) -> Any:
        """The expected outputs, (points, outputs), at `X`, (points, inputs)."""
        return self._labelled(X, _in_chunks(self.mean_at, self._points(X)))

    def std(self, X: Any) -> Any:
        """The standard deviation of what a new expensive run would return at `X`: (points, outputs)."""
        return self._labelled(X, _in_chunks(self.std_at, self._points(X)))

    def interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any]:
        """The lower and upper ends, each (points, outputs), for a new expensive run at `X`.

        The run falls between them with the probability `level`.
        """
        _, lower, upper = self._estimate(X, self._points(X), level)
        return lower, upper

    def predict_with_interval(self, X: Any, level: float = 0.95) -> tuple[Any, Any, Any]:
        """`predict(X)` and the two ends of `interval(X, level)`, in the time of the interval alone."""
        return self._estimate(X, self._points(X), level)

    def gradient(self, X: Any) -> Array:
        """The exact derivatives of `predict` at `X`, in the user's units: (points, outputs, inputs)."""
        return _in_chunks(self._gradient_at, self._points(X), CHUNK // 16)

    def sample(self, X: Any, count: int, seed: int = 0) -> Array:
        """`count` joint draws of what expensive runs at `X` would return: (count, points, outputs).

        They include a run's noise, as `std` does. The same `seed` gives the same draws.
        """
        rng, count = np.random.default_rng(_whole(seed, "The seed")), _whole(count, "The number of draws")
        return self.guards.apply(self._belief(self._points(X)).draws(count, rng, noisy=True))

    def covariance(self, X: Any) -> Array:
        """The covariance between expensive runs at `X`: (outputs, points, points). Its diagonal is `std`²."""
        belief = self._belief(self._points(X))
        spreads = np.sqrt(np.maximum(belief.of_runs().diagonal(0, 1, 2), 0))
        shrinkage = self.guards.shrinkage(belief.mean.T, spreads.T).T
        return belief.of_runs() * shrinkage[..., None] * shrinkage[:, None]

    def export(
        self, path: str | os.PathLike[str], grid: "Grid | None" = None, *, intervals: bool = False
    ) -> "Export":
        """Write the model as a table or as code, for a program that has no lofty.

        path: its suffix names the target. Tables: .csv, .xlsx, .mat, or .xml for JSBSim. Code: .c or .onnx.
        grid: a table's breakpoints for some inputs, as {"alpha": "-4:20:1", "flap": [0, 10, 30]}. Those of
            the others are chosen so that linear interpolation adds under a tenth of the stated error.
        intervals: code also gives `std`.

        The result holds the paths that were written, and each output's RMS deviation from `predict`.
        """
        from lofty.export.writing import export  # It needs pandas, which predicting does not.

        return export(self, path, grid, intervals=intervals)

    def mean_at(self, x: Array) -> Array:
        """`predict` for a plain array `x`, (points, inputs), without checks. Exports record what it does."""
        return self.guards.apply(self.predictor.mean(self.data.space.to_unit(x)))

    def std_at(self, x: Array) -> Array:
        """`std` for a plain array `x`, (points, inputs), without checks."""
        unit = self.data.space.to_unit(x)
        spread = self.predictor.std(unit)
        return spread * self.guards.shrinkage(self.predictor.mean(unit), spread) if self.guards else spread

    def interval_at(self, x: Array, level: float) -> tuple[Array, Array]:
        """`interval` at a `level` for a plain array `x`, (points, inputs), without checks."""
        lower, upper = self.predictor.interval(self.data.space.to_unit(x), level)
        return self.guards.apply(lower), self.guards.apply(upper)

    def held_out(self, quick: bool = False) -> HeldOut:
        """Each expensive row's `mean`, `lower` and `upper`, (rows, outputs), as predicted without its run.

        They are NaN with fewer than three runs. A `quick` answer keeps the hyperparameters, which have seen
        every run, so it is a little optimistic.
        """
        return self._appraisal.hold_out(quick=True) if quick else self._appraisal.held_out

    def errors(self) -> dict[str, float]:
        """Each output's and field's RMSE to expect over the whole box, over the expensive runs' spread."""
        errors = [*self._appraisal.errors[0].tolist(), *(error for error, _ in self._appraisal.field_errors)]
        return dict(zip((*self.outputs, *self.fields), errors, strict=True))

    def assess(self) -> Assessments:
        """For each output: the error to expect, cross-validated errors, and a verdict on the cheap data."""
        return self._appraisal.assessments

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the model found in the runs: those that it discounted, and inputs that none has varied."""
        return tuple(find_notes(self.data, self.predictor, self._appraisal.wild, self.reach))

    @cached_property
    def reach(self) -> Reach:
        """Where in the unit box the runs can speak."""
        return Reach.of(self.data)

    def level(self, index: int) -> "Surrogate":
        """The model of the level `index`, where the cheapest is 0, fitted to it and those below it."""
        levels = self.data.levels[: index + 1 or None]
        if len(levels) == len(self.data.levels):
            return self
        model, count = self._refitted(levels), len(levels)
        fields = tuple(
            replace(one, levels=one.levels[:count]) for one in self.data.fields if len(one.levels[count - 1])
        )
        return replace(model, data=replace(model.data, fields=fields))

    def only(self, outputs: Sequence[str]) -> "Surrogate":
        """The same fit, for the named `outputs` alone. It predicts them sooner."""
        for name in set(self.fields).intersection(as_names(outputs, "outputs")):
            raise DataError(f"{name} is a field, and this needs outputs that are single numbers.")
        columns = locate(as_names(outputs, "outputs"), self.outputs, "The model", "output")
        data, guards = self.data.only(columns), self.guards.only(columns)
        return Surrogate(data, self.method, self.seed, self.options, select(self.predictor, columns), guards)

    def learning_curve(self) -> tuple[Indices, Array]:
        """Counts of expensive runs, and the errors to expect with so many: (counts, outputs)."""
        return self._appraisal.learning_curve()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its data to the file `path`. An old one is replaced only by a whole one."""
        contents = Contents(self.data, self.method, self.seed, self.options)
        write_model(Path(path), contents, Fitted(self.predictor, self.guards, self.field_models))

    def __repr__(self) -> str:
        levels = zip(self.data.level_names, self.data.levels, strict=True)
        rows = ", ".join(f"{len(runs)} {name}" for name, runs in levels)
        names = f"{', '.join(self.outputs + self.fields)} over {', '.join(self.inputs)}"
        return f"Surrogate of {names} ({self.method}; rows: {rows})"

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.data.notes)
        return f"<p><b>{html.escape(repr(self))}</b></p>{self.assess()._repr_html_()}{notes}"

    def _estimate(self, X: Any, x: Array, level: float) -> tuple[Any, Any, Any]:
        def estimate(chunk: Array) -> Array:
            lower, upper = self.predictor.interval(self.data.space.to_unit(chunk), level)
            return self.guards.apply(np.stack([(lower + upper) / 2, lower, upper], axis=1))

        _check_level(level)
        mean, lower, upper = (self._labelled(X, y) for y in _in_chunks(estimate, x).swapaxes(0, 1))
        return mean, lower, upper

    def _gradient_at(self, x: Array) -> Array:
        unit = self.data.space.to_unit(x)
        gradient = self.predictor.gradient(unit) * self.data.space.unit_slope(x)[:, None]
        return gradient * self.guards.slope(self.predictor.mean(unit))[..., None] if self.guards else gradient

    def _belief(self, x: Array) -> Belief:
        if len(x) > MOST_JOINT_POINTS:
            raise DataError(
                f"Draws and covariances are for at most {MOST_JOINT_POINTS:,} points, not {len(x):,}."
            )
        return self.predictor.belief(self.data.space.to_unit(x))

    @cached_property
    def _appraisal(self) -> Appraisal:
        return Appraisal(self, lambda levels: self._refitted(levels)._appraisal)

    def _refitted(self, levels: Sequence[Runs]) -> "Surrogate":
        data = replace(
            self.data, levels=tuple(levels), level_names=self.data.level_names[: len(levels)], fields=()
        )
        return fit_dataset(data, self.method, self.seed, self.options, previous=self)

    def _points(self, X: Any, reach: Reach | None = None) -> Array:
        space, x = self.data.space, points_in(X, self.data.space)
        if space.log.any() and (impossible := space.log & (x <= 0).any(0)).any():
            raise DataError(f"{self.inputs[impossible.argmax()]} has a log scale, so it must be above 0.")
        if warning := (reach or self.reach).warning(space.to_unit(x)):
            warnings.warn(warning, ExtrapolationWarning, stacklevel=3)
        return x

    def _labelled(self, X: Any, y: Array) -> Any:
        pandas = sys.modules.get("pandas")  # Whoever passes a DataFrame has imported it.
        if pandas and isinstance(X, pandas.DataFrame):
            return pandas.DataFrame(y, index=X.index, columns=list(self.outputs))
        return y


def fit_dataset(
    data: Dataset,
    method: str = "auto",
    seed: int = 0,
    options: object = None,
    previous: Surrogate | None = None,
) -> Surrogate:
    """Fit a model to checked data. `previous` only saves time: it never changes the result."""
    chosen = get_method(method)
    options = chosen.checked(options)
    seed = _whole(seed, "The seed")
    for name, y in zip(data.outputs, data.levels[-1].y.T, strict=True):
        if np.isnan(y).all():
            raise DataError(
                f"There is no expensive run with a value of {name}, and a model needs at least one."
            )
    settings = (method, seed, options, data.space.names, data.outputs)
    alike = (
        previous
        and (previous.method, previous.seed, previous.options, previous.inputs, previous.outputs) == settings
    )
    with one_thread():
        predictor = chosen.fit(data, options, seed, previous.predictor if previous and alike else None)
        return Surrogate(
            data, method, seed, options, predictor, guards_of(data), fit_fields(data, method, seed)
        )


def _check_level(level: float) -> None:
    if not 0 < level < 1:
        raise DataError(f"The level of an interval lies between 0 and 1, as in 0.95, not {level}.")


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or value < 0:
        raise DataError(f"{what} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def _in_chunks(function: Callable[[Array], Array], x: Array, size: int = CHUNK) -> Array:
    if len(x) <= size:
        return function(x)
    with one_thread():
        return np.concatenate([function(x[start : start + size]) for start in range(0, len(x), size)])
