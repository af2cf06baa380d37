"""Finding the lines that a field's points lie on: an airfoil's two sides, or a wing's rows of taps."""

from dataclasses import dataclass

import numpy as np

from lofty.arrays import Array, Indices, Mask

UPPER, LOWER = (1.0,), (-1.0,)
LEAST_POINTS = 4
MOST_CONTOUR_POINTS = 5_000
LONGEST_SIDE = 1.4
"""In chords. A longer path from nose to tail zigzags, so its points are no airfoil's."""


@dataclass(frozen=True)
class Line:
    label: tuple[float, ...]
    """Its other coordinates, or `UPPER` or `LOWER`."""
    axis: int
    """The coordinate that varies along it."""
    points: Indices
    position: Array
    """That coordinate at each of its points, in rising order."""


def find_lines(coords: Array) -> list[Line]:
    """The lines that hold each point once. Empty if the points are scattered."""
    coords = coords.reshape(len(coords), -1)
    counts = np.array([len(np.unique(column)) for column in coords.T])
    axis = int(counts.argmax())
    varying = np.flatnonzero(counts > 1)
    if len(varying) < 2 and (upper := _sides_by_order(coords[:, axis])) is not None:
        return _sides(coords, axis, upper)
    others = np.delete(coords, axis, axis=1)
    if len(varying) < 2:
        return [_line(tuple(others[0].tolist()), coords, axis, np.arange(len(coords)))]
    labels, groups = np.unique(others, axis=0, return_inverse=True)
    if LEAST_POINTS * len(labels) <= len(coords):
        members = np.split(groups.argsort(kind="stable"), np.bincount(groups).cumsum()[:-1])
        return [
            _line(tuple(label), coords, axis, at) for label, at in zip(labels.tolist(), members, strict=True)
        ]
    if len(varying) == 2 and (upper := _sides_by_shape(*coords[:, varying].T)) is not None:
        return _sides(coords, int(varying[0]), upper)
    return []


def is_airfoil(lines: list[Line]) -> bool:
    return sorted(line.label for line in lines) == [LOWER, UPPER]


def _line(label: tuple[float, ...], coords: Array, axis: int, points: Indices) -> Line:
    points = points[coords[points, axis].argsort(kind="stable")]
    return Line(label, axis, points, coords[points, axis])


def _sides(coords: Array, axis: int, upper: Mask) -> list[Line]:
    return [
        _line(LOWER, coords, axis, np.flatnonzero(~upper)),
        _line(UPPER, coords, axis, np.flatnonzero(upper)),
    ]


def _sides_by_order(x: Array) -> Mask | None:
    """Which points are on top, if x passes twice along the chord. The upper side comes first, as in XFOIL."""
    if len(x) < 2 * LEAST_POINTS:
        return None
    steps = np.diff(x)
    jump = int(abs(steps).argmax()) + 1
    nose = int(x.argmin())
    # The foremost point is on the side of its farther neighbour.
    nose += 0 < nose < len(x) - 1 and bool(x[nose - 1] >= x[nose + 1])
    for split in (nose, int(x.argmax()), jump):
        parts = x[:split], x[split:]
        if all(
            len(part) >= LEAST_POINTS and _is_monotonic(part) and np.ptp(part) > np.ptp(x) / 2
            for part in parts
        ):
            return np.arange(len(x)) < split
    return None


def _is_monotonic(x: Array) -> bool:
    steps = np.diff(x)
    return bool((steps >= 0).all() or (steps <= 0).all())


def _sides_by_shape(x: Array, y: Array) -> Mask | None:
    """Which points are on top, if they outline an airfoil in any order.

    Two tracks leave the nose, and each point joins the one that was heading closer to it. Against the root
    of x, a round nose is two straight lines.
    """
    if not 4 * LEAST_POINTS <= len(x) <= MOST_CONTOUR_POINTS:
        return None
    order = np.lexsort([y, x])
    chord = np.ptp(x)
    root = np.sqrt((x - x.min()) / chord)
    height = (y - y[order[0]]) / chord
    upper = np.ones(len(x), dtype=bool)
    tracks = [(0.0, 0.0, -1e-9), (0.0, 0.0, 1e-9)]  # The root, height and slope at which each has arrived.
    for point in order[1:]:
        misses = [
            abs(level + slope * (root[point] - start) - height[point]) for start, level, slope in tracks
        ]
        # Close to the nose, the tracks have no heading yet.
        on_top = bool(height[point] > 0 if min(tracks)[0] == 0 else misses[1] < misses[0])
        start, level, slope = tracks[on_top]
        if root[point] > start + 1e-9:
            slope = (height[point] - level) / (root[point] - start)
        tracks[on_top] = (root[point], height[point], slope)
        upper[point] = on_top
    for side in (order[upper[order]], order[~upper[order]]):
        length = np.hypot(np.diff(x[side]), np.diff(y[side])).sum() / chord
        if len(side) < len(x) / 5 or not 0.8 < length < LONGEST_SIDE:
            return None
    return upper
