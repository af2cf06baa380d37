"""Values such as 9999 that looked like marks of failure alone, and prove real among a level's other runs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lofty.arrays import Array
from lofty.data.failures import failure_marks
from lofty.solvers.outcome import Row
from lofty.study.spec.spec import Spec
from lofty.study.store.state import State
from lofty.study.tables import cells, columns


def known_outputs(spec: Spec, state: State, level: str) -> Array:
    """(rows, outputs), of the level's successful runs."""
    return columns((cells(row) for record in state.at(level, "ok") for row in record.rows), spec.outputs)


def fits_the_others(spec: Spec, state: State, level: str, rows: Sequence[Row]) -> bool:
    return not failure_marks(columns(map(cells, rows), spec.outputs), known_outputs(spec, state, level)).any()


def reconsider_marks(spec: Spec, state: State, level: str) -> None:
    """Give their results back to the runs whose values fit the others. Call it inside `editing`."""
    if not (marked := state.marked(level)):
        return
    values = columns((cells(row) for record in marked for row in record.marked), spec.outputs)
    runs = np.array([record.run for record in marked for _ in record.marked])
    failed = set(runs[failure_marks(values, known_outputs(spec, state, level)).any(axis=1)].tolist())
    for record in (record for record in marked if record.run not in failed):
        state.put(replace(record, status="ok", rows=record.marked, marked=[], reason="", excused=False))
