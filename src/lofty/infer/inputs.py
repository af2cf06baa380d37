"""Choosing the inputs among the columns of tables, when the user has not named them."""

from collections.abc import Collection, Sequence

import numpy as np

from lofty import limits
from lofty.arrays import Array
from lofty.data import roles
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.infer.choices import holds_text, text_inputs
from lofty.infer.dependence import explained_share, is_evenly_spread
from lofty.names import listed, match

_UNRELATED = 0.25
_EXPLAINED = 0.95
"""A column is taken to follow from others if they predict this share of its variance, on held-out rows."""


def choose_inputs(
    tables: Sequence[Table], outputs: Sequence[str], implied: Sequence[str] = ()
) -> tuple[tuple[str, ...], dict[str, str]]:
    """The inputs, and why each other column was left out. Raises where a person would have to ask."""
    expensive = tables[-1]
    known = _as_spelled(tables, implied)
    taken = expensive.match([*outputs, *known])
    left_out: dict[str, str] = {}
    inputs = []
    for column, name in enumerate(expensive.names):
        if column not in taken:
            reason = (
                _no_input(expensive, column)
                or _constant(tables, column)
                or _beside_a_setting(expensive, column)
            )
            if reason:
                left_out[name] = reason
            else:
                inputs.append(name)
        elif name in known and np.isfinite(expensive.values[:, column]).all():
            inputs.append(name)  # It is not in question, but the others are judged beside it.
    for name in list(inputs):
        if name not in known and _counts_rows(tables, name, inputs):
            inputs.remove(name)
            left_out[name] = "counts the rows"
    choices = text_inputs(tables, list(dict.fromkeys([*inputs, *known])), outputs)
    if not inputs and not choices and not known:
        raise DataError(
            f"No column of {expensive.source} looks like an input. It has: {listed(expensive.names)}. "
            "Name the inputs with --inputs (in Python, inputs=)."
        )
    limits.check(len(inputs), limits.INPUTS, "inputs", expensive.source)

    guessed = [name for name in inputs if name not in known]
    objections = {name: why for name in guessed if (why := _objection(tables, name, inputs, outputs))}
    for name in (name for name, why in left_out.items() if why == "result"):
        is_field = expensive.names.index(name) in expensive.fields
        if not is_field and _stands_among_inputs(tables, name, inputs, outputs):
            objections[name] = "is usually a result, but here it stands among the inputs"
    if objections:
        likely = ",".join(
            name for name in dict.fromkeys([*inputs, *choices, *known]) if name not in objections
        )
        raise DataError(
            f"Cannot tell which columns of {expensive.source} are inputs: "
            + "; ".join(f"{name} {why}" for name, why in list(objections.items())[:5])
            + f". Name them, as in --inputs {likely or inputs[0]} (in Python, inputs=)."
        )
    inputs = [
        name for name in dict.fromkeys([*expensive.names, *known]) if name in (*inputs, *choices, *known)
    ]
    left_out = {name: why for name, why in left_out.items() if name not in choices}
    for table in tables:
        _check_nothing_merges(table, expensive, inputs, outputs)
    return tuple(inputs), left_out


def _as_spelled(tables: Sequence[Table], names: Sequence[str]) -> list[str]:
    """Those of the names that are columns, as the most expensive level that has each spells it."""
    spellings = {
        name: table.names[at]
        for table in tables
        for name in names
        if (at := table.match([name])[0]) is not None
    }
    return list(dict.fromkeys(spellings.values()))


def remaining_results(table: Table, inputs: Sequence[str]) -> tuple[str, ...]:
    """The outputs, when only the inputs are named: the other columns of numbers."""
    taken = table.locate(inputs)
    return tuple(
        name
        for column, name in enumerate(table.names)
        if column not in taken and _no_input(table, column) in (None, "result") and not roles.is_setting(name)
    )


def _no_input(table: Table, column: int) -> str | None:
    name = table.names[column]
    numbers = np.isfinite(table.values[:, column]).sum()
    if column in table.fields:
        return "result"
    if roles.is_label(name):
        return "label"
    if holds_text(table, column):
        return "text"
    if not numbers and not roles.is_setting(name):
        return "empty"
    # Beside CDtot, E is the span efficiency, and no modulus.
    return (
        "result" if roles.is_result(name) or (name in ("E", "Ew", "e") and "CDtot" in table.names) else None
    )


def _constant(tables: Sequence[Table], column: int) -> str | None:
    """A column that never varies is kept only if every level states it, with the same value."""
    name = tables[-1].names[column]
    columns = [table.values[:, at] for table, at in _holders(tables, name)]
    if not all(len(values) and (values == values[0]).all() for values in columns):
        return None
    settings = list(dict.fromkeys(values[0] for values in columns))
    if len(settings) > 1:
        return f"constant in each level, but at {' and '.join(f'{value:g}' for value in settings)}"
    incidental = any(match([name], table.conditions) != [None] for table in tables)
    if incidental or (len(tables[-1]) > 1 and len(columns) < len(tables)):
        return f"always {settings[0]:g}"
    return None


def _beside_a_setting(table: Table, column: int) -> str | None:
    """The heading of each Reynolds number's polar may also give its stall angle, which is no input."""
    name = table.names[column]
    if name not in table.conditions or roles.is_setting(name):
        return None
    for first in (first for first in table.conditions[:1] if roles.is_setting(first)):
        if 1 < _distinct(table, [first]) == _distinct(table, [first, name]):
            return f"stated with each {first}"
    return None


