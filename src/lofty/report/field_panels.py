"""Drawing a field on one pair of axes: along its lines if it has a few, and otherwise as a map."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from lofty.arrays import Array, Indices
from lofty.fields.lines import Line, find_lines, is_airfoil
from lofty.names import plain
from lofty.report.panels import CHEAP, EXPENSIVE, INK, style

MOST_LINES = 4
MOST_POINTS = 400
MOST_MAP_POINTS = 2_000


class Curve(NamedTuple):
    values: Array
    coords: Array


def is_pressure(name: str) -> bool:
    """Such a coefficient is drawn with suction upwards."""
    return plain(name) in ("cp", "c_p", "pressure_coefficient")


def drawn_lines(coords: Array) -> list[Line]:
    """The field's lines, thinned out. Empty if it is better drawn as a map."""
    lines = find_lines(coords)
    if len(lines) > MOST_LINES:
        return []
    every = slice(None, None, len(coords) // MOST_POINTS + 1)
    return [Line(line.label, line.axis, line.points[every], line.position[every]) for line in lines]


def map_points(coords: Array) -> tuple[Indices, list[int]]:
    """Some of the points, and the two coordinates along which they spread most."""
    points = np.random.default_rng(0).permutation(len(coords))[:MOST_MAP_POINTS]
    return np.sort(points), sorted(np.argsort(-np.ptp(coords, axis=0), kind="stable")[:2].tolist())


def against_run(
    axes: Axes,
    name: str,
    names: tuple[str, ...],
    title: str,
    run: Curve,
    mean: Array,
    half: Array,
    cheap: Curve | None,
) -> None:
    """A prediction and half the width of its interval, beside a run that it was made without."""
    lines = drawn_lines(run.coords)
    if not lines:
        points, (across, up) = map_points(run.coords)
        style(axes, names[across], names[up], f"{title}: error")
        errors = (mean - run.values)[points]
        reach = np.nanmax(abs(errors), initial=1e-300)
        x, y = run.coords[points, across], run.coords[points, up]
        dots = axes.scatter(x, y, c=errors, s=8, cmap="RdBu_r", vmin=-reach, vmax=reach, rasterized=True)
        axes.figure.colorbar(dots, ax=axes).ax.tick_params(labelsize=7)
        return
    style(axes, names[lines[0].axis], name, title)
    for line in lines:
        at, first = line.points, line is lines[0]
        axes.fill_between(
            line.position, (mean - half)[at], (mean + half)[at], color=EXPENSIVE, alpha=0.18, linewidth=0
        )
        axes.plot(
            line.position, mean[at], color=EXPENSIVE, linewidth=1.2, label="predicted" if first else None
        )
        axes.plot(
            line.position, run.values[at], "o", color=INK, markersize=1.8, label="run" if first else None
        )
    for place, line in enumerate(comparable_lines(cheap.coords, lines) if cheap else ()):
        assert cheap
        label = None if place else "cheap level"
        axes.plot(line.position, cheap.values[line.points], "--", color=CHEAP[0], linewidth=1, label=label)
    if is_pressure(name):
        axes.invert_yaxis()
    axes.legend(frameon=False, fontsize=8)


def comparable_lines(coords: Array, lines: list[Line]) -> list[Line]:
    """A cheap level's lines, if they are of the same kind as the expensive level's."""
    own = drawn_lines(coords)
    return own if len(own) == len(lines) and is_airfoil(own) == is_airfoil(lines) else []
