"""A model's fields: the layer in `lofty.fields`, with the scalar model under it and names on top."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import NO_MIRROR, FieldData, FieldRuns
from lofty.data.runs import Dataset, Runs
from lofty.errors import DataError
from lofty.fields.interpolation import resample
from lofty.fields.model import FieldModel, fit_field
from lofty.fields.modes import WeightsFit
from lofty.fields.symmetry import fit_symmetric
from lofty.gp.belief import Belief, quantile
from lofty.gp.predictor import Predictor
from lofty.gp.threads import one_thread
from lofty.gp.validation import Assessment, judge_cheap
from lofty.rows.knowledge import mirror_signs
from lofty.surrogate.held_out import hold_out
from lofty.surrogate.methods import get_method
from lofty.surrogate.preparation import scattered_points
from lofty.surrogate.reach import Reach

BOX_POINTS = 100
MANY_RUNS = 50
RUNS_FOR_EACH_INPUT = 15
"""From so many expensive runs, kriging fits the weights as well as `auto` does, in a fraction of the time."""


@dataclass(frozen=True, eq=False)
class FieldPrediction:
    """A field at some points of the design space, on the expensive level's coordinates."""

    values: Array
    """(len(X), points), as are the two ends of the interval."""
    lower: Array
    upper: Array
    coords: Array
    """(points,) or (points, dimensions)."""
    axes: tuple[str, ...]
    """The name of each dimension."""


def fit_fields(data: Dataset, method: str, seed: int) -> tuple[FieldModel, ...]:
    for field in data.fields:
        if not len(field.levels[-1]):
            raise DataError(
                f"There is no expensive run with values of {field.name}, and a model needs at least one."
            )
    with one_thread():
        return tuple(_fit_levels(field, data, method, seed) for field in data.fields)


def _fit_levels(field: FieldData, data: Dataset, method: str, seed: int) -> FieldModel:
    fit = partial(_fit_weights, data=data, seed=seed)
    fit_levels = partial(
        fit_field,
        fit=partial(fit, method=_method_of_weights(method, field.levels[-1])),
        fit_cheap=partial(fit, method="hk"),
    )
    if data.symmetry and field.mirror != NO_MIRROR:
        return fit_symmetric(field, data.space, mirror_signs(data.symmetry, data.space), fit_levels)
    return fit_levels(field.levels)


def _method_of_weights(method: str, top: FieldRuns) -> str:
    """The paper's networks are too slow for a field's many weights, so `auto` stands in for them."""
    settled = len(np.unique(top.run)) >= max(MANY_RUNS, RUNS_FOR_EACH_INPUT * top.x.shape[1])
    return "hk" if method == "hk" or settled else "auto"


def _fit_weights(levels: Sequence[Runs], data: Dataset, method: str, seed: int) -> WeightsFit:
    """The weights of modes are outputs like any others, but that no declared symmetry or limit holds."""
    space = data.space
    chosen = get_method(method)
    top = levels[-1]
    # Where a cheap level is fitted alone, an input that it lacks is held in the middle.
    top = replace(top, x=np.where(np.isnan(top.x), space.from_unit(np.full((1, len(space)), 0.5)), top.x))
    names = tuple(map(str, range(top.y.shape[1])))
    weights = Dataset(space, names, data.level_names[: len(levels)], (*levels[:-1], top))

    def fit(weights: Dataset) -> Predictor:
        return chosen.fit(weights, chosen.checked(None), seed, None)

    model = fit(weights)
    mean, _, upper = hold_out(weights, model, fit, seed, quick=True)
    return WeightsFit(model, space.to_unit(top.x), mean, (upper - mean) / quantile(0.95))


def field_reach(data: Dataset, field: FieldData) -> Reach:
    """Only the runs that have the field speak for it, and their images only if it is mirrored."""
    levels = tuple(Runs.of(runs.x, runs.x[:, :0]) for runs in field.levels)
    symmetry = None if field.mirror == NO_MIRROR else data.symmetry
    return Reach.of(Dataset(data.space, (), data.level_names, levels, symmetry=symmetry))


def expected_errors(data: Dataset, field: FieldData, model: FieldModel) -> tuple[float, float]:
    """The RMS error over the box and all points: over the spread between runs, and in the field's units."""
    if np.isnan(model.held_out).all():
        return np.nan, np.nan
    rmse = model.expected_rmse(scattered_points(data)[:BOX_POINTS])
    return rmse / _spread(field.levels[-1]), rmse


def assess_field(
    data: Dataset, field: FieldData, model: FieldModel, errors: tuple[float, float], method: str, seed: int
) -> Assessment:
    """`errors` are the expected ones."""
    top = field.levels[-1]
    if np.isnan(errors[0]):
        return Assessment(*errors, np.nan, np.nan, np.nan, "unknown")
    held, misses = _held_out_errors(top, model)
    if not model.mapping:
        return Assessment(*errors, held, np.nan, np.nan, "unknown")
    without, misses_alone = _held_out_errors(
        top, _fit_levels(replace(field, levels=(top,)), data, method, seed)
    )
    correlation = _correlation(data, field, model)
    return Assessment(
        *errors, held, without, correlation, judge_cheap(held, without, misses, misses_alone, correlation)
    )


def _about_mean(values: Array) -> Array:
    """Each value less the mean of the runs at its point. Missing values are left out."""
    live = np.isfinite(values)
    return np.asarray((values - np.nansum(values, axis=0) / np.maximum(live.sum(axis=0), 1))[live])


def _spread(runs: FieldRuns) -> float:
    return float(_about_mean(runs.values).std()) or 1.0


def _held_out_errors(top: FieldRuns, model: FieldModel) -> tuple[float, Array]:
    """Over the spread: of all the runs, and of each."""
    squares = (model.held_out - top.values) ** 2 / _spread(top) ** 2
    each = np.bincount(top.run, np.sqrt(np.nanmean(squares, axis=1)))[np.unique(top.run)].astype(float)
    return float(np.sqrt(np.nanmean(squares))), each


def _correlation(data: Dataset, field: FieldData, model: FieldModel) -> float:
    """Of how the two levels vary between runs. Without common points, the mapping stands in."""
    assert model.mapping
    top = field.levels[-1]
    unit = data.space.to_unit(field.levels[-1].x)
    cheap = resample(model.mapping.cheap_field(unit), model.mapping.coords, top.coords)
    cheap = model.mapping.mean(unit) if cheap is None else cheap
    pair = [_about_mean(np.where(np.isnan(top.values), np.nan, each)) for each in (cheap, top.values)]
    return float(np.corrcoef(pair[0], pair[1])[0, 1]) if np.ptp(pair, axis=1).all() else 0.0


@dataclass(frozen=True)
class WithFields:
    """What a sampler sees. Each field is one more output, whose covariance is the sum of its modes'."""

    scalars: Predictor
    fields: tuple[FieldModel, ...]

    def __getattr__(self, name: str) -> Any:
        return getattr(self.scalars, name)

    def belief(self, x: Array, levels: Indices | None = None) -> Belief:
        parts = [vars(self.scalars.belief(x, levels))]
        for field in self.fields:
            parts.append(
                {key: part.sum(axis=0, keepdims=True) for key, part in vars(field.scalars.belief(x)).items()}
            )
        return Belief(**{key: np.concatenate([part[key] for part in parts]) for key in parts[0]})
