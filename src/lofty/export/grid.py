"""The breakpoints of a table: those that the user gives, and enough others to meet the tolerance."""

import math
import shlex
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.interpolate import CubicSpline

from lofty.arrays import Array
from lofty.data.runs import Dataset
from lofty.errors import DataError
from lofty.export.model import Exportable, rms, scattered
from lofty.names import listed, locate
from lofty.space.space import Space

Grid = Mapping[str, Any] | Iterable[str] | str
"""By input, its breakpoints: numbers, choices, or text such as "-4:20:1". Or texts like "alpha=-4:20:1"."""
Along = Callable[[int, Array], Array]
"""The outputs at some sample points, with one input set to other values."""

MOST_CELLS = 10_000_000
MOST_CHOSEN_CELLS = 1_000_000
"""A larger table is written only if the user asks for each of its breakpoints."""
_AIM = 0.8
"""The share of the tolerance that is aimed at, since the error is estimated from a sample."""
_SAMPLES = 1024
_LINES = 16
_POINTS_IN_A_LINE = 129


def given_breakpoints(space: Space, grid: Grid | None) -> dict[int, Array]:
    """The user's breakpoints, by column. A grid that is too large is refused before any work."""
    if isinstance(grid, Mapping):
        pairs = list(grid.items())
    else:
        texts = [grid] if isinstance(grid, str) else [] if grid is None else list(grid)
        if bad := [text for text in texts if not isinstance(text, str) or "=" not in text]:
            raise DataError(f"Cannot read the grid {bad[0]!r}. Name the input, as in alpha=-4:20:1.")
        pairs = [text.partition("=")[::2] for text in texts]
    given: dict[int, Array] = {}
    for name, values in pairs:
        (at,) = locate([str(name).strip()], space.names, "The model", "input")
        if at in given:
            raise DataError(f"The grid names {space.names[at]} twice.")
        given[at] = _breakpoints(space, at, values)
    _check_size(math.prod(map(len, given.values())))
    return given


def choose_breakpoints(model: Exportable, given: dict[int, Array], tolerances: Array) -> list[Array]:
    """Breakpoints for every input. Those not given are refined until linear interpolation is close enough."""
    space = model.data.space
    axes = {at: np.array([space.lower[at]]) for at in np.flatnonzero(space.lower == space.upper).tolist()}
    axes |= {
        at: stops for at, stops in space.discrete.items() if not space.steps[at] or len(stops) <= 50
    } | given
    free = [at for at in range(len(space)) if at not in axes]
    settled = math.prod(map(len, axes.values()))
    chosen = [at for at in range(len(space)) if at not in given and space.lower[at] < space.upper[at]]
    _check_chosen_size(settled * 2 ** len(free), space, chosen)
    x = points_within(space, axes, _SAMPLES, seed=1)
    lines = {at: _Lines.through(model, x[:_LINES], at) for at in free}
    shares = {at: lines[at].curvature_shares(tolerances) for at in free}
    counts = dict.fromkeys(free, 2)

    def refine(along: Along, exact: Mapping[int, Array]) -> None:
        errors = {}
        changed = free
        while changed:
            for at in changed:
                axes[at] = _placed(model.data, at, shares[at], counts[at])
                errors[at] = (_interpolated(along, x[:, at], at, axes[at]) - exact[at]) / tolerances
            _check_chosen_size(math.prod(map(len, axes.values())), space, chosen)
            # To second order, the error of interpolating along all inputs is the sum of those along each.
            total = rms(np.sum(list(errors.values()), axis=0))
            if total.max() < _AIM:
                return
            own = {at: rms(errors[at])[total.argmax()] for at in free}
            changed = [max(own, key=own.__getitem__)]
            growth = np.clip(np.sqrt(own[changed[0]] / _AIM), 1.1, 3.0)
            counts[changed[0]] = math.ceil((counts[changed[0]] - 1) * growth) + 1

    def predicted(at: int, values: Array) -> Array:
        return np.asarray(model.predict(np.where(np.arange(len(space)) == at, values[:, None], x)))

    # Splines of a few lines do most of the work. The model itself then finds what those lines missed.
    refine(lambda at, values: lines[at](values), {at: lines[at](x[:, at]) for at in free})
    refine(predicted, dict.fromkeys(free, model.predict(x)))
    return [axes[at] for at in range(len(space))]


def with_baseline(axes: list[Array], baseline: Mapping[int, float], data: Dataset) -> list[Array]:
    """The breakpoints, with the baseline among them, and its mirror image if that lies within them."""
    axes = list(axes)
    for at, value in baseline.items():
        mirrored = data.symmetry and data.space.names[at] in data.symmetry.inputs
        within = axes[at][0] < -value < axes[at][-1]
        axes[at] = np.union1d(axes[at], [value, -value] if mirrored and within else [value]) + 0.0
    return axes


def points_within(space: Space, axes: Mapping[int, Array], count: int, seed: int) -> Array:
    """Random points, (count, inputs), that lie within these inputs' breakpoints and the others' bounds."""
    x = scattered(space, count, seed)
    rng = np.random.default_rng(seed + 1000)
    for at, points in axes.items():
        first, last = points[0], points[-1]
        if at in space.discrete:
            stops = space.discrete[at]
            between = stops[(first < stops) & (stops < last)]
            x[:, at] = rng.choice(points if space.choices[at] else np.union1d(points, between), count)
        else:
            share = rng.random(count)
            x[:, at] = first * (last / first) ** share if space.log[at] else first + (last - first) * share
    return x


