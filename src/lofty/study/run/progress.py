"""Show a study's progress on standard error."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence

from lofty.study.store.state import State, Status

Report = Callable[[str, int, int | None], None]
"""Takes a bar's name, how much is done, and of how much, if that is known."""


@contextlib.contextmanager
def bars() -> Iterator[tuple[Report, Callable[[str], None]]]:
    """Progress bars, and a way to print above them. In a log file, a line for each tenth."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    parts = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    tasks: dict[str, TaskID] = {}
    tenths: dict[str, int] = {}
    with Progress(
        *parts, console=console, disable=not console.is_terminal, redirect_stdout=False
    ) as progress:

        def report(name: str, done: int, total: int | None) -> None:
            if name not in tasks:
                tasks[name] = progress.add_task(name)
            progress.update(tasks[name], completed=done, total=total)
            tenth = done.bit_length() if total is None else 10 * done // max(total, 1)
            if not console.is_terminal and tenths.get(name) != tenth:
                tenths[name] = tenth
                console.print(f"{name}: {done}" + ("" if total is None else f" of {total}"))

        yield report, console.print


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
