"""Which changes to a study's spec leave its stored runs meaningful."""

from dataclasses import replace

from lofty.errors import DataError
from lofty.names import listed, match
from lofty.space.space import Space
from lofty.study.spec.spec import Spec
from lofty.study.store.state import State


def check_continues(spec: Spec, state: State) -> None:
    """Raise if the stored runs would mean nothing under the spec."""
    old = state.notes.definition
    # Tables are read afresh, and runs that gave nothing cannot mislead.
    kept = [r for r in state.records.values() if r.origin != "table" and r.status in ("ok", "pending")]
    if not old or not kept:
        return
    if set(old["bounds"]) != set(spec.space.names):
        raise DataError(
            f"The study's runs were made with the inputs {listed(old['bounds'])}, not "
            f"{listed(spec.space.names)}. Put the inputs back (equal bounds fix one). Or start a new "
            "folder: a copy of runs.csv, with its columns mended, can be each level's `table`."
        )
    before = Space.from_bounds(old["bounds"])
    for name, value in spec.space.constants.items():
        lower = before.constants.get(name, value)
        if lower != value and all(r.point.get(name, value) != value for r in kept):
            raise DataError(
                f"The study's runs were made with {name} = {lower:g}, and say nothing about {value:g}. "
                "Put that back, give it bounds that hold both, or start a new folder."
            )
    for level in {record.level for record in kept}:
        if level not in spec.levels:
            raise DataError(
                f"The study has runs at level {level}, which is gone. Put it back, or start a new folder."
            )
        if set(was := old["sweep"].get(level, [])) != set(spec.swept(level)):
            raise DataError(
                f"The runs at level {level} were made with sweep = {was}. "
                "Put that back, or start a new folder."
            )
    for name in (name for name, log in zip(spec.space.names, spec.space.log, strict=True) if log):
        if any(row.get(name, 1) <= 0 for r in kept for row in (r.point, *r.rows)):
            raise DataError(f"{name} cannot have a log scale: the study has runs where it is 0 or less.")


def renumber_choices(spec: Spec, state: State) -> None:
    """Records hold a choice's position, which follows it when the list is changed."""
    if not state.notes.definition:
        return
    before, now = (
        Space.from_bounds(state.notes.definition["bounds"]),
        dict(zip(spec.space.names, spec.space.choices, strict=True)),
    )
    for name, old in zip(before.names, before.choices, strict=True):
        new = now.get(name, old)
        for record in [r for r in state.records.values() if name in r.point and new != old]:
            choice = old[int(record.point[name])] if old else f"{record.point[name]:g}"
            if (at := match([choice], new)[0]) is not None:
                state.put(replace(record, point=record.point | {name: float(at)}))
            elif record.origin == "table" or record.status == "failed":
                state.drop(record.run)  # Tables are read afresh, and a failure holds no result.
            else:
                raise DataError(
                    f"Run {record.run} has {name} = {choice}, which is not among its choices now. "
                    "Put that choice back, or start a new folder."
                )
