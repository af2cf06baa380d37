"""Show a study's progress on standard error."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from lofty.progress import bars
from lofty.study.store.state import State, Status


@contextlib.contextmanager
def following(
    state: State, totals: Mapping[str, int | None], counted: Sequence[Status] = ("ok",), folders: bool = False
) -> Iterator[Callable[[], None]]:
    """A function that brings a bar for each level up to date, and says why each new failure failed."""
    shown = {level: {record.run for record in state.at(level, "failed")} for level in totals}
    with bars() as (report, say):

        def update() -> None:
            for level, total in totals.items():
                for record in (
                    state.at(level, "failed") if state.count(level, "failed") != len(shown[level]) else ()
                ):
                    if record.run not in shown[level]:
                        shown[level].add(record.run)
                        where = f"\nIts files are in {state.journal(record).folder}" if folders else ""
                        say(f"Run {record.run} ({level}) failed: {record.reason}{where}")
                report(level, state.count(level, *counted), total)

        yield update
