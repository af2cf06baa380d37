"""Recursive co-kriging (Le Gratiet and Garnier, 2014): each level is kriged on top of those before it."""

import hashlib
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices
from lofty.data.runs import Runs
from lofty.gp.kriging import Kriging, Prediction, fit_kriging
from lofty.gp.outliers import Outliers, find_outliers, robust_spread

LEAST_TO_WARP = 20
STEP = 0.005
"""Kriging takes a derivative as one more value, this far from its run."""
MOST_ROWS = 1200
"""Values and derivatives. Past this many, further derivatives add more time than knowledge."""


@dataclass(frozen=True)
class Level:
    """One output at one level: multiples of the levels before it, plus kriging."""

    kriging: Kriging
    """Its inputs are x, and then the responses of the levels before it."""
    multiples: Array
    loads: Array
    """How much of the error of each level before it reaches this one."""
    centre: float
    spread: float
    """Of this level's values."""
    outliers: Outliers
    derivative_factors: Array
    """By input: NaN, or the factor that would bring derivatives which contradict the values into line."""
    fingerprint: str
    """Of the rows of this level and those before it, so that a later fit can keep it."""


@dataclass(frozen=True)
class Reading:
    """All the levels at some points."""

    means: Array
    """(levels, points)."""
    own: tuple[Prediction, ...]
    """Each level's kriging. Their errors are independent."""

    def covariances(self, other: "Reading") -> list[Array]:
        return [mine.covariance(theirs) for mine, theirs in zip(self.own, other.own, strict=True)]

    def paired(self, other: "Reading") -> list[Array]:
        return [mine.paired(theirs) for mine, theirs in zip(self.own, other.own, strict=True)]


@dataclass(frozen=True)
class AtLevels:
    """The posterior at some points, each at its own level. The first axis is for its one draw."""

    reading: Reading
    means: Array
    noise: Array
    loads: Array
    """(levels, points): of each kriging's error."""

    def covariance(self, other: "AtLevels", weights: Array) -> Array:
        parts = zip(self.loads, other.loads, self.reading.covariances(other.reading), strict=True)
        values: Array = np.stack([np.outer(mine, theirs) * errors for mine, theirs, errors in parts]).sum(0)
        return values

    def paired(self, other: "AtLevels") -> Array:
        values: Array = (self.loads * other.loads * np.stack(self.reading.paired(other.reading))).sum(0)[None]
        return values


