"""Which columns of a fit's tables are its inputs and its outputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from lofty import limits
from lofty.data import roles
from lofty.data.companions import companion_columns, unclear_errors
from lofty.data.failures import failure_reasons, finished
from lofty.data.points import Pair, as_cells, named_columns
from lofty.data.table import Table
from lofty.data.units import matched_units
from lofty.errors import DataError
from lofty.infer import checks
from lofty.infer.choices import choices_in, merged_cases
from lofty.infer.inputs import choose_inputs, remaining_results
from lofty.names import as_names, folded, listed, match, split_unit
from lofty.space.space import Space

Names = tuple[str, ...]


@dataclass(frozen=True)
class Columns:
    space: Space
    """An input whose bounds are still to be taken from the runs has infinite ones."""
    outputs: Names
    notes: Sequence[str]
    warnings: Sequence[str]


def name_columns(
    levels: Sequence[Table | Pair],
    inputs: Names,
    outputs: Names,
    group: str | None,
    declared: Space | None,
    implied: Names = (),
) -> Columns:
    """The inputs and outputs that were named, and where they were not, those that the levels show.

    A column that has one of the `implied` names is an input, whatever it looks like.
    """
    tables = [level for level in levels if isinstance(level, Table) and level.has_header]
    pairs = [level for level in reversed(levels) if not isinstance(level, Table)]
    inputs = inputs or next(filter(None, (_own_names(X, group, are_results=False) for X, _ in pairs)), ())
    outputs = outputs or next(filter(None, (_own_names(Y, group, are_results=True) for _, Y in pairs)), ())
    notes: list[str] = []
    messages: list[str] = []
    left_out: dict[str, str] = {}
    for level in (level for level in levels if isinstance(level, Table)):
        messages += level.warnings
        if not level.has_header:
            level.check_not_transposed(inputs + outputs)
    if tables:
        checks.check_not_expanded(tables)
        named_both = bool(inputs and outputs)
        candidates = [_candidates(table, inputs, outputs, group) for table in tables]
        top = candidates[-1]
        outputs = outputs or (remaining_results(top, inputs) if inputs else ())
        if not outputs:
            raise DataError(
                "Say which columns are the outputs, as in --outputs CL,CD (in Python, outputs=). "
                f"{top.source} has: {listed(tables[-1].names)}."
            )
        if tables[-1] is levels[-1]:
            if not len(top):
                raise DataError(
                    f"{top.source} has no rows of results. A model needs at least one expensive run."
                )
            top.locate(outputs)
        for table in tables:
            messages += _questions(table, inputs, outputs, named_both)
        if inputs:
            messages += merged_cases(candidates, inputs, outputs)
        else:
            inputs, left_out = choose_inputs(_in_one_spelling(candidates, outputs), outputs, implied)
            for table in candidates:
                if message := checks.files_disagree(table, inputs, outputs, surely=True):
                    raise DataError(
                        f"{message} If they are repeats of one case, say --inputs {','.join(inputs)} "
                        "(in Python, inputs=)."
                    )
        messages += filter(None, (checks.files_disagree(table, inputs, outputs) for table in candidates))
        notes += _left_out_notes(tables, inputs, outputs, group, left_out)
    elif pairs:
        inputs = inputs or _numbered("x", as_cells(pairs[0][0], "X"))
        outputs = outputs or _numbered("y", as_cells(pairs[0][1], "Y"))
    headless = [level.source for level in levels if isinstance(level, Table) and not level.has_header]
    if not inputs or not outputs:
        raise DataError(
            f"{headless[-1]} has no header. Add a line that names its columns, or name them all with "
            "--inputs and --outputs (in Python, inputs= and outputs=), in the file's order: inputs first."
        )
    notes += [
        f"{source} has no header. Its columns were taken as {listed(inputs + outputs)}."
        for source in headless
    ]
    limits.check(len(inputs), limits.INPUTS, "inputs", "The data")
    limits.check(
        len(outputs),
        limits.OUTPUTS,
        "outputs",
        "The data",
        "Give it fewer, or give taps and the like as one field.",
    )
    if both := [name for name in inputs if name in outputs]:
        raise DataError(
            f"{both[0]} is both an input and an output. Choose one, and give each level as its own argument."
        )
    named = [Table.of(columns, "X") for X, _ in pairs if (columns := named_columns(X)) is not None]
    return Columns(declared or _open_space(inputs, [*tables, *named]), outputs, notes, messages)


def _candidates(table: Table, inputs: Names, outputs: Names, group: str | None) -> Table:
    """The good rows, in the columns that may be inputs or outputs."""
    table = _with_field_sizes(finished(table, outputs)[0])
    table = table.rows(np.delete(np.arange(len(table)), list(failure_reasons(table, inputs + outputs))))
    aside = {
        *_about_results(table, inputs, outputs),
        *table.match(["level", "fidelity"][: 2 * _has_one_level(table)]),
    }
    if group and not roles.is_setting(group):
        aside |= set(table.match([group]))
    aside -= set(table.match(inputs + outputs))
    return (
        table.columns([at for at in range(len(table.names)) if at not in aside]) if aside - {None} else table
    )


def _about_results(table: Table, inputs: Names, outputs: Names) -> list[int]:
    """The columns of derivatives, and of the scatter of results and flight conditions.

    Beside any other input, as with `wind` and `wind_std`, such a column may well be an input too.
    """

    def is_result(column: int) -> bool:
        if outputs:
            return column in table.match(outputs) or roles.is_result(table.names[column])
        return column not in table.match(inputs)

    return [
        at
        for at, (owner, by) in companion_columns(table.names).items()
        if by or is_result(owner) or roles.is_setting(table.names[owner])
    ]


def _questions(table: Table, inputs: Names, outputs: Names, named_both: bool) -> list[str]:
    """About columns such as `CL_err`. They must be answered before lofty chooses any columns itself."""
    unclear = unclear_errors(table.names, outputs)
    named = table.match(inputs if inputs and not named_both else inputs + outputs)
    questions = [f"{table.source}: {question}" for at, question in unclear.items() if at not in named]
    if questions and not named_both:
        raise DataError(
            f"{questions[0]} To do without it, give both --inputs and --outputs (in Python, inputs= and "
            "outputs=)."
        )
    return [f"{question} As it is, it is left out." for question in questions]


def _left_out_notes(
    tables: Sequence[Table], inputs: Names, outputs: Names, group: str | None, reasons: Mapping[str, str]
) -> list[str]:
    """They name every column that the model does not use, with the reason if lofty chose the inputs."""
    alike = {why: [name for name in reasons if reasons[name] == why] for why in reasons.values()}
    parts = [
        f"{listed(names)} ({why}{'s' * (why in ('label', 'result') and len(names) > 1)})"
        for why, names in alike.items()
    ]
    notes = [f"Not taken as inputs: {'; '.join(parts)}."] if parts else []
    modelled = {split_unit(name)[0] for name in inputs + outputs}
    known = {folded(name) for name in (*reasons, *roles.VERDICTS, "level", "fidelity", group or "")}
    unused: dict[str, str] = {}
    for table in reversed(tables):
        results = table.match(outputs)
        used = {*results, *table.match(inputs)}
        used |= {at for at, (owner, _) in companion_columns(table.names).items() if owner in results}
        for at, name in enumerate(table.names):
            if at not in used and split_unit(name)[0] not in modelled and folded(name) not in known:
                unused.setdefault(folded(name), name)
    return [*notes, f"Not used: {listed(unused.values())}."] if unused else notes


def _with_field_sizes(table: Table) -> Table:
    """To see what a field depends on, its mean size in each run is enough."""
    if not table.fields:
        return table
    values = table.values.copy()
    for column, snapshots in table.fields.items():
        values[list(snapshots), column] = [np.nanmean(abs(one.values)) for one in snapshots.values()]
    return replace(table, values=values)


def _has_one_level(table: Table) -> bool:
    return all(at is None or len(set(table.words(at))) < 2 for at in table.match(["level", "fidelity"]))


def _in_one_spelling(tables: Sequence[Table], outputs: Names) -> list[Table]:
    """The tables, with a column that differs only in where its unit is written named as in the last."""
    top = tables[-1]
    wanted = top.match(outputs)
    units = {
        name: top.unit(at)
        for at, name in enumerate(top.names)
        if at in wanted or not (roles.is_label(name) or roles.is_result(name))
    }
    return [*(matched_units(table, units) for table in tables[:-1]), top]


def _open_space(inputs: Names, tables: Sequence[Table]) -> Space:
    choices = tuple(choices_in(tables, name) for name in inputs)
    counts = np.array([len(names) for names in choices])
    lower = np.where(counts, 0, -np.inf)
    upper = np.where(counts, counts - 1, np.inf)
    return Space(inputs, lower, upper, np.zeros(len(inputs), dtype=bool), choices=choices)


def _own_names(values: Any, group: str | None, are_results: bool) -> Names:
    if getattr(values, "ndim", 0) == 1 and isinstance(getattr(values, "name", None), str):
        return (values.name,)
    if (columns := named_columns(values)) is None:
        return ()
    names = as_names([str(name) for name in columns], "A table's header")
    aside = {
        *(companion_columns(names) if are_results else ()),
        *match(["status", "converged", *filter(None, [group])], names),
    }
    return tuple(name for at, name in enumerate(names) if at not in aside)


def _numbered(letter: str, cells: Any) -> Names:
    count = max(cells.shape[1], 1) if cells.ndim > 1 else 1
    return ("y",) if (letter, count) == ("y", 1) else tuple(f"{letter}{index + 1}" for index in range(count))
