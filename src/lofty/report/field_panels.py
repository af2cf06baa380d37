"""Drawing a field on one pair of axes: along its lines if it has a few, and otherwise as a map."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm

from lofty.arrays import Array, Indices
from lofty.fields.lines import Line, find_lines, is_airfoil
from lofty.names import plain
from lofty.report.panels import CHEAP, EXPENSIVE, INK, style
from lofty.surrogate.fields import FieldPrediction

MOST_LINES = 4
MOST_POINTS = 400
MOST_MAP_POINTS = 2_000


class Profile(NamedTuple):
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
    run: Profile,
    mean: Array,
    half: Array,
    cheap: Profile | None,
) -> None:
    """A prediction and half the width of its interval, beside a run that it was made without."""
    lines = drawn_lines(run.coords)
    if not lines:
        errors = Profile(mean - run.values, run.coords)
        _map(axes, names, f"{title}: error", errors, cmap="RdBu_r", norm=CenteredNorm())
        return
    style(axes, names[lines[0].axis], name, title)
    _banded(axes, lines, mean, mean - half, mean + half)
    for line in lines:
        label = "run" if line is lines[0] else None
        axes.plot(line.position, run.values[line.points], "o", color=INK, markersize=1.8, label=label)
    if cheap:
        for place, line in enumerate(comparable_lines(cheap.coords, lines)):
            label = None if place else "cheap level"
            values = cheap.values[line.points]
            axes.plot(line.position, values, "--", color=CHEAP[0], linewidth=1, label=label)
    if is_pressure(name):
        axes.invert_yaxis()
    axes.legend(frameon=False, fontsize=8)


def predicted(axes: Axes, name: str, title: str, field: FieldPrediction) -> None:
    """The first of the predictions, with its interval if it lies along lines."""
    coords = field.coords.reshape(len(field.coords), -1)
    if not (lines := drawn_lines(coords)):
        _map(axes, field.axes, title, Profile(field.values[0], coords), cmap="viridis")
        return
    style(axes, field.axes[lines[0].axis], name, title)
    _banded(axes, lines, field.values[0], field.lower[0], field.upper[0])
    if is_pressure(name):
        axes.invert_yaxis()


def _map(axes: Axes, names: tuple[str, ...], title: str, curve: Profile, **colours: Any) -> None:
    points, (across, up) = map_points(curve.coords)
    style(axes, names[across], names[up], title)
    places = curve.coords[points]
    dots = axes.scatter(
        places[:, across], places[:, up], c=curve.values[points], s=8, rasterized=True, **colours
    )
    axes.figure.colorbar(dots, ax=axes).ax.tick_params(labelsize=7)


def _banded(axes: Axes, lines: list[Line], mean: Array, lower: Array, upper: Array) -> None:
    for line in lines:
        at = line.points
        label = "predicted" if line is lines[0] else None
        axes.fill_between(line.position, lower[at], upper[at], color=EXPENSIVE, alpha=0.18, linewidth=0)
        axes.plot(line.position, mean[at], color=EXPENSIVE, linewidth=1.2, label=label)


def comparable_lines(coords: Array, lines: list[Line]) -> list[Line]:
    """A cheap level's lines, if they are of the same kind as the expensive level's."""
    own = drawn_lines(coords)
    return own if len(own) == len(lines) and is_airfoil(own) == is_airfoil(lines) else []
