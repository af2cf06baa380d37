"""Recognise a study's runs in results that people or spreadsheets have rounded."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.spatial import KDTree

from lofty.arrays import Array, Indices
from lofty.fields.packing import is_packed
from lofty.space.region import Region
from lofty.space.space import Space
from lofty.study.store.state import Record
from lofty.study.tables import columns

NEAR = 0.01
"""A result this close to a pending point, as a share of each range, settles it."""
DIGITS = range(6, 17)
"""How many significant digits a spreadsheet, or printf's %g, may keep of a number."""


def settled_by(region: Region, pending: Sequence[Record], told: Sequence[Record]) -> list[int]:
    """For each result, the pending run that it answers, or 0. The closest pairs are matched first.

    A result answers a run also from the stop that is nearest to it, and from its mirror image.
    """
    runs = [0] * len(told)
    if pending and told:
        gaps, nearest = _nearest(region.space, told, pending, partial(_as_set, region))
        free = set(range(len(pending)))
        for index in gaps.argsort():
            # A point that a solver is working on is not given away to a mere neighbour.
            reach = NEAR if pending[at := nearest[index]].origin == "hand" else 1e-9
            if at in free and gaps[index] <= reach:
                runs[index] = pending[at].run
                free.remove(at)
    return runs


def unrounded(space: Space, told: Sequence[Record], stored: Sequence[Record]) -> list[Record]:
    """The results, with the stored numbers in place of those that only lost digits in being saved again."""
    records = list(told)
    if told and stored:
        gaps, nearest = _nearest(space, told, stored)
        for index in np.flatnonzero(gaps < NEAR).tolist():
            new, old = told[index], stored[nearest[index]]
            if _agree(new.point, old.point):
                rows = [_restored(row, old.rows) for row in new.rows]
                records[index] = replace(new, point=_restored(new.point, [old.point]), rows=rows)
    return records


def _restored(new: dict[str, float], olds: Sequence[dict[str, float]]) -> dict[str, float]:
    old = next((old for old in olds if _agree(new, old)), {})
    return {name: old.get(name, value) for name, value in new.items()}


def _agree(new: dict[str, float], old: dict[str, float]) -> bool:
    return all(
        value == old[name]
        or (not is_packed(old[name]) and any(value == float(f"{old[name]:.{digits}g}") for digits in DIGITS))
        for name, value in new.items()
        if name in old
    )


def _as_set(region: Region, x: Array) -> Array:
    """Far outside the bounds, a value is near no stop."""
    within = abs(region.space.to_unit(x) - 0.5) < 0.55
    return region.folded(np.where(within, region.space.settable(x), x))


def _nearest(
    space: Space,
    records: Sequence[Record],
    among: Sequence[Record],
    moved: Callable[[Array], Array] = np.asarray,
) -> tuple[Array, Indices]:
    """How far each record is from the nearest of the others, in the unit box, and which that is."""
    these, those = (
        np.nan_to_num(space.to_unit(moved(columns((r.point for r in side), space.names))))
        for side in (records, among)
    )
    gaps, nearest = KDTree(those).query(these, p=np.inf)
    return np.asarray(gaps), np.asarray(nearest)
