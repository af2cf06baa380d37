"""Baseline airfoils from a NACA code, or from a Selig or Lednicer file."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from lofty.aero.airfoil.section import cosine_spacing, surfaces_cross
from lofty.arrays import Array
from lofty.errors import DataError

FEWEST_POINTS = 10
FIVE_DIGIT_LINES = {  # Position of most camber: (r, k1) for a design CL of 0.3, from NACA Report 537.
    "10": (0.0580, 361.4),
    "20": (0.1260, 51.64),
    "30": (0.2025, 15.957),
    "40": (0.2900, 6.643),
    "50": (0.3910, 3.230),
}


@dataclass(frozen=True)
class SplinedAirfoil:
    """Height against the square root of x, negative below, which is smooth round the nose."""

    height: CubicSpline

    def __call__(self, x: Array) -> tuple[Array, Array]:
        return self.height(np.sqrt(x)), self.height(-np.sqrt(x))


def load_baseline(name: str | Path) -> SplinedAirfoil:
    """The airfoil that a code such as "NACA 2412", or a file, describes."""
    if code := re.fullmatch(r"(?:naca)?[ _-]*(\d+)", str(name).strip(), re.IGNORECASE):
        return _splined(naca_outline(code[1], cosine_spacing(161)), name)
    if not Path(name).is_file():
        raise DataError(f'The baseline {name} is neither a file nor a code such as "NACA 2412".')
    return _splined(read_outline(Path(name)), name)


def naca_outline(code: str, x: Array, *, sharp: bool = False) -> Array:
    """A four- or five-digit section at the stations `x`, from the trailing edge over the top and back."""
    camber, slope = _mean_line(code, x)
    polynomial = np.polyval([-0.1036 if sharp else -0.1015, 0.2843, -0.3516, -0.126, 0], x)
    half = int(code[-2:]) / 20 * (0.2969 * np.sqrt(x) + polynomial)
    middle = x + 1j * camber
    across = 1j * half * np.exp(1j * np.arctan(slope))
    outline = np.r_[(middle + across)[::-1], (middle - across)[1:]]
    return np.column_stack([outline.real, outline.imag])


def _mean_line(code: str, x: Array) -> tuple[Array, Array]:
    """Its height and slope."""
    if len(code) == 4 and (code[0] == "0" or code[1] != "0"):
        most = int(code[0]) / 100
        crest = int(code[1]) / 10
        reach = np.where(x < crest, crest, 1 - crest)
        return most * (1 - ((x - crest) / reach) ** 2), -2 * most * (x - crest) / reach**2
    if len(code) == 5 and code[1:3] in FIVE_DIGIT_LINES:
        r, k1 = FIVE_DIGIT_LINES[code[1:3]]
        scale = int(code[0]) * k1 / 12
        ahead = np.minimum(x - r, 0)
        return scale * (ahead**3 + r**3 * (1 - x)), scale * (3 * ahead**2 - r**3)
    raise DataError(f"NACA {code} is not a four-digit or plain five-digit code. Give a file of its points.")


def read_outline(path: Path) -> Array:
    """A file's points in Selig's order. Text may come before and after them, but not among them."""
    rows: list[list[float]] = []
    text_at = None
    for number, line in enumerate(path.read_text("utf-8-sig", errors="replace").splitlines(), 1):
        if not (words := line.partition("#")[0].replace(",", " ").split()):
            continue
        try:
            x, y = np.asarray_chkfinite(words, dtype=float)
        except ValueError:
            text_at = text_at or (number if rows else None)
            continue
        if text_at:
            raise DataError(f"{path}, line {text_at}: expected two numbers, x and y.")
        rows.append([x, y])
    if len(rows) < FEWEST_POINTS:
        raise DataError(f"{path} has {len(rows)} lines of x and y. An airfoil needs {FEWEST_POINTS} or more.")

    counts = np.array(rows[0])
    points = np.array(rows[1:])
    if counts.min() < 2 or np.any(counts % 1):
        return np.array(rows)
    if counts.sum() != len(points):  # Lednicer's first line counts the points of each surface.
        raise DataError(f"{path} announces {counts.sum():.0f} points but has {len(points)}. Mend the counts.")
    upper, lower = np.split(points, [int(counts[0])])
    return np.vstack([upper[::-1], lower])


def _splined(outline: Array, name: str | Path) -> SplinedAirfoil:
    """Scale to unit chord and repanel. Nothing is rotated: alpha is measured from the outline's x axis."""
    points = _tidied(outline)
    x, y = points.T
    front = int(np.argmin(x))
    turns_once = np.all(np.diff(x[: front + 1]) <= 0) and np.all(np.diff(x[front:]) >= 0)
    if not turns_once or min(x[0], x[-1]) - x[front] <= 0.95 * np.ptp(x):
        raise DataError(f"{name}: the points must go from the trailing edge round the nose and back.")

    arc = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    near_nose = np.linspace(arc[front - 1], arc[front + 1], 2001)
    x_near_nose = CubicSpline(arc, x)(near_nose)
    nose_arc = near_nose[x_near_nose.argmin()]
    nose_x = x_near_nose.min()
    chord = (x[0] + x[-1]) / 2 - nose_x
    root = np.sign(nose_arc - arc) * np.sqrt(np.abs(x - nose_x) / chord)
    root, distinct = np.unique(root, return_index=True)
    airfoil = SplinedAirfoil(CubicSpline(root, y[distinct] / chord))
    if surfaces_cross(airfoil):
        raise DataError(f"{name}: the upper and lower surfaces touch or cross. Give it some thickness.")
    return airfoil


def _tidied(outline: Array) -> Array:
    """Counter-clockwise, and without the points that published files have but no smooth curve can take."""
    x, y = outline.T
    points = (x + 1j * y)[:: 1 if x @ np.roll(y, -1) > y @ np.roll(x, -1) else -1]
    points = points[np.r_[True, np.diff(points) != 0]]
    steps = np.diff(points)
    keep = np.ones(len(points), dtype=bool)
    if len(points) >= FEWEST_POINTS:
        ends = steps[[0, -1]]
        keep[[0, -1]] = np.abs(ends.imag) < 3 * np.abs(ends.real)  # Those that only close a blunt edge.
        dented = np.sin(np.angle(steps[1:] / steps[:-1])) < -0.7
        keep[1:-1] = ~(dented & (points[1:-1].real < x.min() + 0.01 * np.ptp(x)))  # A zigzag at the nose.
    return np.column_stack([points.real, points.imag])[keep]