def _counts_rows(tables: Sequence[Table], name: str, inputs: Sequence[str]) -> bool:
    """Whether a column steps up by one, nearly always, beside others that tell the rows apart already."""
    others = [other for other in inputs if other != name]
    if roles.is_setting(name) or not others or len(tables[-1]) < 3:
        return False
    columns = [table.values[:, at] for table, at in _holders(tables, name) if len(table) > 1]
    counting = all(_are_serial(values) and np.median(np.diff(values)) == 1 for values in columns)
    from_one = any(values[0] in (0, 1) for values in columns)
    return counting and from_one and _distinct(tables[-1], others) > 0.8 * len(tables[-1])


def _are_serial(values: Array) -> bool:
    whole = np.isfinite(values).all() and (values == np.round(values)).all()
    return bool(whole and len(np.unique(values)) == len(values))


def _objection(
    tables: Sequence[Table], name: str, inputs: Sequence[str], outputs: Sequence[str]
) -> str | None:
    """Why a column of numbers may not be an input."""
    if roles.is_setting(name) or len(inputs) == 1:
        return None
    if roles.is_iteration(name):
        return "may only say when a run was made, or how long it took"
    if name in tables[-1].conditions:
        return None
    holders = _holders(tables, name)
    table, at = max(holders, key=lambda holder: len(holder[0]))
    values = table.values[:, at]
    if not np.isfinite(values).all():
        return (
            None
            if table.text.get(at)
            else f"has empty cells in {table.source}, as a result might (an input needs `when` or `was`)"
        )
    dense_or_rising = np.ptp(values) < 1.5 * len(table) or (np.diff(values) > 0).all()
    serial = len(table) > 4 and dense_or_rising and _are_serial(values)
    if serial and _distinct(table, set(inputs) - {name}) == len(table):
        return "may be a run number or a date"
    earlier = [column for column in table.match(inputs) if column is not None and column < at]
    share = explained_share(table.values[:, earlier], values)
    chosen = _distinct(table, [name]) <= len(table) / 2 or (share < _UNRELATED and is_evenly_spread(values))
    if not chosen and all(_after_an_output(table, at, inputs, outputs) for table, at in holders):
        return "stands among the outputs, so it may be another result"
    if share > _EXPLAINED:
        return "follows from the columns before it, so it may be another result"
    if _differs_at_shared_points(holders, name, inputs):
        return "differs between the levels at the same points, so it may be another result"
    return None


def _after_an_output(table: Table, column: int, inputs: Sequence[str], outputs: Sequence[str]) -> bool:
    """Tables list their inputs together, so an output between two columns parts inputs from results."""
    first_input = min(at for at in table.match(inputs) if at is not None)
    results = {at for at, name in enumerate(table.names) if roles.is_result(name)} | set(table.match(outputs))
    return any(at is not None and first_input < at < column for at in results)


def _stands_among_inputs(
    tables: Sequence[Table], name: str, inputs: Sequence[str], outputs: Sequence[str]
) -> bool:
    """As CL does in a table of CL, Mach and CD."""
    table, at = max(_holders(tables, name), key=lambda holder: len(holder[0]))
    x, y = ([column for column in table.match(names) if column is not None] for names in (inputs, outputs))
    if not x or not at < max(x) < min(y, default=0):
        return False
    return explained_share(table.values[:, x], table.values[:, at]) < _EXPLAINED


def _differs_at_shared_points(holders: Sequence[tuple[Table, int]], name: str, inputs: Sequence[str]) -> bool:
    """Whether the levels were run at the same points, but for this column and those after it."""
    before = inputs[: inputs.index(name)]
    if len(holders) < 2 or not before or any(None in table.match(before) for table, _ in holders):
        return False
    if any(_distinct(table, before) < len(table) for table, _ in holders):
        return False
    cheap, expensive = (
        dict(
            zip(map(tuple, table.values[:, table.locate(before)].tolist()), table.values[:, at], strict=True)
        )
        for table, at in (holders[0], holders[-1])
    )
    shared = cheap.keys() & expensive.keys()
    differing = sum(not np.isclose(cheap[point], expensive[point], rtol=1e-4, atol=0) for point in shared)
    return len(shared) >= 3 and differing > len(shared) / 2 > len(expensive) / 4


def _check_nothing_merges(
    table: Table, expensive: Table, inputs: Sequence[str], outputs: Sequence[str]
) -> None:
    """Refuse to drop a column that says how a table's runs differ."""
    used = table.match([*inputs, *outputs])
    present = [name for name, at in zip(inputs, used, strict=False) if at is not None]
    merged = _distinct(table, present) < 0.75 * len(table)
    for column, name in enumerate(table.names):
        if column in used or _no_input(table, column):
            continue
        if _column(expensive, name, table) is None and _distinct(table, [name]) > 1:
            renamed = len(present) < len(inputs) and not _counts_rows([table], name, present)
            if merged or renamed or roles.is_setting(name):
                raise DataError(
                    f"{name} varies in {table.source}, but {expensive.source} has no such column. It has: "
                    f"{listed(expensive.names)}. If {name} is an input, give it that name in both. If not, "
                    f"say --inputs {','.join(inputs)} (in Python, inputs=)."
                )


def _holders(tables: Sequence[Table], name: str) -> list[tuple[Table, int]]:
    """The tables that have one of the expensive level's columns, and where."""
    return [(table, at) for table in tables if (at := _column(table, name, tables[-1])) is not None]


def _column(table: Table, name: str, home: Table) -> int | None:
    """Where `table` has the column that `home` calls `name`."""
    return home.names.index(name) if table is home else table.match([name])[0]


def _distinct(table: Table, names: Collection[str]) -> int:
    columns = [at for at in table.match(list(names)) if at is not None]
    return len(set(map(bytes, np.ascontiguousarray(table.columns(columns).coded_values())))) if columns else 1
