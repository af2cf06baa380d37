"""What a report shows about a model, as numbers. Each part is worked out when first needed."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri

from lofty.arrays import Array, Indices
from lofty.data.points import named_columns, points_in
from lofty.data.runs import Runs
from lofty.errors import DataError, ExtrapolationWarning
from lofty.gp.validation import scaled_error
from lofty.names import locate, match
from lofty.rows.intake import checked_rows
from lofty.rows.sources import one_table, opened
from lofty.surrogate.fields import expected_errors, fit_fields
from lofty.surrogate.model import Surrogate, fit_dataset
from lofty.surrogate.sensitivity import Sobol, sobol_indices

if TYPE_CHECKING:
    from lofty.study.plan.summary import SearchSummary

MOST_OUTPUTS = 8
MOST_SLICES = 40
"""The page plots no more, to stay light."""
_POINTS_IN_A_SLICE = 61
_ON_THE_SLICE = 0.01
_COLOURS = 3
"""Of the dashed lines, which cheap levels and meshes share."""
_MATTERS = 0.1
"""A smaller miss than this share of the spread is not worth a look, however surprising."""


class Comparison(NamedTuple):
    """True values beside predictions and their 95 % intervals, for one output."""

    true: Array
    mean: Array
    lower: Array
    upper: Array

    @property
    def error(self) -> float:
        return scaled_error(self.true, self.mean)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean((self.true - self.mean) ** 2)))

    @property
    def covered(self) -> Any:
        return (self.lower <= self.true) & (self.true <= self.upper)


class Slice(NamedTuple):
    """One level along one input, with the runs that lie on that line. Values are (points, outputs)."""

    level: str
    x: Array
    mean: Array
    run_x: Array
    run_y: Array


class ShownLevel(NamedTuple):
    """A level or a mesh, as the charts show it."""

    name: str
    model: Surrogate
    outputs: list[int]
    """Those that it has."""
    runs: Runs


class Suspect(NamedTuple):
    surprise: float
    """The miss, in standard deviations."""
    row: int
    output: int


@dataclass(frozen=True)
class Findings:
    model: Surrogate
    test: Any = None
    """Expensive runs that the model has not seen: a path, a DataFrame or an (X, Y) pair."""
    history: pd.DataFrame | None = None
    """A column `runs`, and for each output its error (RMSE over standard deviation) after so many."""
    at: Any = None
    """The point through which slices pass: by default, the most central expensive run."""
    standing: "SearchSummary | None" = None
    """Of a study that has a goal."""

    def held_out(self, output: int) -> Comparison:
        return _known(np.array([self.model.data.levels[-1].y, *self.model.held_out()])[..., output])

    def tested(self, output: int) -> Comparison:
        return _known(self._tested[..., output])

    @cached_property
    def test_rows(self) -> tuple[Array, Array]:
        model = self.model
        space = self.model.data.space
        test = self.test
        if test is None:
            return np.empty((0, len(model.inputs))), np.empty((0, len(model.outputs)))
        table = one_table(opened(test, "The test"), space, model.outputs, "The test")
        table.locate([name for name in model.inputs if name not in space.constants])
        rows = checked_rows(table, space, model.outputs, expensive=False)
        if not (known := np.isfinite(rows.y).any(axis=1)).any():
            raise DataError(f"{table.source} has no test run with a result.")
        return np.where(space.lower == space.upper, space.lower, rows.x[known]), rows.y[known]

    @cached_property
    def test_rows_seen(self) -> int:
        """How many test points are also runs that the model was fitted to."""
        fitted = set(map(tuple, self.model.data.levels[-1].x.tolist()))
        return sum(tuple(point) in fitted for point in self.test_rows[0].tolist())

    @cached_property
    def learning(self) -> tuple[Indices, Array]:
        """Counts of expensive runs, and the errors with so many: (counts, outputs)."""
        if self.history is None:
            return self.model.learning_curve()
        runs, *errors = locate(["runs", *self.model.outputs], list(map(str, self.history)), "The history")
        return self.history.iloc[:, runs].to_numpy(int), self.history.iloc[:, errors].to_numpy(float)

    def field_learning(self, field: int) -> tuple[Indices, Array]:
        """Half and all of a field's expensive runs, and the errors to expect with so many."""
        model = self.model
        data = model.data.fields[field]
        *cheap, top = data.levels
        runs = np.random.default_rng(model.seed).permutation(np.unique(top.run))
        half = top[np.flatnonzero(np.isin(top.run, runs[: len(runs) // 2]))]
        fewer = replace(model.data, fields=(replace(data, levels=(*cheap, half)),))
        (fitted,) = fit_fields(fewer, model.method, model.seed)
        rmse = expected_errors(fewer, fewer.fields[0], fitted)[1]
        found = model.assess()[data.name]
        return np.array([len(runs) // 2, len(runs)]), found.error * np.array([rmse / found.rmse, 1])

    @cached_property
    def sobol(self) -> Sobol:
        space = self.model.data.space
        # A prediction's cost grows with the runs.
        count = min(
            10_240, 8_000_000 // sum(len(runs) for each in self.model.data.campaigns for runs in each)
        )
        with quietly():
            return sobol_indices(lambda unit: self.model.predict(space.from_unit(unit)), len(space), count)

    @cached_property
    def varying(self) -> list[int]:
        space = self.model.data.space
        return np.flatnonzero(space.upper > space.lower).tolist()

    @cached_property
    def anchor(self) -> Array:
        space = self.model.data.space
        x = self.model.data.direct.x
        if not len(self.model.data.levels[-1]):  # An earlier campaign's runs may lie beyond the bounds.
            x = space.from_unit(space.to_unit(x))
        unit = space.to_unit(x)
        central: Array = x[np.linalg.norm(unit - np.median(unit, axis=0), axis=1).argmin()]
        if self.at is None:
            return central
        at = self.at
        if (given := named_columns(at)) is not None:
            held = zip(space.columns(central[None]).items(), match(space.names, list(given)), strict=True)
            at = {name: column[0] for (name, column), found in held if found is None} | dict(given.items())
        return np.ravel(points_in(at, space, "at")[:1])

    def stops(self, at: int) -> Array:
        """All the values of an input that takes only a few, or none."""
        space = self.model.data.space
        stops = space.discrete.get(at, np.empty(0))
        return stops[:0] if space.steps[at] and len(stops) > _POINTS_IN_A_SLICE else stops

    def values(self, output: int) -> Array:
        """An output's expensive results or, while there are none, those of the earlier campaigns."""
        return self.model.data.only([output]).direct.y[:, 0]

    def spans_decades(self, output: int) -> bool:
        """Whether a linear axis would squeeze most runs into its foot, as a stall does to the drag."""
        least, median, most = np.quantile(self.values(output), [0, 0.5, 1])
        return bool(0 < 10 * least < most and median - least < (most - least) / 4)

    @cached_property
    def slices(self) -> list[tuple[list[Slice], Array, Array]]:
        """For each input: every level's curve, cheapest first, and the ends of the last one's interval."""
        return [self._slice(along) for along in range(len(self.model.inputs))]

    def _slice(self, along: int) -> tuple[list[Slice], Array, Array]:
        data = self.model.data
        space = self.model.data.space
        moving = np.arange(len(space)) == along
        line = space.from_unit(np.linspace(np.zeros(len(space)), 1, _POINTS_IN_A_SLICE))[:, along]
        x = np.where(moving, (stops if len(stops := self.stops(along)) else line)[:, None], self.anchor)
        curves = []
        with quietly():
            for name, model, outputs, runs in self.levels:
                mean = np.full((len(x), len(data.outputs)), np.nan)
                mean[:, outputs] = model.predict(x)
                off = abs(space.to_unit(runs.x) - space.to_unit(self.anchor))[:, ~moving] > _ON_THE_SLICE
                near = runs[np.flatnonzero(~off.any(axis=1))]
                curves.append(Slice(name, x[:, along], mean, near.x[:, along], near.y))
            return curves, *self.model.interval(x)

    @cached_property
    def suspects(self) -> list[Suspect]:
        """Expensive values that the other runs do not explain, worst first."""
        y = self.model.data.levels[-1].y
        mean, lower, upper = self.model.held_out()
        with np.errstate(all="ignore"):
            surprise = 1.96 * abs(y - mean) / np.where(y > mean, upper - mean, mean - lower)
        found = []
        for output, column in enumerate(surprise.T):
            if len(known := column[np.isfinite(column)]):
                # One false alarm in a hundred tables, if errors were normal and as wide as is usual here.
                threshold = ndtri(1 - 0.005 / len(known)) * max(np.median(known) / 0.6745, 0.8)
                matters = abs(y - mean)[:, output] > _MATTERS * np.nanstd(y[:, output])
                rows = np.flatnonzero((column > threshold) & matters).tolist()
                found += [Suspect(column[row], row, output) for row in rows]
        return sorted(found, reverse=True)

    @cached_property
    def _tested(self) -> Array:
        x, y = self.test_rows
        with quietly():
            return np.array([y, self.model.predict(x), *self.model.interval(x)] if len(x) else [y] * 4)

    @cached_property
    def levels(self) -> list[ShownLevel]:
        """The cheap levels that have runs, the finest few meshes, and last the model itself."""
        model = self.model
        data = model.data
        every = list(range(len(data.outputs)))
        levels = []
        for index, (name, runs) in enumerate(zip(data.level_names[:-1], data.levels[:-1], strict=True)):
            outputs = np.flatnonzero(np.isfinite(runs.y).any(axis=0)).tolist()
            if runs.cell_size is None and outputs == every:
                levels.append(ShownLevel(name, _source(model, index) or model.level(index), outputs, runs))
            elif runs.cell_size is None and outputs:
                alone = replace(data, level_names=(name,), levels=(runs,), earlier=(), mesh=None)
                levels.append(ShownLevel(name, fit_dataset(alone.only(outputs)), outputs, runs))
        if not data.mesh:
            return [*levels, ShownLevel(data.level_names[-1], model, every, data.levels[-1])]
        family = Runs.joined([runs for runs in data.levels if runs.cell_size is not None])
        sizes = np.asarray(family.cell_size)
        for size in np.setdiff1d(sizes, data.mesh.predicted)[: max(_COLOURS - len(levels), 1)][::-1].tolist():
            meshed = replace(model, predictor=model.predictor.at_cell_size(size))
            levels.append(ShownLevel(data.mesh.label(size), meshed, every, family[sizes == size]))
        own = family[sizes == data.mesh.predicted]
        return [*levels, ShownLevel(data.mesh.label(data.mesh.predicted), model, every, own)]


def _source(model: Surrogate, index: int) -> Surrogate | None:
    """The model's own kriging of a cheap level, if it has one for every output. It needs no further fit."""
    predictor = model.predictor.level(index)
    if predictor is None:
        return None
    return replace(model, data=replace(model.data, limits=()), predictor=predictor)


def _known(rows: Array) -> Comparison:
    return Comparison(*rows[:, np.isfinite(rows).all(axis=0)])


@contextmanager
def quietly() -> Iterator[None]:
    """The plots cover the whole box, and their intervals show where data is lacking."""
    with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
        yield
