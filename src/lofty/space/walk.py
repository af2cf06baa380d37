"""Uniform points in a region that is too small a part of the box to hit by chance.

Many walkers move by hit-and-run: each picks a line through its place, and jumps to a random allowed point
on it. Half the lines run parallel to the gap between two other walkers, so they follow a thin region's shape.
"""

import numpy as np
import scipy  # Its larger parts load on first use, and a prediction needs none of them.
from scipy.linalg import null_space

from lofty.arrays import Array, Mask
from lofty.space.space import Space

WALKERS = 1_000
STARTS = 12
SHRINKS = 8


class Walk:
    """Walkers live in the unit box, on a linear scale along every input of an equality."""

    def __init__(self, space: Space, lower: Array, upper: Array) -> None:
        """`lower` and `upper` are the space's bounds, but equal for an input that is held."""
        matrix, totals = space.equalities
        self.space = space
        self.log = space.log & ~matrix.any(axis=0)
        self.lower, upper = (np.log(end, out=end.copy(), where=self.log) for end in (lower, upper))
        self.width = upper - self.lower
        self.matrix = matrix * self.width
        self.totals = totals - matrix @ self.lower
        self.directions = null_space(self.matrix).T if len(matrix) else np.eye(len(space))
        self.margins = [rule.margin for rule in space.rules if not rule.equality]

        rng = np.random.default_rng(0)
        starts = np.array([self._inside(start) for start in rng.random((STARTS, len(space)))])
        starts = starts[space.allows(self._points(starts))]
        self.walkers = np.resize(starts, (WALKERS if len(starts) else 0, len(space)))
        for _ in range(40 + 8 * len(self.directions) if len(starts) else 0):
            self.walkers = self._step(self.walkers, rng)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Fresh points in the user's units, not yet at discrete values. None if no start was found."""
        places = np.resize(
            rng.permutation(self.walkers), (count if len(self.walkers) else 0, len(self.space))
        )
        for _ in range(4 * (1 + count // WALKERS > 1) + 4 if len(places) else 0):
            places = self._step(places, rng)
        return self._points(places)

    def _points(self, places: Array) -> Array:
        x: Array = self.lower + places * self.width
        np.exp(x, out=x, where=self.log)
        return self.space.imputed(x)

    def _allows(self, places: Array) -> Mask:
        x = self._points(places)
        allowed = np.ones(len(places), dtype=bool)
        for margin in self.margins:
            allowed &= margin(x) >= 0
        return allowed

    def _step(self, places: Array, rng: np.random.Generator) -> Array:
        if not len(self.directions):
            return places
        count = len(places)
        lines = rng.normal(size=(count, len(self.directions))) @ self.directions
        gaps = np.subtract(*self.walkers[rng.integers(len(self.walkers), size=(2, count))])
        gaps = gaps @ self.directions.T @ self.directions
        lines = np.where(
            (rng.random((count, 1)) < 0.5) & (abs(gaps).max(axis=1, keepdims=True) > 1e-9), gaps, lines
        )
        moving = abs(lines) > 1e-14
        ends = (np.array([0.0, 1.0])[:, None, None] - places) / np.where(moving, lines, 1)
        back = np.where(moving, ends.min(axis=0), -np.inf).max(axis=1)
        forth = np.where(moving, ends.max(axis=0), np.inf).min(axis=1)
        places = places.copy()
        waiting = np.arange(count)
        for _ in range(SHRINKS):
            jump = back + (forth - back) * rng.random(len(waiting))
            tried = places[waiting] + jump[:, None] * lines[waiting]
            allowed = self._allows(tried)
            places[waiting[allowed]] = tried[allowed]
            # As in slice sampling, a miss shortens the line, which leaves the points uniform.
            back = np.where(jump < 0, jump, back)[~allowed]
            forth = np.where(jump < 0, forth, jump)[~allowed]
            waiting = waiting[~allowed]
        return places

    def _inside(self, start: Array) -> Array:
        """A place that keeps as far as it can from every bound and inequality, from a start outside."""

        def margins(place: Array) -> Array:
            x = self._points(place[None])
            return np.nan_to_num([margin(x)[0] for margin in self.margins], nan=-1e6)

        steps = np.array([margins(start + step) - margins(start) for step in 1e-6 * np.eye(len(start))])
        slopes = np.linalg.norm(steps, axis=0) / 1e-6
        slopes = np.where(slopes > 0, slopes, 1.0)
        rules = [{"type": "ineq", "fun": lambda z: np.r_[margins(z[1:]) / slopes, z[1:], 1 - z[1:]] - z[0]}]
        if len(self.matrix):
            # An orthonormal basis, since equalities may repeat each other.
            across = null_space(self.directions).T
            on = np.linalg.lstsq(self.matrix, self.totals)[0]
            rules.append({"type": "eq", "fun": lambda z: across @ (z[1:] - on)})
        bounds = [(None, 0.5), *[(0, 1)] * len(start)]
        found = scipy.optimize.minimize(
            lambda z: -z[0], np.r_[-1, start], method="SLSQP", bounds=bounds, constraints=rules
        )
        return np.asarray(np.clip(found.x[1:], 0, 1))