@dataclass(frozen=True)
class Cokriging:
    levels: tuple[Level, ...] = ()

    def __len__(self) -> int:
        return len(self.levels)

    def read(self, x: Array, instead: Reading | None = None) -> Reading:
        """The first level of another reading may stand `instead` of this one's."""
        means = x.T[:0] if instead is None else instead.means[:1]
        own = [] if instead is None else [instead.own[0]]
        for level in self.levels[len(own) :]:
            own.append(level.kriging.at(self._inputs(x, means)))
            mean = own[-1].mean + level.multiples @ means if len(means) else own[-1].mean
            means = np.concatenate([means, mean[None]])
        return Reading(means, tuple(own))

    def at(self, x: Array, levels: Indices | None = None, cell_sizes: Array | None = None) -> AtLevels:
        """By default, at the last level. It knows nothing of meshes."""
        return self.among(self.read(x), np.full(len(x), -1) if levels is None else levels)

    def among(self, reading: Reading, levels: Indices) -> AtLevels:
        noise = np.array([level.kriging.noise for level in self.levels])[levels]
        means = reading.means[: len(self)][levels, np.arange(len(levels))]
        return AtLevels(reading, means[None], noise[None], self.mixing[levels].T)

    @cached_property
    def centres(self) -> Array:
        return np.array([level.centre for level in self.levels])

    @cached_property
    def spreads(self) -> Array:
        return np.array([level.spread for level in self.levels])

    @cached_property
    def mixing(self) -> Array:
        """(levels, levels): each level's whole error, as a sum of the krigings' own errors."""
        mixing = np.eye(len(self))
        for at, level in enumerate(self.levels):
            mixing[at] += level.loads @ mixing[:at]
        return mixing

    def extended(self, runs: Runs, previous: "Cokriging", flexible: bool = True) -> "Cokriging":
        """With one more level, which is taken from a `previous` fit if that has it.

        A `flexible` level may be any function of those before it, and may have outliers and derivatives.
        """
        parts = [part.tobytes() for part in (runs.x, runs.y, runs.scatter, runs.slopes) if part is not None]
        parts += [bytes([flexible])]
        parts += [level.fingerprint.encode() for level in self.levels]
        fingerprint = hashlib.blake2b(b"".join(parts), digest_size=16).hexdigest()
        level = next((level for level in previous.levels if level.fingerprint == fingerprint), None)
        if level is None:
            runs = replace(runs, x=np.nan_to_num(runs.x, nan=0.5))
            level = self._fit_flexibly(runs) if flexible else self._fit(runs, flexible=False)
        return Cokriging((*self.levels, replace(level, fingerprint=fingerprint)))

    def _inputs(self, x: Array, means: Array) -> Array:
        """The responses are spread about as the unit interval is."""
        if not len(means):
            return x
        count = len(means)
        return np.hstack([x, 0.5 + (means.T - self.centres[:count]) / (4 * self.spreads[:count])])

    def _fit(self, runs: Runs, flexible: bool = True, multiples: Array | None = None) -> Level:
        y = runs.y[:, 0]
        inputs = runs.x.shape[1]
        below = self._means(runs.x)
        if multiples is None:
            multiples = _multiples(below, y, self.spreads)
        responses = np.arange(inputs + len(self)) >= inputs
        inherited = float(abs(multiples) @ self.spreads) if len(y) < 3 else 0.0
        kriging = fit_kriging(
            self._inputs(runs.x, below),
            y - multiples @ below,
            scatter=None if runs.scatter is None else runs.scatter[:, 0],
            trend=responses & (len(y) > 2),
            ignored=responses & (not flexible),
            least_span=inherited,
            warped=flexible and not self.levels and len(y) >= LEAST_TO_WARP,
        )
        loads = multiples
        if self.levels:
            slopes = kriging.gradient(kriging.centres[:: len(y) // 20 + 1])[:, inputs:]
            slopes = multiples + slopes / (4 * self.spreads)
            loads = np.copysign(np.sqrt(np.mean(slopes**2, axis=0)), slopes.mean(0))
        spread = max(float(y.std()), inherited) or abs(y[0]) or 1.0
        none = Outliers(np.empty((0, inputs + 1)), np.empty(0), np.empty(0))
        return Level(kriging, multiples, loads, float(y.mean()), spread, none, np.full(inputs, np.nan), "")

    def _fit_flexibly(self, runs: Runs) -> Level:
        level = self._fit(runs)
        outlying = np.zeros(len(runs), dtype=bool)
        if len(runs) >= LEAST_TO_WARP and np.ptp(runs.y):
            below = self._means(runs.x)
            scatter = np.zeros(len(runs)) if runs.scatter is None else runs.scatter[:, 0]
            outlying = find_outliers(
                level.kriging,
                self._inputs(runs.x, below),
                runs.y[:, 0] - level.multiples @ below,
                scatter,
                lambda rows: self._fit(runs[rows], multiples=level.multiples).kriging,
            )
        usual = runs[~outlying]
        if outlying.any():
            level = self._fit(usual)
        if usual.slopes is not None:
            level = self._with_derivatives(usual, level)
        x = runs.x[outlying]
        distances = KDTree(usual.x).query(x)[0]
        excess = runs.y[outlying, 0] - Cokriging((*self.levels, level)).read(x).means[-1]
        return replace(level, outliers=Outliers(np.hstack([x, runs.y[outlying]]), distances, excess))

    def _with_derivatives(self, runs: Runs, level: Level) -> Level:
        """Their error by each input is what the fit to the values alone cannot account for."""
        assert runs.slopes is not None
        rows, axes = np.nonzero(np.isfinite(runs.slopes[:, 0]))
        some = np.random.default_rng(0).permutation(len(rows))[: max(MOST_ROWS - len(runs), 100)]
        rows, axes = rows[some], axes[some]
        given = runs.slopes[rows, 0, axes]
        inputs = runs.x.shape[1]
        steps = np.where(runs.x[rows, axes] < 0.5, STEP, -STEP)
        moved = runs.x[rows] + steps[:, None] * np.eye(inputs)[axes]
        here, there = (Cokriging((*self.levels, level)).read(x) for x in (runs.x[rows], moved))
        expected = (there.means[-1] - here.means[-1]) / steps
        a, b = here.own[-1], there.own[-1]
        variances = (a.paired(a) + b.paired(b) - 2 * a.paired(b)) / STEP**2
        by_input = np.eye(inputs)[axes] / np.maximum(np.bincount(axes, minlength=inputs), 1)
        errors = np.sqrt(np.maximum(((given - expected) ** 2 - 4 * variances) @ by_input, 0))
        scatter = np.zeros(len(runs)) if runs.scatter is None else runs.scatter[:, 0]
        more = Runs.of(
            np.vstack([runs.x, moved]),
            np.r_[runs.y[:, 0], runs.y[rows, 0] + steps * given][:, None],
            np.r_[scatter, np.hypot(np.nan_to_num(scatter[rows]), STEP * errors[axes])][:, None],
        )
        factors = derivative_factors(given, expected, axes, errors)
        return replace(self._fit(more), derivative_factors=factors)

    def _means(self, x: Array) -> Array:
        return np.hstack([self.read(part).means for part in np.array_split(x, len(x) // 1000 + 1)])


def derivative_factors(given: Array, expected: Array, axes: Indices, errors: Array) -> Array:
    """By input: the least-squares factor on derivatives whose error is over half their size, or else NaN."""
    squares = np.bincount(axes, given**2, len(errors))
    wrong = 4 * errors**2 * np.bincount(axes, minlength=len(errors)) > squares
    overlaps = np.bincount(axes, given * expected, len(errors))
    values: Array = np.divide(
        overlaps, squares, out=np.full(len(errors), np.nan), where=wrong & (squares > 0)
    )
    return values


def _multiples(below: Array, y: Array, spreads: Array) -> Array:
    """Ridge regression, with one run's worth of belief that the level just below is the same quantity."""
    prior = np.eye(len(below))[-1:].sum(0)
    if len(y) < 3 or not len(below):
        return np.asarray(prior)
    scaled = (below - below.mean(1, keepdims=True)) / spreads[:, None]
    residuals = y - prior @ below
    noise = min(robust_spread(y) / spreads[-1], 1.0) ** 2
    gram = scaled @ scaled.T + (0.1 * noise + 1e-12) * np.eye(len(below))
    return np.asarray(prior + np.linalg.solve(gram, scaled @ residuals) / spreads)
