"""Reading a table from a file, a folder or a glob."""

import glob
import os
import warnings
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pandas as pd

from lofty import limits
from lofty.data.table import Table
from lofty.errors import DataError, DataWarning
from lofty.io.files import read_blocks, read_file, split_sheet
from lofty.io.folders import join
from lofty.names import suggestion

Source = str | os.PathLike[str]


def read(source: Source) -> pd.DataFrame:
    """The `source`, which is any file, folder or glob that `fit` accepts, as one DataFrame.

    A table without a header has its columns numbered from 0.
    """
    frame = _read(source)
    for message in frame.attrs.get("warnings", ()):
        warnings.warn(message, DataWarning, stacklevel=2)
    return frame.reset_index(drop=True)


def read_table(source: Source) -> Table:
    """Like `read`, as a Table whose errors name the file and the line."""
    return _as_table(_read(source), source)


def read_tables(source: Source) -> Iterator[Table]:
    """Like `read_table`, in blocks, so that one file of any length takes little memory."""
    files = _files(source)
    first_row = 1
    for block in read_blocks(files) if isinstance(files, Path) else [join(files, os.fspath(source))]:
        yield _as_table(block, source, first_row)
        first_row += len(block)


def is_there(source: Source) -> bool:
    try:
        _files(source)
    except DataError:
        return False
    return True


def _read(source: Source) -> pd.DataFrame:
    files = _files(source)
    return read_file(files) if isinstance(files, Path) else join(files, os.fspath(source))


def _files(source: Source) -> Path | list[Path]:
    if not isinstance(source, str | os.PathLike) or not os.fspath(source):
        raise DataError(f"Give the path of a file or a folder, or a glob, not {source!r:.60}.")
    path = Path(source).expanduser()
    if path.is_dir():
        return list(islice(path.iterdir(), limits.FILES + 1))
    if split_sheet(path)[0].exists():
        return path
    if matches := list(islice(glob.iglob(str(path), recursive=True), limits.FILES + 1)):  # noqa: PTH207
        return [Path(match) for match in matches]
    beside = (other.name for other in path.parent.iterdir()) if path.parent.is_dir() else ()
    raise DataError(f"There is no file {os.fspath(source)}.{suggestion(path.name, beside)}")


def _as_table(frame: pd.DataFrame, source: Source, first_row: int = 1) -> Table:
    return Table.of(
        frame,
        os.fspath(source),
        lines=frame.index,
        row_numbers=range(first_row, first_row + len(frame)),
        warnings=frame.attrs.get("warnings", ()),
    )
