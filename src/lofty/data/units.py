"""Units: those that are written must agree, and the sizes of numbers hint at those that are not."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from lofty.arrays import Array
from lofty.data.roles import is_reynolds_number
from lofty.data.runs import Dataset
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import match, split_unit, unit_spelling
from lofty.space.space import Space

_SUSPECT_RATIO = 25.0
_FACTORS = {
    180 / np.pi: "degrees and radians",
    1e2: "per cent and fractions",
    1e3: "millimetres and metres",
    1e4: "drag counts and coefficients",
    1e6: "plain numbers and millions",
}


def written_units(table: Table, names: Sequence[str]) -> dict[str, str]:
    columns = zip(names, table.match(names), strict=True)
    return {name: table.unit(at) for name, at in columns if at is not None and table.unit(at)}


def in_units(
    table: Table, space: Space, outputs: Sequence[str] = (), units: Mapping[str, str] | None = None
) -> Table:
    """The table, once its units are seen to be those of the inputs and outputs, and under their names."""
    known = dict(units or {}) | {
        name: unit for name, unit in zip(space.names, space.units, strict=True) if unit
    }
    table = matched_units(table, {name: known.get(name, "") for name in (*space.names, *outputs)})
    for at, column in enumerate(table.match(space.names) if table.units else ()):
        # Degrees go without saying, and bounds of more than a full turn are not in radians.
        reach = max(-space.lower[at], space.upper[at])
        if column is not None and table.unit(column) == "rad" and 2 * np.pi < reach < np.inf:
            check_same_unit(table, column, known.get(space.names[at]) or "deg", space.names[at])
    return table


def matched_units(table: Table, units: Mapping[str, str]) -> Table:
    """The table, with a column such as `V (m/s)` renamed for a `V` that is known to be in m/s."""
    names = list(table.names)
    found = table.match(list(units))
    stems = ["" if at in found else split_unit(name)[0] for at, name in enumerate(names)]
    written = dict(table.units)
    for (name, unit), column in zip(units.items(), found, strict=True):
        stem = split_unit(name)[0]
        unit = split_unit(name)[1] or unit_spelling(unit)
        if column is None and (column := match([stem], stems, table.source)[0]) is not None:
            if not (unit and table.unit(column)):
                raise DataError(
                    f"{table.source} has no column {name!r}. Did you mean {names[column]!r}? If they are in "
                    "the same unit, give them one name. If not, convert one."
                )
            names[column] = name
            written[name] = unit
        if column is not None:
            check_same_unit(table, column, unit, name)
    return table if tuple(names) == table.names else replace(table, names=tuple(names), units=written)


def units_differ(one: str, other: str) -> bool:
    """Whether both are written, and differ in more than spelling."""
    one, other = (unit_spelling(unit).replace("^", "").casefold() for unit in (one, other))
    return bool(one and other and one != other)


def check_same_unit(table: Table, column: int, unit: str, name: str) -> None:
    own = table.unit(column)
    if units_differ(own, unit):
        raise DataError(
            f"{table.source} gives {table.names[column]} in [{own}], but elsewhere {name} is in [{unit}]. "
            f"Convert it to [{unit}]."
        )


def unit_warnings(data: Dataset) -> Iterator[str]:
    """A sentence for each column whose size in a cheap level is far from that in the expensive one."""
    names = (*data.space.names, *data.outputs)
    *cheap, expensive = (np.fmax.reduce(np.abs(np.c_[runs.x, runs.y]), initial=0.0) for runs in data.levels)
    for source, sizes in zip(data.level_names, cheap, strict=False):
        for name, size, true_size in zip(names, sizes, expensive, strict=True):
            small, large = sorted((size, true_size))
            # One or two runs may lie near zero by chance.
            telling = true_size > size or len(data.levels[-1]) > 2
            if telling and small > 0 and large > _SUSPECT_RATIO * small:
                factor = min(_FACTORS, key=lambda factor: abs(np.log(large) - np.log(small * factor)))
                yield (
                    f"{name} reaches {size:.3g} in {source} but {true_size:.3g} in {data.level_names[-1]}. "
                    f"Are they in different units, such as {_FACTORS[factor]}?"
                )


def spans_decades(name: str, column: Array) -> bool:
    """Whether an input is positive, and far likelier to be spread evenly in its logarithm than in itself."""
    if not 0 < 10 * np.nanmin(column) <= np.nanmax(column):
        return False
    values = np.unique(column[np.isfinite(column)])
    logs = np.log(values)
    evidence = np.sum(np.log(np.ptp(values) / np.ptp(logs)) - logs)
    even = np.abs((logs - logs[0]) / np.ptp(logs) - np.linspace(0, 1, len(logs))).max() < 0.3
    return bool(even and evidence > (0 if is_reynolds_number(name) else 5))
