"""Showing progress on standard error."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from typing import TypeVar

Report = Callable[[str, int, int | None], None]
"""Takes a bar's name, how much is done, and of how much, if that is known."""
Item = TypeVar("Item")

PATIENCE = 2.0
"""Seconds. A job that is done sooner shows nothing."""
_REPORT: ContextVar[Report | None] = ContextVar("report", default=None)


@contextmanager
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


@contextmanager
def shown_when_slow() -> Iterator[None]:
    """Show the stages of a job, once it has taken `PATIENCE` seconds. A job within another is part of it."""
    if _REPORT.get():
        yield
        return
    under_way: dict[str, tuple[int, int | None]] = {}
    displays: list[Report] = []
    lock = threading.Lock()

    def report(name: str, done: int, total: int | None) -> None:
        with lock:
            under_way[name] = done, total
            if done == total:
                del under_way[name]
            for display in displays:
                display(name, done, total)

    def begin() -> None:
        with lock:
            displays.append(stack.enter_context(bars())[0])
            for name, state in under_way.items():
                displays[0](name, *state)

    # A stage may be one long call, so the display cannot wait for its next report.
    timer = threading.Timer(PATIENCE, begin)
    with ExitStack() as stack:
        token = _REPORT.set(report)
        timer.start()
        try:
            yield
        finally:
            timer.cancel()
            timer.join()
            _REPORT.reset(token)


def counted(name: str, items: Sequence[Item]) -> Iterable[Item]:
    """The items, as a stage of the job that is being shown, if there is one."""
    report = _REPORT.get() or (lambda *_: None)
    for done, item in enumerate(items):
        report(name, done, len(items))
        yield item
    if items:
        report(name, len(items), len(items))


@contextmanager
def stage(name: str) -> Iterator[None]:
    """A stage that has no parts to count."""
    for _ in counted(name, [None]):
        yield
