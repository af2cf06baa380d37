"""Recognise a study's runs in results that were measured, or that people or spreadsheets have rounded."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from lofty.arrays import Array, Mask
from lofty.space.region import Region
from lofty.space.space import NEAR, Space
from lofty.study.store.state import Record

DIGITS = range(6, 17)
"""How many significant digits a spreadsheet, or printf's %g, may keep of a number."""
COARSEST = 0.1
"""A number is taken for a rounded one only if rounding moves it by less than this share of its range."""
_NEIGHBOURS = 32


def coordinates(space: Space, records: Sequence[Record]) -> Array:
    """(records, inputs), in the user's units."""
    return space.completed(space.array(record.point for record in records))


def settled_by(region: Region, pending: Sequence[Record], told: Array, news: Mask) -> list[int]:
    """For each told point, the pending run that it answers, or 0. As many are matched as can be.

    A result answers a run whose point it gives, or gives rounded. If it is `news`, it need only be near
    that point or its mirror image, once its discrete inputs are at their nearest values.
    """
    if not pending or not len(told):
        return [0] * len(told)
    space = region.space
    asked = coordinates(region.space, pending)
    these, those = (np.nan_to_num(space.to_unit(_as_set(region, x))) for x in (told, asked))
    neighbours = range(1, min(_NEIGHBOURS, len(pending)) + 1)
    gaps, nearest = KDTree(those).query(these, neighbours, p=np.inf, distance_upper_bound=COARSEST)
    rows, ranks = np.nonzero(np.isfinite(gaps))
    runs = nearest[rows, ranks]
    gaps = gaps[rows, ranks]

    rounded = ~(abs(told[rows] - asked[runs]) > _half_units(space, told))
    near = (abs(these[rows] - those[runs]) <= NEAR) & news[rows, None]
    # A point that a solver is working on is not given away to a mere neighbour.
    by_hand = np.array([record.origin == "hand" for record in pending])[runs]
    fits = np.where(by_hand, (rounded | near).all(axis=1), (gaps <= 1e-9) & news[rows])

    # Each result also has a column of its own, which stands for no run and costs more than any gap.
    own = np.arange(len(told))
    costs = np.r_[1 + gaps[fits], np.where(news, 20.0, 10.0)]
    graph = sparse.csr_matrix((costs, (np.r_[rows[fits], own], np.r_[runs[fits], len(pending) + own])))
    return [
        pending[at].run if at < len(pending) else 0 for at in min_weight_full_bipartite_matching(graph)[1]
    ]


def unrounded(space: Space, told: Sequence[Record], stored: Sequence[Record]) -> list[Record]:
    """The results, with the stored numbers in place of those that only lost digits in being saved again."""
    records = list(told)
    if told and stored:
        these, those = (np.nan_to_num(space.to_unit(coordinates(space, side))) for side in (told, stored))
        gaps, nearest = map(np.asarray, KDTree(those).query(these, p=np.inf))
        for index in np.flatnonzero(gaps < NEAR).tolist():
            new = told[index]
            old = stored[nearest[index]]
            if _agree(new.point, old.point):
                rows = [_restored(row, old.rows) for row in new.rows]
                records[index] = replace(new, point=_restored(new.point, [old.point]), rows=rows)
    return records


def _half_units(space: Space, x: Array) -> Array:
    """For each input, half a unit of the last decimal that any of the points gives."""
    decimals = np.arange(16)
    exact = np.array([(np.isnan(x) | (x.round(count) == x)).all(axis=0) for count in decimals])
    halves = np.where(exact, 0.5 * 10.0 ** -decimals[:, None], 0).max(axis=0) * (1 + 1e-9)
    return np.where(halves < COARSEST * (space.upper - space.lower), halves, 0)


def _restored(new: dict[str, Any], olds: Sequence[dict[str, Any]]) -> dict[str, Any]:
    old = next((old for old in olds if _agree(new, old)), {})
    return {name: old.get(name, value) for name, value in new.items()}


def _agree(new: dict[str, Any], old: dict[str, Any]) -> bool:
    return all(
        value == old[name]
        or (not isinstance(old[name], str) and any(value == float(f"{old[name]:.{n}g}") for n in DIGITS))
        for name, value in new.items()
        if name in old
    )


def _as_set(region: Region, x: Array) -> Array:
    """Far outside the bounds, a value is near none that can be set."""
    within = abs(region.space.scaled(x) - 0.5) < 0.55
    return region.folded(np.where(within, region.space.settable(x), x))
