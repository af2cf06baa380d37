"""An airfoil's pressure distribution at fixed stations, and the lift that it gives."""

import numpy as np
from scipy.interpolate import CubicSpline

from lofty.aero.airfoil.section import Section
from lofty.arrays import Array, Mask
from lofty.data.fields import Field

AXES = ("x", "side")


def at_stations(x: Array, upper: Mask, cp: Array, stations: Array) -> Field:
    """Cp round a contour, at each station on the upper side and then at each on the lower.

    It is splined against the signed root of x, in which it is smooth round the nose.
    """
    root, first = np.unique(np.sqrt(x.clip(0)) * np.where(upper, 1, -1), return_index=True)
    side = np.repeat([1.0, -1.0], len(stations))
    coords = np.column_stack([np.tile(stations, 2), side])
    return Field(CubicSpline(root, cp[first])(side * np.sqrt(coords[:, 0])), coords, AXES)


def pressure_lift(section: Section, alpha: float, cp: Array, coords: Array) -> float:
    """The lift coefficient of one distribution (points,), laid out as `at_stations` does."""
    x = coords[: len(coords) // 2, 0]
    cp_upper, cp_lower = np.split(cp, 2)
    upper, lower = section.surfaces(x)
    normal = np.trapezoid(cp_lower - cp_upper, x)
    axial = np.trapezoid(cp_upper, upper) - np.trapezoid(cp_lower, lower)
    return float(normal * np.cos(np.radians(alpha)) - axial * np.sin(np.radians(alpha)))
