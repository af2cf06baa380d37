"""An algebraic C-grid round an airfoil. Every shape gets the same topology, so results vary smoothly.

Points are complex numbers. The square root of (z - focus) unwraps the wake and the airfoil into a nearly
straight line; rows are stacked above that line, and squaring wraps them round the nose again.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.integrate import cumulative_trapezoid
from scipy.ndimage import gaussian_filter1d
from scipy.optimize import brentq

from lofty.aero.airfoil.section import Section
from lofty.arrays import Array, Indices
from lofty.errors import RunFailed

Complex = NDArray[np.complex128]

FAR_FIELD = 500.0
"""Chords. Far enough to need no vortex correction."""
SIDE_CELLS, WAKE_CELLS, NORMAL_CELLS = 96, 32, 76


@dataclass(frozen=True)
class Grid:
    points: Array
    quads: Indices
    """Counter-clockwise."""
    wall: Indices
    far_field: Indices
    """The two boundaries, as chains of points."""


def c_grid(section: Section, alpha: float, reynolds: float, refinement: float = 1.0) -> Grid:
    """The grid for one flow: its wake follows `alpha` (degrees), and its wall cells have y+ near 1."""
    side, wake, normal = (round(n * refinement) for n in (SIDE_CELLS, WAKE_CELLS, NORMAL_CELLS))
    x = chord_stations(side)
    behind = _wake_stations(wake, first=x[-1] - x[-2])
    line = _inner_line(section, x, behind, alpha)
    nose = wake + side
    focus = line[nose] + section.nose_radius / 2
    base = _unwrap(line - focus, nose)

    heights = _row_heights(normal, first=6e-5 * (6e5 / reynolds) ** 0.875 / refinement)
    downstream = np.r_[behind[::-1], np.zeros(2 * side + 1), behind]
    heights = heights + _wake_opening(base, downstream, normal)
    nodes = _stack_rows(base, heights, side) ** 2 + focus
    return _join_wake(nodes, wake)


def chord_stations(cells: int) -> Array:
    """Vinokur's stretching, to 0.2 of the mean spacing at the nose and 0.3 at the trailing edge."""
    nose, tail = 0.2, 0.3
    strength = brentq(lambda d: np.sinh(d) / d - (nose * tail) ** -0.5, 1e-6, 50)
    even = (1 + np.tanh(strength * np.linspace(-0.5, 0.5, cells + 1)) / np.tanh(strength / 2)) / 2
    skew = np.sqrt(tail / nose)
    arc = even / (skew + (1 - skew) * even)
    return np.asarray(1.5 * arc**2 / (arc + 0.5))  # Round the nose, x grows as the square of the arc.


def _wake_stations(cells: int, first: float) -> Array:
    """Distances behind the trailing edge, growing ever faster to the far field."""
    index = np.arange(cells)
    powers = index * (1 + 0.35 * (index / cells) ** 3)
    growth = brentq(lambda g: np.log(first * np.sum(g**powers) / FAR_FIELD), 1, 8)
    return np.cumsum(first * growth**powers)


def _inner_line(section: Section, x: Array, behind: Array, alpha: float) -> Complex:
    """Up the wake, clockwise round the airfoil, and down the wake again."""
    upper, lower = section.surfaces(x)
    camber = (upper + lower) / 2
    closing = x * (upper[-1] - lower[-1]) / 2  # A C-grid needs a sharp trailing edge.
    leaving = (camber[-1] - camber[-2]) / (x[-1] - x[-2])
    flow = np.tan(np.radians(alpha))
    rise = flow * behind - (leaving - flow) * 0.3 * np.expm1(-behind / 0.3)
    wake = 1 + behind + 1j * (camber[-1] + rise)
    top, bottom = x + 1j * (upper - closing), x + 1j * (lower + closing)
    return np.concatenate([wake[::-1], bottom[::-1], top[1:], wake])


def _unwrap(line: Complex, nose: int) -> Complex:
    """The square root, on the branch that is continuous along the line."""
    angle = np.unwrap(np.angle(line))
    return np.asarray(np.sqrt(np.abs(line)) * np.exp(0.5j * (angle - angle[nose] + np.pi)))


def _row_heights(cells: int, first: float) -> Array:
    """Heights in the unwrapped plane that give a first cell of `first` at the trailing edge.

    The stretching is set in physical distance, since squaring would square a growth ratio. It is
    gentlest between 0.001 and 3 chords from the wall.
    """

    def heights(log_scale: float) -> Array:
        scale = np.exp(log_scale)
        stretched = np.linspace(0, np.log1p(FAR_FIELD / scale), 4001)
        distance = scale * np.expm1(stretched)
        coarseness = 1 + 0.5 / (1 + distance / 1e-3) + distance / (distance + 5)
        rows = cumulative_trapezoid(1 / coarseness, initial=0)
        chosen = np.interp(np.linspace(0, rows[-1], cells + 1), rows, stretched)
        return np.asarray(np.sqrt(0.2**2 + scale * np.expm1(chosen)) - 0.2)

    return heights(brentq(lambda log_scale: np.log(2 * heights(log_scale)[1] / first), -20, 0))


def _wake_opening(base: Complex, downstream: Array, cells: int) -> Array:
    """Extra height along the wake. Thin cells all the way down it would stall the turbulence residual."""
    width = 0.032 * downstream**2 / (downstream + 0.1) / np.abs(base)
    return np.outer(width, -np.expm1(-np.linspace(0, 3, cells + 1)))


def _stack_rows(base: Complex, heights: Array, side: int) -> Complex:
    """Rows leave the wall at right angles; further out, the trailing edge's clustering fades away."""
    slope = np.gradient(base.imag) / np.gradient(base.real)
    lean = np.outer(_smooth(slope, side / 8), 0.05) * np.expm1(-heights / 0.05)
    evened = np.sinh(_smooth(np.arcsinh(base.real), side / 5)) - base.real
    return np.asarray(base[:, None] + 1j * heights + lean + evened[:, None] * heights**2 / (heights**2 + 2))


def _smooth(values: Array, width: float) -> Array:
    """A Gaussian average that leaves both ends where they are."""
    count = len(values)
    padded = np.pad(values, count, mode="reflect", reflect_type="odd")
    return np.asarray(gaussian_filter1d(padded, width / np.sqrt(2), truncate=6)[count:-count])


def _join_wake(nodes: Complex, wake: int) -> Grid:
    """Number the nodes so that the two sides of the wake share theirs."""
    number = np.arange(nodes.size).reshape(nodes.shape)
    number[-wake - 1 :, 0] = number[wake::-1, 0]
    kept, number = np.unique(number, return_inverse=True)
    points = nodes.ravel()[kept]
    quads = np.dstack([number[:-1, :-1], number[1:, :-1], number[1:, 1:], number[:-1, 1:]]).reshape(-1, 4)

    edges = points[np.roll(quads, -1, axis=1)] - points[quads]
    if not np.all((np.roll(edges, -1, axis=1) / edges).imag > 0):
        raise RunFailed("the C-grid folds over itself round this shape")
    far_field = np.r_[number[0, :-1], number[:, -1], number[-1, -2::-1]]
    return Grid(np.column_stack([points.real, points.imag]), quads, number[wake:-wake, 0], far_field)
