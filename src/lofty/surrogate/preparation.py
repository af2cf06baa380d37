"""Put runs in the one form that models see, whatever order their rows and columns came in."""

import math
from dataclasses import replace

import numpy as np

from lofty.acquisition.designs import draw
from lofty.arrays import Array, Indices
from lofty.data.runs import Dataset, Runs
from lofty.discrepancy.encoding import Encoding
from lofty.space.region import Region
from lofty.space.space import Space

PROBES = 300


def in_unit_box(runs: Runs, space: Space) -> Runs:
    slopes = runs.slopes
    if slopes is not None:  # A derivative by an input that has no effect there says nothing.
        rates = space.unit_slope(runs.x)
        slopes = slopes / np.where(rates == 0, np.nan, rates)[:, None]
    return replace(runs, x=space.to_unit(runs.x), slopes=slopes)


def prepared(runs: Runs, space: Space, encoding: Encoding | None = None) -> tuple[Runs, Indices]:
    """The distinct rows, sorted and in the unit box; and where each given row went."""
    runs = in_unit_box(runs, space)
    runs = encoding.runs(runs) if encoding else runs
    parts = (part for part in (runs.x, runs.y, runs.scatter, runs.slopes, runs.cell_size) if part is not None)
    rows = np.hstack([part.reshape(len(part), math.prod(part.shape[1:])) for part in parts])
    rows[:, : runs.x.shape[1]] = runs.x.round(12)  # A mirror image may differ from a run by rounding alone.
    _, first, places = np.unique(
        np.nan_to_num(rows, nan=np.inf), axis=0, return_index=True, return_inverse=True
    )
    rounds = runs.round[first]
    np.minimum.at(rounds, places, runs.round)
    # Runs are numbered by where they first appear in the sorted rows.
    _, starts, labels = np.unique(runs.run[first], return_index=True, return_inverse=True)
    return replace(runs[first], run=starts.argsort().argsort()[labels], round=rounds), places


def choose_encoding(data: Dataset) -> Encoding:
    space, symmetry = data.space, data.symmetry
    columns: list[tuple[float, ...]] = []
    for at in _input_order(data):
        lower, upper, count = space.lower[at], space.upper[at], len(space.choices[at])
        if count > 2:
            columns += [(at, count - 1, -choice, 1, 1) for choice in range(count)]
        elif symmetry and space.names[at] in symmetry.inputs:
            # The box is widened to hold the mirror images too, with zero at its middle.
            start, end = (0.5 + np.array([lower, upper]) / (2 * max(abs(lower), abs(upper)) or 1.0)).tolist()
            columns.append((at, end - start or 1.0, start - 0.5 * (start == end), 0, -1))
        else:
            columns.append((at, 1, 0, 0, 1))
    inputs, stretches, shifts, marks, flips = np.array(columns, dtype=float).T
    parities = np.where(_odd(data), -1.0, 1.0)
    every = np.vstack([runs.y for levels in data.campaigns for runs in levels])
    signs = np.where(np.nanmedian(every, axis=0) < 0, -1.0, 1.0)
    return Encoding(inputs.astype(int), stretches, shifts, marks, flips, parities, signs)


def scattered_points(data: Dataset) -> Array:
    """Points of the unit box that stand for the whole space: they are settable, and meet the constraints."""
    space, rng = data.space, np.random.default_rng(0)
    if space.constraints:
        points = draw(PROBES, len(space), Region(space, np.zeros(len(space), dtype=bool)), rng)
        return np.resize(points, (PROBES, len(space)))
    points = np.empty((PROBES, len(space)))
    points[:, _input_order(data)] = rng.random(points.shape)
    for at, stops in space.discrete.items():
        if space.choices[at]:
            points[:, at] = np.floor(points[:, at] * len(stops)) / max(len(stops) - 1, 1)
    return space.to_unit(space.from_unit(points))


def _odd(data: Dataset) -> list[bool]:
    return [bool(data.symmetry and name in data.symmetry.odd) for name in data.outputs]


def _input_order(data: Dataset) -> list[int]:
    """By how strongly the outputs follow each input at the level with the most runs, and then by name."""
    runs = max(data.levels, key=len)
    x = np.nan_to_num(data.space.to_unit(runs.x) - 0.5)
    y = np.nan_to_num(runs.y / np.fmax.reduce(abs(runs.y), initial=1e-300))
    strengths = abs(x.T @ (y - y.mean(0))).sum(1) if len(runs) else np.zeros(x.shape[1])
    return sorted(range(x.shape[1]), key=lambda at: (-round(float(strengths[at]), 8), data.space.names[at]))
