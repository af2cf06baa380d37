"""A one-parameter stretch of the unit interval, for inputs and outputs alike.

A bend of `log(upper / lower)` is exactly a log scale, its negative is the mirror image, and 0 is no
stretch. Outside the interval the curve goes on straight, so that nothing blows up in extrapolation.
"""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array

LEAST_BEND = 1e-6
"""Stands for 0, at which the formulas are 0 / 0."""


def warp(unit: Array, bend: Array | float) -> tuple[Array, Array]:
    """The stretched values, and their slope."""
    inside = np.minimum(np.maximum(unit, 0.0), 1.0)
    growth = np.expm1(bend)
    grown = growth * inside
    slope = (growth / bend) / (1 + grown)
    return np.log1p(grown) / bend + slope * (unit - inside), slope


def unwarp(warped: Array, bend: float) -> tuple[Array, Array]:
    """The inverse of `warp`, and its slope. It keeps curving a little way out, as the response does."""
    inside = np.minimum(np.maximum(warped, -0.25), 1.25)
    growth, grown = np.expm1(bend), np.expm1(bend * inside)
    slope = (1 + grown) * (bend / growth)
    return grown / growth + slope * (warped - inside), slope


@dataclass(frozen=True)
class Scaling:
    """Takes an output to the values that kriging models: warped over its range, then standardised."""

    lowest: float
    span: float
    bend: float = LEAST_BEND
    centre: float = 0.0
    spread: float = 1.0

    def bent(self, y: Array, bend: float) -> "Scaling":
        warped = warp((y - self.lowest) / self.span, bend)[0]
        off = warped - (centre := float(warped.sum()) / len(y))
        # Values that do not fill the span are too few, or too alike, to say how far the output varies.
        spread = float(np.sqrt(off @ off / len(y))) if warped.max() - warped.min() > 0.999 else 1.0
        return Scaling(self.lowest, self.span, bend, centre, spread)

    def standardise(self, y: Array) -> tuple[Array, float]:
        """The modelled values, and the summed log of the map's slope, which a likelihood needs."""
        warped, slope = warp((y - self.lowest) / self.span, self.bend)
        return (warped - self.centre) / self.spread, float(np.log(slope / self.spread).sum())

    def variances(self, y: Array, scatter: Array) -> Array:
        """Of the modelled values, given the standard deviations of the output."""
        return (scatter * warp((y - self.lowest) / self.span, self.bend)[1] / (self.span * self.spread)) ** 2

    def restore(self, modelled: Array) -> tuple[Array, Array]:
        """The output in its own units, and the slope of that map."""
        unit, slope = unwarp(self.centre + self.spread * modelled, self.bend)
        return self.lowest + self.span * unit, slope * (self.span * self.spread)
