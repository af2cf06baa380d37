"""Moving a field's values from one set of points to another."""

import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data.fields import Snapshot
from lofty.fields.lines import Line, find_lines, is_airfoil

MOST_DEFORMATION = 0.1
"""If the steps between its points change by less than this share, a mesh was deformed and not remade."""
_TARGETS_AT_A_TIME = 100_000


def resample(values: Array, coords: Array, target: Array) -> Array | None:
    """Finite values (runs, points) at the target's points. None if the coordinates are of another kind."""
    coords = coords.reshape(len(coords), -1)
    target = target.reshape(len(target), -1)
    if np.array_equal(coords, target):
        return values
    lines = find_lines(coords)
    wanted = find_lines(target)
    if pairs := _paired(lines, wanted):
        result = np.empty((len(values), len(target)))
        nose = min(line.position[0] for line in [*lines, *wanted])
        for line, onto in pairs:
            position = line.position
            points = line.points
            at = onto.position
            if is_airfoil(lines):
                position, points = _round_the_nose(line, lines, nose)
                at = np.sqrt(at - nose)
            result[:, onto.points] = _along(position, values[:, points], at)
        return result
    return _scattered(values, coords, target) if coords.shape[1] == target.shape[1] else None


def _paired(lines: list[Line], wanted: list[Line]) -> list[tuple[Line, Line]]:
    if len(lines) == len(wanted) == 1:
        return [(lines[0], wanted[0])]
    known = {(line.axis, line.label): line for line in lines}
    if not all((line.axis, line.label) in known for line in wanted):
        return []
    return [(known[line.axis, line.label], line) for line in wanted]


def _round_the_nose(line: Line, sides: list[Line], nose: float) -> tuple[Array, Indices]:
    """A side against the root of x, in which a round nose is smooth. The other side leads up to it."""
    root = np.sqrt(line.position - nose)
    other = sides[sides[0] is line]
    lead = slice(2 if root[0] > 0 else 0)
    return np.r_[-np.sqrt(other.position[lead] - nose), root], np.r_[other.points[lead], line.points]


def _along(position: Array, values: Array, at: Array) -> Array:
    """A cubic that does not overshoot at a shock, and is level past the ends."""
    from scipy.interpolate import PchipInterpolator  # Slow to import, and only fields need it.

    position, first = np.unique(position, return_index=True)
    if len(position) == 1:
        return values[:, np.zeros(len(at), dtype=int)]
    return np.asarray(PchipInterpolator(position, values[:, first], axis=1)(at.clip(*position[[0, -1]])))


def _scattered(values: Array, coords: Array, target: Array) -> Array:
    """A plane through the nearest points, which count for more the nearer they are."""
    if len(target) > _TARGETS_AT_A_TIME:
        return np.hstack([_scattered(values, coords, half) for half in np.array_split(target, 2)])
    count = min(len(coords), 3 * (coords.shape[1] + 1))
    distances, nearest = nearest_points(coords, target, count)
    reach = distances[:, -1:] + 1e-300
    offsets = (coords[nearest] - target[:, None]) / (_sizes(coords) * reach[..., None])
    terms = np.concatenate([np.ones((*nearest.shape, 1)), offsets], axis=2)
    weighted = terms / ((distances / reach) ** 2 + 1e-12)[..., None]
    # The ridge keeps the plane level in a direction that the points do not span, such as off a surface.
    ridge = np.diag([0] + [1e-2] * coords.shape[1])
    weights = np.linalg.solve(weighted.mT @ terms + ridge, weighted.mT)[:, 0]
    return np.array([np.vecdot(row[nearest], weights) for row in values])


def nearest_points(coords: Array, target: Array, count: int) -> tuple[Array, Indices]:
    """The distance to each target's nearest points, and which they are: both (targets, count)."""
    from scipy.spatial import KDTree

    coords = coords.reshape(len(coords), -1)
    target = target.reshape(len(target), -1)
    sizes = _sizes(coords)
    distances, nearest = KDTree(coords / sizes).query(target / sizes, list(range(1, count + 1)))
    return np.asarray(distances), np.asarray(nearest)


def _sizes(coords: Array) -> Array:
    """Each axis is measured in its own extent, which keeps the two sides of a thin wing apart."""
    sizes = np.ptp(coords, axis=0)
    return np.where(sizes > 1e-9 * sizes.max(), sizes, sizes.max() or 1.0)


def common_points(snapshots: Sequence[Snapshot]) -> Array:
    """The coordinates that stand for runs whose own may differ: the commonest, and of those the finest."""
    keys = [zlib.crc32(snapshot.coords.tobytes()) for snapshot in snapshots]
    counts = Counter(keys)
    meshes = {key: one.coords for key, one in zip(keys, snapshots, strict=True)}
    usual = meshes[max(meshes, key=lambda key: (counts[key], len(meshes[key]), key))]
    if len(meshes) == 1 or any(mesh.shape[1:] != usual.shape[1:] for mesh in meshes.values()):
        return usual
    # Runs that each leave out a few dead taps have, between them, the whole set.
    finest = max(map(len, meshes.values()))
    if finest < 5_000 and not any(one.mesh for one in snapshots):
        union = np.unique(np.concatenate(list(meshes.values())), axis=0)
        if len(usual) < len(union) <= 1.25 * finest and len(np.unique(usual, axis=0)) == len(usual):
            # Along x alone, only the order of the points tells an airfoil's sides apart.
            return usual if is_airfoil(find_lines(usual)) and not is_airfoil(find_lines(union)) else union
    return usual


def on_points(snapshot: Snapshot, target: Array) -> Array | None:
    """One run's values at the common points, with NaN where it lacks them. None if they do not fit."""
    values = snapshot.values
    coords = snapshot.coords
    if coords.shape == target.shape and (np.array_equal(coords, target) or _is_deformed(coords, target)):
        return values
    if coords.shape[1:] == target.shape[1:]:
        distances, found = nearest_points(coords, target, 1)
        shared = distances[:, 0] < 1e-9
        nearest = found[:, 0]
        if len(np.unique(nearest[shared])) == len(coords) > 0.75 * len(target):
            return np.where(shared, values[nearest], np.nan)
    live = np.isfinite(values)
    moved = resample(values[None, live], coords[live], target)
    return None if moved is None else np.asarray(moved[0])


def _is_deformed(coords: Array, target: Array) -> bool:
    """Whether these are the target's points, moved with a change of shape. Lines are better interpolated."""
    if coords.ndim == 1 or len(find_lines(target)) in (1, 2):
        return False
    steps = np.diff(coords, axis=0)
    usual = np.diff(target, axis=0)
    change = np.linalg.norm(steps - usual, axis=1)
    return bool(np.mean(change <= MOST_DEFORMATION * np.linalg.norm(usual, axis=1)) > 0.5)
