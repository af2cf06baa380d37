"""The prior covariance of the discrepancy, under each of several draws of its hyperparameters.

    k(x, x') = sum over terms t of variance_t t(x) t(x')
             + sum over shapes s of a_s(x) . a_s(x') s(x, x')

The shapes are a Gaussian kernel, a Matérn 5/2 kernel and a run's noise. Draws are on the first axis.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.discretisation import Discretisation
from lofty.discrepancy.features import Basis
from lofty.gp.kernel import Scaled, gaussian_decay, matern

MOST_ENVELOPE = 3.0
"""An envelope levels off at the exponential of plus or minus this."""


@dataclass(frozen=True)
class Hyperparameters:
    weights: Array
    """(draws, levels): of the cheap levels in the prior mean."""
    loads: Array
    """(draws, levels): of the errors of the cheap levels' krigings."""
    variances: Array
    """(draws, terms)."""
    amplitudes: Array
    """(draws, shapes, 2): as it is, and in proportion to the cheap levels' response."""
    envelopes: Array
    """(draws, shapes, 2 inputs): how the log of the amplitude follows the inputs and their folds."""
    rates: Array
    """(draws, 2, coordinates): the inverse lengthscales of the two kernels."""
    warps: Array
    """(draws, coordinates)."""
    derivative_errors: Array
    """(draws, inputs): as a share of the derivatives' size."""
    discretisation: Array
    """(draws, 5), or no columns without meshes."""

    def __getitem__(self, draws: Indices | slice) -> Self:
        return type(self)(*(part[draws] for part in vars(self).values()))


class Points:
    """Some points, as each draw's kernel sees them."""

    def __init__(self, hyper: Hyperparameters, basis: Basis) -> None:
        self.hyper = hyper
        self.basis = basis
        # Adding some of this even function to a coordinate warps it, and keeps it rising.
        self.folded: Array = np.sqrt(1 + basis.coordinates * basis.coordinates) - 1.15
        warped = basis.coordinates + hyper.warps[..., None] * self.folded
        self.scaled = Scaled(warped[:, None] * hyper.rates[..., None])
        """(draws, 2, coordinates, points)."""
        inputs = hyper.envelopes.shape[2] // 2
        self.axes: Array = np.concatenate([basis.coordinates[:inputs], 3 * self.folded[:inputs]])
        self.saturation: Array = np.tanh(hyper.envelopes @ self.axes / MOST_ENVELOPE)
        sizes = hyper.amplitudes[..., None] * basis.sizes
        self.amplitudes: Array = sizes * np.exp(MOST_ENVELOPE * self.saturation)[:, :, None]
        """(draws, shapes, 2, points)."""

    def noise(self) -> Array:
        noise: Array = (self.amplitudes[:, 2] ** 2).sum(1)
        return noise

    def paired(self, other: Self) -> Array:
        """(draws, points): the diagonal of the covariance."""
        heights = (self.amplitudes[:, :2] * other.amplitudes[:, :2]).sum(2)
        terms: Array = self.hyper.variances @ (self.basis.terms * other.basis.terms)
        if self.basis.cell_sizes is not None and other.basis.cell_sizes is not None:
            flat, *more = Discretisation(
                self.hyper.discretisation, self.basis.cell_sizes, other.basis.cell_sizes
            ).heights
            terms = terms + flat
            heights = heights + np.stack(more, axis=1)
        if other is not self:
            squares = ((self.scaled.points - other.scaled.points) ** 2).sum(2)
            heights = heights * np.stack([gaussian_decay(squares[:, 0]), matern(squares[:, 1])], axis=1)
        covariance: Array = terms + heights[:, 0] + heights[:, 1]
        return covariance

    @cached_property
    def each(self) -> list["Points"]:
        """For one draw at a time."""
        return [Points(self.hyper[at : at + 1], self.basis) for at in range(len(self.amplitudes))]

    @cached_property
    def weighted_terms(self) -> Array:
        """(draws, points, terms)."""
        return self.hyper.variances[:, None] * self.basis.terms.T


class Pairs:
    """The kernel between two sets of points: (draws, a, b). It is quickest if `a` is the smaller."""

    def __init__(self, a: Points, b: Points) -> None:
        self._a = a
        self._b = b
        self.squares: Array = a.scaled.rows @ b.scaled.columns
        self.shapes = gaussian_decay(self.squares[:, 0]), matern(self.squares[:, 1])
        self.meshes = None
        if a.basis.cell_sizes is not None and b.basis.cell_sizes is not None:
            self.meshes = Discretisation(
                a.hyper.discretisation, a.basis.cell_sizes[:, None], b.basis.cell_sizes
            )

    @cached_property
    def heights(self) -> Array:
        """(draws, 2, a, b): what multiplies each of the `shapes`."""
        heights: Array = self._a.amplitudes[:, :2].mT @ self._b.amplitudes[:, :2]
        return heights + np.stack(self.meshes.heights[1:], axis=1) if self.meshes else heights

    @cached_property
    def covariance(self) -> Array:
        terms = self._a.weighted_terms
        total: Array = (terms.reshape(-1, terms.shape[2]) @ self._b.basis.terms).reshape(self.shapes[0].shape)
        total += self.heights[:, 0] * self.shapes[0]
        total += self.heights[:, 1] * self.shapes[1]
        return total + self.meshes.heights[0] if self.meshes else total

    def summed(self, weights: Array) -> Array:
        """(draws, b): the (draws, a) weights times `covariance`, which is quicker than forming that."""
        if self.meshes:
            return (weights[:, None] @ self.covariance)[:, 0]
        a, b = self._a, self._b
        total: Array = ((weights @ a.basis.terms.T) * a.hyper.variances) @ b.basis.terms
        for at, shape in enumerate(self.shapes):
            parts = ((weights[:, None] * a.amplitudes[:, at]) @ shape) * b.amplitudes[:, at]
            total += parts[:, 0] + parts[:, 1]
        return total