def _breakpoints(space: Space, at: int, values: Any) -> Array:
    name = space.names[at]
    choices = space.choices[at]
    if isinstance(values, str):
        whole = values.strip() in choices
        values = [values] if whole or (":" in values and not choices) else values.split(",")
    items = np.ravel(values).tolist()
    points: list[float]
    if choices:
        points = [locate([str(item).strip()], choices, name, "choice")[0] for item in items]
    else:
        try:
            is_range = len(items) == 1 and ":" in str(items[0])
            points = _range(*map(float, items[0].split(":"))) if is_range else [*map(float, items)]
        except DataError:
            raise
        except (TypeError, ValueError):
            points = []
    if not len(points) or not np.isfinite(points).all():
        raise DataError(
            f"Cannot read the grid of {name}, {','.join(map(str, items[:9]))!r}. "
            "Give first:last:step, as in -4:20:1, or values, as in 0,5,15."
        )
    if space.log[at] and min(points) <= 0:
        raise DataError(f"{name} has a log scale, so its breakpoints must be above 0.")
    return np.unique(np.array(points, dtype=float))


def _range(first: float, last: float, step: float) -> Any:
    """From first to last, which is included even if the steps do not end on it."""
    if not step or not 0 <= (count := (last - first) / step) < math.inf:
        return []
    _check_size(int(count))
    points = first + step * np.arange(math.ceil(count - 1e-9))
    return np.append(np.round(points, 10 - math.floor(math.log10(abs(step)))) + 0.0, last)


def _check_chosen_size(cells: int, space: Space, chosen: list[int]) -> None:
    if chosen and cells > MOST_CHOSEN_CELLS:
        names = [space.names[at] for at in chosen]
        first = space.columns(space.lower[None])[names[0]][0]
        raise DataError(
            f"A table that meets the tolerance needs over {MOST_CHOSEN_CELLS:,} cells. Use --grid to hold or "
            f"thin out some of {listed(names)}, as in --grid {shlex.quote(f'{names[0]}={first}')}, or export "
            "code (.c or .onnx). For a table that large, give the breakpoints of every input."
        )


def _check_size(cells: int) -> None:
    if cells > MOST_CELLS:
        raise DataError(f"The grid has over {MOST_CELLS:,} cells, which is lofty's limit. Take longer steps.")


def _line(space: Space, at: int) -> Array:
    spacing = np.geomspace if space.log[at] else np.linspace
    return np.asarray(spacing(space.lower[at], space.upper[at], _POINTS_IN_A_LINE))


@dataclass(frozen=True)
class _Lines:
    """The model along one input, through a few points."""

    x: Array
    y: Array
    """(points in a line, lines, outputs)."""

    @classmethod
    def through(cls, model: Exportable, x: Array, at: int) -> Self:
        line = _line(model.data.space, at)
        points = np.repeat(x[None], len(line), axis=0)
        points[..., at] = line[:, None]
        return cls(line, model.predict(points.reshape(-1, x.shape[1])).reshape(len(line), len(x), -1))

    def __call__(self, values: Array) -> Array:
        """(values, outputs), by a spline. The values take the lines in turn."""
        rows = np.arange(len(values))
        return np.asarray(CubicSpline(self.x, self.y)(values)[rows, rows % self.y.shape[1]])

    def curvature_shares(self, tolerances: Array) -> Array:
        """The share of the input's breakpoints that belong below each point of the line.

        The mean square error is least when their density follows the 0.4th power of the RMS curvature.
        """
        y = self.y / tolerances
        share = ((self.x[1:-1] - self.x[:-2]) / (self.x[2:] - self.x[:-2]))[:, None, None]
        off_the_chord = y[1:-1] - (1 - share) * y[:-2] - share * y[2:]
        density = np.pad(np.mean(off_the_chord**2, axis=(1, 2)) ** 0.2, 1, mode="edge")
        density += 0.1 * density.mean() + 1e-12  # The lines may have missed a bend.
        shares = np.append(0, np.cumsum(density[1:] + density[:-1]))
        return np.asarray(shares / shares[-1])


def _placed(data: Dataset, at: int, shares: Array, count: int) -> Array:
    """So many breakpoints, rounded to what a person would type."""
    space = data.space
    points = np.interp(np.linspace(0, 1, count), shares, _line(space, at))
    digits = -np.floor(np.log10(np.gradient(points) / 5)).astype(int)
    inner = np.array(
        [round(point, digit) for point, digit in zip(points.tolist(), digits.tolist(), strict=True)]
    )
    inner = inner[1:-1]
    if data.symmetry and space.names[at] in data.symmetry.inputs:
        # Mirrored breakpoints keep the symmetry between them too.
        longer_side = inner[inner * np.copysign(1, space.lower[at] + space.upper[at]) > 0]
        inner = np.concatenate([longer_side, -longer_side, [0.0, -space.lower[at], -space.upper[at]]])
    x = np.tile(space.lower, (len(inner) + 2, 1))
    x[:, at] = [space.lower[at], *inner, space.upper[at]]
    return np.unique(space.settable(np.clip(x, space.lower, space.upper))[:, at]) + 0.0


def _interpolated(along: Along, values: Array, at: int, points: Array) -> Array:
    cell = np.clip(np.searchsorted(points, values), 1, len(points) - 1)
    below, above = (along(at, points[end]) for end in (cell - 1, cell))
    share = (values - points[cell - 1]) / (points[cell] - points[cell - 1])
    return np.asarray(below + share[:, None] * (above - below))
