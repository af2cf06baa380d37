"""The named model that users hold."""

import html
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.points import points_in
from lofty.data.runs import Dataset, MeshMeasure, Runs
from lofty.errors import DataError, ExtrapolationWarning
from lofty.fields.model import FieldModel
from lofty.gp.belief import mapped_std
from lofty.gp.complex_step import complex_step
from lofty.gp.predictor import Predictor
from lofty.gp.threads import one_thread
from lofty.gp.validation import HeldOut
from lofty.names import as_names, locate
from lofty.surrogate.appraisal import Appraisal
from lofty.surrogate.chunks import CHUNK, in_chunks, labelled
from lofty.surrogate.draw import Draw, Draws
from lofty.surrogate.fields import (
    FieldPrediction,
    WithFields,
    field_reach,
    fit_fields,
)
from lofty.surrogate.file import Contents, Fitted, write_model
from lofty.surrogate.limits import Limits
from lofty.surrogate.methods import get_method
from lofty.surrogate.notes import find_notes
from lofty.surrogate.preparation import scattered_points
from lofty.surrogate.reach import Reach
from lofty.surrogate.summary import Assessments

if TYPE_CHECKING:
    from lofty.export.grid import Grid
    from lofty.export.writing import Export

MOST_JOINT_POINTS = 5000
"""A covariance grows as the square of the points, and a draw's cost as the cube."""


