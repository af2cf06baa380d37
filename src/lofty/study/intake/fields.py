"""Fields that were made outputs after their runs, and are still in those runs' folders."""

from dataclasses import replace

from lofty.errors import DataError, RunFailed
from lofty.fields.packing import field_cells
from lofty.study.run.dispatch import Dispatch


def add_fields(dispatch: Dispatch) -> None:
    """A run whose folder cannot be read stays as it is, and `lofty status` counts it."""
    state = dispatch.state
    outputs = dispatch.spec.outputs
    for level in dispatch.solvers if state.folder else ():
        for record in state.at(level, "ok"):
            if record.origin != "solver" or all(name in row for row in record.rows for name in outputs):
                continue
            read = dispatch.job(record).field_reader(state.journal(record).folder)
            try:
                rows = [row | field_cells(row, outputs, read) for row in record.rows]
            except (DataError, RunFailed, OSError, ValueError):
                continue
            if rows != record.rows:
                with state.editing():
                    if state.records.get(record.run) == record:
                        state.put(replace(record, rows=rows))
