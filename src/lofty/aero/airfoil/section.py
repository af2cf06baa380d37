"""The shape of an airfoil: a baseline, and the CST perturbations added to it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array

CST_TERMS = ("u1", "u2", "u3", "l1", "l2", "l3")

Surfaces = Callable[[Array], tuple[Array, Array]]
"""The upper and the lower surface's height at each x, from 0 at the nose to 1 at the trailing edge."""


def naca0012(x: Array) -> tuple[Array, Array]:
    """The sharp-edged NACA 0012 of NASA's Turbulence Modeling Resource."""
    polynomial = np.polyval([-0.105174606, 0.291984971, -0.357907906, -0.127125232, 0], x)
    half = 0.594689181 * (0.298222773 * np.sqrt(x) + polynomial)
    return half, -half


@dataclass(frozen=True)
class Section:
    """A baseline of unit chord, with three CST terms on each surface. Positive moves either one up."""

    baseline: Surfaces = naca0012
    cst: Sequence[float] = (0.0,) * len(CST_TERMS)

    def surfaces(self, x: Array) -> tuple[Array, Array]:
        upper, lower = self.baseline(x)
        shapes = np.sqrt(x) * (1 - x) * np.array([(1 - x) ** 2, 2 * x * (1 - x), x**2])
        return upper + np.dot(self.cst[:3], shapes), lower + np.dot(self.cst[3:], shapes)

    def outline(self, x: Array) -> Array:
        """Points (x, y) from the trailing edge, over the top and round the nose, back to it."""
        upper, lower = self.surfaces(x)
        return np.column_stack([np.r_[x[::-1], x[1:]], np.r_[upper[::-1], lower[1:]]])

    @property
    def nose_radius(self) -> float:
        """The baseline's, from the parabola through its thickness just behind the nose."""
        x = 1e-3
        upper, lower = self.baseline(np.array([x]))
        return float((upper - lower)[0] ** 2 / (8 * x))


def cosine_spacing(points: int) -> Array:
    """Stations from 0 to 1, closest together at both ends."""
    return np.asarray((1 - np.cos(np.linspace(0, np.pi, points))) / 2)


def surfaces_cross(surfaces: Surfaces) -> bool:
    upper, lower = surfaces(np.linspace(0.01, 0.98, 98))
    return bool(np.any(upper - lower <= 1e-9))
