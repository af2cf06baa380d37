"""Earlier campaigns on similar configurations: their rows by column name, and their way through the door."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from lofty.arrays import Array, Indices
from lofty.data import roles
from lofty.data.companions import companion_name
from lofty.data.points import Pair, input_cells, needed_inputs
from lofty.data.runs import Campaign, Dataset, MeshMeasure, Runs
from lofty.data.table import Table
from lofty.data.units import in_units, unit_warnings
from lofty.errors import DataError
from lofty.names import listed
from lofty.rows.intake import checked_rows
from lofty.rows.levels import separated
from lofty.rows.meshes import has_mesh, on_one_mesh
from lofty.rows.sources import one_table
from lofty.space.space import Space


@dataclass(frozen=True)
class Earlier:
    """A campaign as it was given, before it is held against the new inputs and outputs."""

    name: str
    levels: tuple[Table | Pair, ...]
    """Cheapest first."""
    inputs: tuple[str, ...] = ()
    """A model or a study says which they are. A table does not."""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, data: Dataset) -> Self:
        """The runs of a model or a study, without its own earlier campaigns. Of meshes, one is expensive."""
        *cheap, top = data.levels
        notes: list[str] = []
        if data.mesh and len(family := replace(data, earlier=()).direct):
            sizes = np.asarray(family.cell_size)
            rows = _one_mesh(name, sizes, data.mesh, data.space, notes)
            top = family[rows]
            size = sizes[rows].max()
            cheap = [runs for runs in cheap if runs.cell_size is None or (runs.cell_size > size).all()]
        tables = tuple(_table(name, runs, data) for runs in (*cheap, top))
        return cls(name, tables, data.space.names, tuple(notes))

    def tables(self, space: Space, outputs: Sequence[str]) -> list[Table]:
        """Its levels, with a name for each column."""
        levels, _ = separated(self.levels, [self.name] * len(self.levels), (*space.names, *outputs))
        return [one_table(level, space, outputs, self.name) for level in levels]


def checked_campaign(
    earlier: Earlier,
    space: Space,
    outputs: Sequence[str],
    units: Mapping[str, str],
    mesh: MeshMeasure | None,
    notes: list[str],
) -> Campaign:
    """Its successful runs, in the columns of the new model. It may lack outputs, but no input."""
    if not outputs:
        raise DataError("Earlier campaigns serve outputs that are single numbers, and here all are fields.")
    notes += earlier.notes
    try:
        tables = [in_units(table, space, outputs, units) for table in earlier.tables(space, outputs)]
        if mesh:
            tables = [_without_mesh(earlier.name, table, mesh, space, outputs, notes) for table in tables]
        _check_inputs(tables[-1], earlier.inputs, space, outputs)
        levels = [_runs(table, space, outputs) for table in tables]
    except DataError as error:
        raise DataError(f"The earlier campaign {earlier.name} cannot be used. {error}") from error
    if not len(levels[-1]):
        raise DataError(
            f"The earlier campaign {earlier.name} has no expensive run with a value of "
            f"{' or '.join(outputs[:5])}. Its columns are {listed(tables[-1].names)}."
        )
    return Campaign(earlier.name, tuple(runs for runs in levels if len(runs)))


def check_other_runs(data: Dataset) -> None:
    """Refuse a campaign that has all the new expensive runs, or only those. Constants are no sign of it."""
    for campaign in data.earlier:
        pairs = (
            [runs.output(at) for runs in (data.levels[-1], campaign.levels[-1])]
            for at in range(len(data.outputs))
        )
        varied = [
            list(map(_results, pair)) for pair in pairs if all(len(np.unique(runs.y)) > 1 for runs in pair)
        ]
        if varied and all(new <= old or old <= new for new, old in varied):
            raise DataError(
                f"The earlier campaign {campaign.name} holds the same runs as {data.level_names[-1]}. "
                "They would count twice. Leave it out, and give all runs of this configuration as levels."
            )


def campaign_warnings(data: Dataset) -> Iterator[str]:
    """Units that are not written show only in the sizes of the numbers."""
    fullest = int(np.argmax([len(runs) for runs in data.levels]))
    for campaign in data.earlier:
        names = (f"the earlier campaign {campaign.name}", data.level_names[fullest])
        levels = (campaign.levels[-1], data.levels[fullest])
        yield from unit_warnings(replace(data, level_names=names, levels=levels))


def _check_inputs(table: Table, own: Sequence[str], space: Space, outputs: Sequence[str]) -> None:
    needed = needed_inputs(space, space.completed(input_cells(table, space)))
    lacking = [name for name, at in zip(needed, table.match(needed), strict=True) if at is None]
    used = table.match([*space.names, *outputs])
    others = [
        name
        for at, name in enumerate(table.names)
        if at not in used
        and (name in own if own else roles.is_setting(name))
        and len(set(table.words(at)) - {""}) > 1
    ]
    if len(table) and (lacking or others):
        faults = [f"lacks {listed(lacking)}"] * bool(lacking) + [f"varies {listed(others)}"] * bool(others)
        raise DataError(
            f"It {' and '.join(faults)}, but the inputs here are {listed(space.names)}. Give it as a "
            "table with the same inputs."
        )


def _runs(table: Table, space: Space, outputs: Sequence[str]) -> Runs:
    """The rows that have a result, at choices that the new model has too."""
    if set(table.match(outputs)) == {None}:
        return Runs.of(np.empty((0, len(space))), np.empty((0, len(outputs))))
    x = input_cells(table, space)
    shared = np.ones(len(table), dtype=bool)
    for at, column in enumerate(table.match(space.names)):
        if space.choices[at] and column is not None:
            shared &= np.isfinite(x[:, at]) | (np.array(table.words(column)) == "")
    rows = checked_rows(table.rows(np.flatnonzero(shared)) if shared.any() else table, space, outputs, False)
    return rows.runs.outputs(list(range(len(outputs))))


def _one_mesh(name: str, sizes: Array, mesh: MeshMeasure, space: Space, notes: list[str]) -> Indices:
    rows = on_one_mesh(sizes, len(space))
    if len(rows) < len(sizes):
        notes.append(
            f"The earlier campaign {name} has {len(sizes)} runs on several meshes. The {len(rows)} at "
            f"{mesh.label(sizes[rows[0]])} are taken as its expensive level."
        )
    return rows


def _without_mesh(
    name: str, table: Table, mesh: MeshMeasure, space: Space, outputs: Sequence[str], notes: list[str]
) -> Table:
    if not has_mesh(table, mesh):
        return table
    column = table.locate([mesh.name])[0]
    given = table.values[:, column]
    results = table.values[:, [at for at in table.match(outputs) if at is not None]]
    finished = (given > 0) & np.isfinite(results).any(1)
    rows = _one_mesh(name, mesh.cell_size(np.where(finished, given, np.nan)), mesh, space, notes)
    return table.columns([at for at in range(len(table.names)) if at != column]).rows(rows)


def _results(runs: Runs) -> set[bytes]:
    """Each row, to the digits that a file keeps."""
    digits, powers = np.frexp(np.nan_to_num(np.hstack([runs.x, runs.y])))
    return {row.tobytes() for row in np.ldexp(digits.round(9), powers) + 0.0}


def _table(name: str, runs: Runs, data: Dataset) -> Table:
    space = data.space
    columns = space.columns(space.blanked(runs.x))
    for at, output in enumerate(data.outputs):
        columns[output] = runs.y[:, at]
        if runs.scatter is not None:
            columns[companion_name(output)] = runs.scatter[:, at]
        for by, input_name in enumerate(space.names):
            if runs.slopes is not None and np.isfinite(runs.slopes[:, at, by]).any():
                columns[companion_name(output, input_name)] = runs.slopes[:, at, by]
    return Table.of(columns, name, units=dict(zip(space.names, space.units, strict=True)))