@dataclass(frozen=True, repr=False, eq=False)
class Surrogate:
    """A fitted model of the most expensive level, in the user's names and units.

    Points are an array with a column for each input, a dict, or a DataFrame. A DataFrame is matched
    by column name, and gives a DataFrame back. `fit`, `load` and `Study.model` make one.

    `data` holds its runs and bounds, and `method`, `seed` and `options` say how it was fitted.
    `predictor` and `fitted_fields` are the fit itself, and may change between versions.
    """

    data: Dataset
    method: str
    seed: int
    options: Any
    predictor: Predictor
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
        unit = self.data.space.to_unit(self.checked(X, field_reach(self.data, data)))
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

    @cached_property
    def limits(self) -> Limits:
        """The map that keeps each output within its declared limits."""
        return Limits.of(self.data)

    def predict(self, X: Any) -> Any:
        """The expected outputs, (points, outputs), at `X`, (points, inputs)."""
        return labelled(X, in_chunks(self.mean_at, self.checked(X)), self.outputs)

    def std(self, X: Any, *, noise: bool = True) -> Any:
        """The standard deviation of what a new expensive run would return at `X`: (points, outputs).

        Without `noise` it is that of the true value, which lacks a run's scatter.
        """
        return labelled(X, in_chunks(lambda x: self.std_at(x, noise), self.checked(X)), self.outputs)

    def interval(self, X: Any, level: float = 0.95, *, noise: bool = True) -> tuple[Any, Any]:
        """The lower and upper ends, each (points, outputs), for a new expensive run at `X`.

        The run falls between them with the probability `level`. Without `noise`, the true value does.
        """
        return self._estimate(X, self.checked(X), level, noise)[1:]

    def predict_with_interval(
        self, X: Any, level: float = 0.95, *, noise: bool = True
    ) -> tuple[Any, Any, Any]:
        """`predict(X)` and the two ends of `interval(X, level, noise=noise)`, in the time of the interval."""
        return self._estimate(X, self.checked(X), level, noise)

    def gradient(self, X: Any) -> Array:
        """The exact derivatives of `predict` at `X`, in the user's units: (points, outputs, inputs)."""
        return in_chunks(self._gradient_at, self.checked(X), CHUNK // 8)

    def sample(self, X: Any, count: int, seed: int = 0, *, noise: bool = True) -> Array:
        """`count` joint draws of what expensive runs at `X` would return: (count, points, outputs).

        Without `noise` they are of the true values. The same `seed` gives the same draws.
        """
        rng = np.random.default_rng(_whole(seed, "The seed"))
        unit = self.data.space.to_unit(_jointly(self.checked(X)))
        return self.limits(self.predictor.sample(unit, _whole(count, "The number of draws"), rng, noise))

    def covariance(self, X: Any, *, noise: bool = True) -> Array:
        """The covariance between expensive runs at `X`: (outputs, points, points). Its diagonal is `std`².

        Without `noise` it is that between the true values.
        """
        x = _jointly(self.checked(X))
        belief = self.predictor.belief(self.data.space.to_unit(x))
        covariance = belief.of_runs() if noise else belief.covariance
        # The belief is of first order in the transform, and knows nothing of the limits.
        own = np.sqrt(np.maximum(covariance.diagonal(0, 1, 2), 0))
        stretch = np.divide(self.std_at(x, noise).T, own, out=np.zeros_like(own), where=own > 0)
        return np.asarray(covariance * stretch[..., None] * stretch[:, None])

    def draw(self, seed: int = 0) -> Draw:
        """One possible truth, as a smooth function with `predict`, `gradient` and `export`."""
        return Draw(self.draws(1, seed))

    def draws(self, count: int, seed: int = 0) -> Draws:
        """`count` possible truths as one function, in about the time of one. The first is `draw(seed)`."""
        rng = np.random.default_rng(_whole(seed, "The seed"))
        if not _whole(count, "The number of draws"):
            raise DataError("The number of draws must be at least 1.")
        with one_thread():
            return Draws(self, self.predictor.draws(count, rng, scattered_points(self.data)))

    def answer(
        self,
        expression: str,
        at: Any = None,
        *,
        where: str | None = None,
        peak: str | None = None,
        uncertain: Mapping[str, Any] | None = None,
        tolerances: Mapping[str, float] | None = None,
        level: float = 0.95,
        seed: int = 0,
    ) -> Any:
        """The true value of an `expression`, such as `"CL / CD"` or `"dCm_dalpha"`, with its interval.

        at: the inputs, by name. A table of points, or lists of values, give a DataFrame of answers.
        where: an equation, such as `"Cm == 0"`. The one input that is not given is solved for.
        peak: an expression, such as `"CL"`. The answer is at its first peak along that input.
        uncertain: SciPy's distributions for some inputs. `mean`, `std`, `quantile` and `probability` run
            over these, and over normal errors whose standard deviations are in `tolerances`.

        The result has `value`, `lower`, `upper`, and the `chance` that the root or the peak exists.
        """
        from lofty.answers.answer import answer  # It needs scipy.stats, which is slow to load.

        _check_level(level)
        seed = _whole(seed, "The seed")
        return answer(self, expression, at, where, peak, uncertain, tolerances, level, seed)

    def export(
        self,
        path: str | os.PathLike[str],
        grid: "Grid | None" = None,
        *,
        intervals: bool = False,
        baseline: Mapping[str, Any] | None = None,
        draws: int = 0,
        seed: int = 0,
    ) -> "Export":
        """Write the model as a table or as code, for a program that has no lofty.

        path: its suffix names the target. Tables: .csv, .xlsx, .mat, or .xml for JSBSim. Code: .c or .onnx.
        grid: a table's breakpoints for some inputs, as {"alpha": "-4:20:1", "flap": [0, 10, 30]}. Those of
            the others are chosen so that linear interpolation adds under a tenth of the stated error.
        intervals: code also gives `std`.
        baseline: as {"flap": 0}. A table also holds its values there, and an increment that is 0 there.
        draws: a table comes with so many dispersed ones, which are those of `self.draws(draws, seed)`.

        The result holds the paths that were written, and each output's RMS deviation from `predict`.
        """
        from lofty.export.writing import export  # It needs pandas, which predicting does not.

        return export(self, path, grid, intervals=intervals, baseline=baseline, draws=draws, seed=seed)

    def mean_at(self, x: Array) -> Array:
        """`predict` for a plain array `x`, (points, inputs), without checks. Exports record what it does."""
        return self.limits(self.predictor.mean(self.data.space.to_unit(x)))

    def std_at(self, x: Array, noise: bool = True) -> Array:
        """`std` for a plain array `x`, (points, inputs), without checks."""
        unit = self.data.space.to_unit(x)
        std = self.predictor.std(unit, noise)
        return mapped_std(self.limits, self.predictor.mean(unit), std) if self.limits else std

    def interval_at(self, x: Array, level: float, noise: bool = True) -> tuple[Array, Array]:
        """`interval` at a `level` for a plain array `x`, (points, inputs), without checks."""
        _, lower, upper = self.predictor.estimate(self.data.space.to_unit(x), level, noise)
        return self.limits(lower), self.limits(upper)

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

    def rmse(self) -> Array:
        """Each scalar output's RMSE to expect, in its units: that of `assess()`, without its refits."""
        return np.array(self._appraisal.errors[1])

    def assess(self) -> Assessments:
        """For each output: the error to expect, cross-validated errors, and a verdict on the cheap data."""
        return self._appraisal.assessments

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What the model found in the runs: those that it discounted, and inputs that none has varied."""
        return tuple(find_notes(self.data, self.predictor, self.reach))

    @cached_property
    def reach(self) -> Reach:
        """Where in the unit box the runs can speak."""
        return Reach.of(self.data)

    def level(self, index: int) -> "Surrogate":
        """The model of the level `index`, where the cheapest is 0, fitted to it and those below it.

        If a study's levels are meshes, it is a model of that level's mesh.
        """
        total = len(self.data.levels)
        if not isinstance(index, Integral) or not -total <= int(index) < total:
            raise DataError(
                f"The model's levels are numbered 0 to {total - 1}, so it has no level {index!r}."
            )
        count = index % total + 1
        levels = self.data.levels[:count]
        sizes = levels[-1].cell_size
        mesh = None if sizes is None else self.data.mesh
        if mesh and sizes is not None and any(runs.cell_size is not None for runs in self.data.levels[:-1]):
            if not len(sizes):
                raise DataError(f"{self.data.level_names[index]} has no runs. For its mesh, use at_mesh.")
            mesh = replace(mesh, predicted=float(sizes.min()))
            if count == total:
                return self._at_cell_size(mesh)
        if count == total:
            return self
        data = replace(self.data, earlier=(), mesh=mesh)
        if not mesh:  # A biased solver may pass the limits.
            unlimited = tuple(replace(one, limits=(-np.inf, np.inf)) for one in data.fields)
            data = replace(data, limits=(), fields=unlimited)
        model = replace(self, data=data)._refitted(levels)
        fields = tuple(
            replace(one, levels=one.levels[:count]) for one in data.fields if len(one.levels[count - 1])
        )
        return replace(model, data=replace(model.data, fields=fields))

    def at_mesh(self, mesh: float) -> "Surrogate":
        """The same fit, as a model of one `mesh`: a cell size, or a number of cells if it was given those."""
        measure = self.data.mesh
        if measure is None:
            raise DataError(
                "This model knows no meshes. Name the column of their sizes, as in fit(..., mesh='h')."
            )
        if (
            not isinstance(mesh, Real)
            or not 0 <= (size := float(mesh)) < np.inf
            or (measure.dimensions and not size)
        ):
            raise DataError(f"{measure.name} must be a number above 0, not {mesh!r}.")
        return self._at_cell_size(replace(measure, predicted=float(measure.cell_size(np.array(size)))))

    def only(self, outputs: Sequence[str]) -> "Surrogate":
        """The same fit, for the named `outputs` alone. It predicts them sooner."""
        for name in set(self.fields).intersection(as_names(outputs, "outputs")):
            raise DataError(f"{name} is a field, and this needs outputs that are single numbers.")
        columns = locate(as_names(outputs, "outputs"), self.outputs, "The model", "output")
        return Surrogate(
            self.data.only(columns), self.method, self.seed, self.options, self.predictor.select(columns)
        )

    def learning_curve(self) -> tuple[Indices, Array]:
        """Counts of expensive runs, and the errors to expect with so many: (counts, outputs)."""
        return self._appraisal.learning_curve()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model and its data to the file `path`. An old one is replaced only by a whole one."""
        contents = Contents(self.data, self.method, self.seed, self.options)
        write_model(Path(path), contents, Fitted(self.predictor, self.field_models))

    def __repr__(self) -> str:
        levels = zip(self.data.level_names, self.data.levels, strict=True)
        rows = ", ".join(f"{len(runs)} {name}" for name, runs in levels)
        names = f"{', '.join(self.outputs + self.fields)} over {', '.join(self.inputs)}"
        return f"Surrogate of {names} ({self.method}; rows: {rows})"

    def _repr_html_(self) -> str:
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.data.notes)
        return f"<p><b>{html.escape(repr(self))}</b></p>{self.assess()._repr_html_()}{notes}"

    def _at_cell_size(self, mesh: MeshMeasure) -> "Surrogate":
        predictor = self.predictor.at_cell_size(mesh.predicted)
        return replace(self, data=replace(self.data, mesh=mesh), predictor=predictor)

    def _estimate(self, X: Any, x: Array, level: float, noise: bool) -> tuple[Any, Any, Any]:
        def estimate(chunk: Array) -> Array:
            return self.limits(
                np.stack(self.predictor.estimate(self.data.space.to_unit(chunk), level, noise), axis=1)
            )

        _check_level(level)
        mean, lower, upper = (labelled(X, y, self.outputs) for y in in_chunks(estimate, x).swapaxes(0, 1))
        return mean, lower, upper

    def _gradient_at(self, x: Array) -> Array:
        unit = self.data.space.to_unit(x)
        gradient: Array = self.predictor.gradient(unit) * self.data.space.unit_slope(x)[:, None]
        if self.limits:
            gradient *= complex_step(self.limits, self.predictor.mean(unit)).diagonal(0, 1, 2)[..., None]
        return gradient

    @cached_property
    def _appraisal(self) -> Appraisal:
        return Appraisal(self, lambda levels: self._refitted(levels)._appraisal)

    def _refitted(self, levels: Sequence[Runs]) -> "Surrogate":
        data = replace(
            self.data, levels=tuple(levels), level_names=self.data.level_names[: len(levels)], fields=()
        )
        return fit_dataset(data, self.method, self.seed, self.options, previous=self)

    def checked(self, X: Any, reach: Reach | None = None) -> Array:
        """Points in any form as a plain array, with a warning if they lie beyond the runs."""
        space, x = self.data.space, points_in(X, self.data.space)
        if space.log.any() and (impossible := space.log & (x <= 0).any(0)).any():
            raise DataError(f"{self.inputs[impossible.argmax()]} has a log scale, so it must be above 0.")
        if warning := (reach or self.reach).warning(space.to_unit(x)):
            warnings.warn(warning, ExtrapolationWarning, stacklevel=3)
        return x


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
    if method != "auto" and (data.earlier or data.mesh):
        raise DataError(f"Only the method auto takes earlier campaigns and meshes, and {method} does not.")
    modelled = data.modelled
    for name in data.outputs:
        if name not in modelled:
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
        return Surrogate(data, method, seed, options, predictor, fit_fields(data, method, seed))


def _check_level(level: object) -> None:
    if not isinstance(level, Real) or not 0 < float(level) < 1:
        raise DataError(f"The level of an interval lies between 0 and 1, as in 0.95, not {level!r}.")


def _whole(value: object, what: str) -> int:
    if not isinstance(value, Integral) or value < 0:
        raise DataError(f"{what} must be a whole number, 0 or more, not {value!r}.")
    return int(value)


def _jointly(x: Array) -> Array:
    if len(x) > MOST_JOINT_POINTS:
        raise DataError(
            f"Joint draws and covariances are for at most {MOST_JOINT_POINTS:,} points, not {len(x):,}. "
            "A draw from `draw` takes any number."
        )
    return x
