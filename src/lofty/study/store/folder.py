"""A study's folder: who may start runs in it, and the copies that are kept there for people to read."""

import contextlib
import time
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

from lofty.errors import DataError, DataWarning, LoftyError
from lofty.solvers.job import minding_disk

STORE = "study.db"
BESIDE = ("runs", "runs.csv", "model.npz", "report.html")
"""What else a study writes in its folder."""
ABANDONED = 60.0
"""Seconds after which the draft of a file is taken to have been left by a kill."""


@contextlib.contextmanager
def driving(folder: Path) -> Iterator[None]:
    """Be the only one who starts runs in a study's folder. The lock ends with the process."""
    from filelock import FileLock

    if folder.exists() and not folder.is_dir():
        raise DataError(f"{folder} is a file. A study needs a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder.resolve() / ".lock", is_singleton=True).acquire(blocking=False)
    except TimeoutError:
        raise LoftyError(
            f"Another lofty is making runs in {folder}. Wait for it, or stop it; "
            "`lofty status` shows how far it is."
        ) from None
    with held, minding_disk(folder):
        _remove_drafts(folder)
        yield
        _remove_drafts(folder)


def update_copy(path: Path, write: Callable[[Path], object]) -> bool:
    """Write a file that only repeats the store, and say whether that worked. No study stops for it."""
    try:
        with minding_disk(path.parent):
            if path.is_dir():
                raise IsADirectoryError(0, "it is a folder")
            write(path)
    except OSError as error:
        warnings.warn(
            f"{path} is out of date, since it cannot be replaced: {error.strerror or error}. Is it open in "
            "another program? The runs are stored, and lofty writes the file when it next can.",
            DataWarning,
            stacklevel=1,
        )
        return False
    return True


class Pace:
    """Repeats a chore when its subject has changed, in a twentieth of the time and `allowance` seconds.

    A chore that returns False is tried again.
    """

    def __init__(
        self, chore: Callable[[], bool], subject: Callable[[], object], allowance: float = 0.2
    ) -> None:
        self._chore = chore
        self._subject = subject
        self._due = time.monotonic() - 20 * allowance
        self._done = subject()

    def __call__(self) -> None:
        if (subject := self._subject()) != self._done and (start := time.monotonic()) >= self._due:
            if self._chore():
                self._done = subject
            self._due = max(self._due, start - 600) + 20 * (time.monotonic() - start)


def _remove_drafts(folder: Path) -> None:
    for draft in (path for name in (STORE, *BESIDE) for path in folder.glob(f".{'[0-9a-f]' * 8}-{name}*")):
        with contextlib.suppress(OSError):
            if draft.stat().st_mtime < time.time() - ABANDONED:
                draft.unlink()
