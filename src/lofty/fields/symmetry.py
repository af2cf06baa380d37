"""A field under a symmetry: each run also stands for its mirror image, and a prediction is that of both."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import SAME_POINTS, FieldData, FieldRuns
from lofty.fields.interpolation import nearest_points
from lofty.fields.model import FieldModel
from lofty.space.space import Space

_ROUNDING = 1e-4
"""A point may lie this share of the field's extent from its place in the mirror."""


@dataclass(frozen=True)
class SymmetricField(FieldModel):
    signs: Array
    shift: Array
    """The mirror image of a design in the unit box is `x * signs + shift`."""
    images: Indices
    """For each of the field's points, the one that is its mirror image."""
    parity: float

    def moments(self, x: Array, points: Indices | slice = slice(None)) -> tuple[Array, Array]:
        mean, variance = super().moments(x, points)
        image, image_variance = super().moments(x * self.signs + self.shift, self.images[points])
        # Both come from the same runs, so their errors do not average out.
        return (mean + self.parity * image) / 2, (variance + image_variance) / 2


def point_images(field: FieldData, coords: Array) -> Indices | None:
    """For each of a level's points, which one is its mirror image. None if some have none."""
    if field.mirror == SAME_POINTS:
        return np.arange(len(coords))
    coords = coords.reshape(len(coords), -1)
    if coords.shape[1] != len(field.axes):
        return None
    distances, nearest = nearest_points(
        coords, np.where(np.isin(field.axes, field.mirror), -coords, coords), 1
    )
    return nearest[:, 0] if distances.max() < _ROUNDING else None


def fit_symmetric(
    field: FieldData, space: Space, signs: Array, fit: Callable[[Sequence[FieldRuns]], FieldModel]
) -> FieldModel:
    """`signs` turn a design, in the user's units, into its mirror image."""
    top = field.levels[-1]
    if (images := point_images(field, top.coords)) is None:  # A cheap level is fitted by itself.
        return fit(field.levels)
    model = fit([_with_images(field, runs, signs) for runs in field.levels])
    model = replace(model, held_out=model.held_out[: len(top)])
    origin = space.scaled(np.where(signs < 0, 0.0, space.lower))
    shift = np.where(signs < 0, 2 * origin, 0.0)
    return SymmetricField(**vars(model), signs=signs, shift=shift, images=images, parity=field.parity)


def _with_images(field: FieldData, runs: FieldRuns, signs: Array) -> FieldRuns:
    """The runs, and then their images at designs that were not run. A run is held out with its image."""
    if not len(runs) or (images := point_images(field, runs.coords)) is None:
        return runs
    x = np.nan_to_num(runs.x)
    made = set(map(tuple, x.tolist()))
    new = runs[np.array([tuple(design) not in made for design in (x * signs).tolist()])]
    return FieldRuns(
        np.vstack([runs.x, new.x * signs]),
        np.vstack([runs.values, field.parity * new.values[:, images]]),
        runs.coords,
        np.r_[runs.run, new.run],
    )
