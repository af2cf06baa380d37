"""A field's runs, gathered level by level onto common points."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lofty import limits
from lofty.data.failures import failure_marks
from lofty.data.fields import FieldData, FieldRuns, Snapshot
from lofty.data.runs import Dataset, Runs
from lofty.errors import DataError
from lofty.fields.interpolation import common_points, on_points

LEAST_SHARE = 0.25
"""A run that has fewer of the points than this cannot be completed from the others."""

Snapshots = Mapping[str, Sequence[Snapshot | None]]
"""By output, the field of each of a level's rows."""


def with_fields(data: Dataset, snapshots: Sequence[Snapshots], notes: list[str]) -> Dataset:
    """The data with these outputs as fields, and without the rows that have no result.

    There are `snapshots` for each level. What was changed in them goes into the notes.
    """
    names = [name for name in data.outputs if any(name in level for level in snapshots)]
    scalars = [at for at, name in enumerate(data.outputs) if name not in names]
    levels = []
    for runs, fields in zip(data.levels, snapshots, strict=True):
        has_field = [[one is not None for one in column] for column in fields.values()]
        has_result = np.column_stack([np.isfinite(runs.y), *has_field]).any(axis=1)
        levels.append(runs[np.flatnonzero(has_result)].outputs(scalars))
    return replace(
        data,
        outputs=tuple(data.outputs[at] for at in scalars),
        levels=tuple(levels),
        fields=tuple(
            _gathered(data, name, [level.get(name, ()) for level in snapshots], notes) for name in names
        ),
    )


def _gathered(
    data: Dataset, name: str, columns: Sequence[Sequence[Snapshot | None]], notes: list[str]
) -> FieldData:
    levels = []
    for level, runs, column in zip(data.level_names, data.levels, columns, strict=True):
        if np.isfinite(runs.y[:, data.outputs.index(name)]).any():
            raise DataError(f"{name} in {level} is one number for each run, but is a field in another level.")
        rows = np.flatnonzero([one is not None for one in column])
        levels.append(_on_common_points(runs[rows], list(filter(None, column)), f"{name} in {level}", notes))
    coords = levels[-1].coords
    alike = [one for one in columns[-1] if one and one.coords.shape[1:] == coords.shape[1:]]
    mesh = next((one.mesh for one in alike if one.mesh and np.array_equal(one.coords, coords)), None)
    return FieldData(name, alike[0].axes if alike else ("x",), tuple(levels), mesh)


def _on_common_points(runs: Runs, snapshots: Sequence[Snapshot], what: str, notes: list[str]) -> FieldRuns:
    if not snapshots:
        return FieldRuns(runs.x, np.empty((0, 1)), np.zeros(1), runs.run)
    coords = common_points(snapshots)
    limits.check(len(coords) * len(runs.x), limits.FIELD_VALUES, "values (runs times points)", what)
    values = np.full((len(runs.x), len(coords)), np.nan)
    for row, snapshot in enumerate(snapshots):
        dead = ~np.isfinite(snapshot.values) | failure_marks(snapshot.values[:, None])[:, 0]
        if dead.all():
            continue
        moved = on_points(replace(snapshot, values=np.where(dead, np.nan, snapshot.values)), coords)
        if moved is None:
            raise DataError(
                f"{what} has coordinates of shape {snapshot.coords.shape} in one run and {coords.shape} in "
                "others. Give every run of a level the same kind of coordinates."
            )
        values[row] = moved
    if others := sum(not np.array_equal(one.coords, coords) for one in snapshots):
        notes.append(f"{what}: {others} of {len(values)} runs were put on {len(coords)} common points.")
    live = np.isfinite(values)
    kept = live.sum(axis=1) >= max(LEAST_SHARE * live.any(axis=0).sum(), 1)
    if not kept.all():
        notes.append(
            f"{what}: {(~kept).sum()} runs lack over {1 - LEAST_SHARE:.0%} of the points, and are skipped."
        )
    if not live[kept].all():
        notes.append(
            f"{what}: {(~live[kept]).sum()} missing values are filled in from the other runs and points."
        )
    # Sorted, so that the order of the runs does not change the model.
    order = np.lexsort([np.nansum(values, axis=1), *np.nan_to_num(runs.x).T[::-1]])
    return FieldRuns(runs.x, values, coords, runs.run)[order[kept[order]]]
