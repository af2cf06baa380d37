"""A one-parameter stretch of the unit interval, for inputs and outputs alike.

A bend of `log(upper / lower)` is exactly a log scale, its negative is the mirror image, and 0 is no
stretch. Outside the interval the curve goes on straight, so that nothing blows up in extrapolation.
"""

import numpy as np

from lofty.data.arrays import Array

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
    """The inverse of `warp`, and its slope."""
    inside = np.minimum(np.maximum(warped, 0.0), 1.0)
    growth, grown = np.expm1(bend), np.expm1(bend * inside)
    slope = (1 + grown) * (bend / growth)
    return grown / growth + slope * (warped - inside), slope
