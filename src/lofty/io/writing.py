"""Writing files: whole or not at all, and safe to open in a spreadsheet."""

from __future__ import annotations

import csv
import math
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from lofty.errors import DataError

if TYPE_CHECKING:
    import pandas as pd

FORMULA_STARTS = ("=", "+", "-", "@")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
MESHES = (".vtu", ".vtk", ".vtp")
_KINDS = {".csv", ".npz", ".html", ".toml", ".db", ".pol"}


def check_target(path: Path, suffix: str, sources: Iterable[str | os.PathLike[str]]) -> None:
    """Before the work: refuse to write over one of its sources, or over a file of another kind."""
    if path.suffix.lower() in WORKBOOKS or (path.suffix.lower() in _KINDS - {suffix} and path.exists()):
        raise DataError(f"{path} is not a name for a {suffix} file. Use -o {path.with_suffix(suffix)}.")
    if path.is_file() and any(Path(source).exists() and path.samefile(source) for source in sources):
        raise DataError(
            f"{path} is read by this command, so it cannot also be written. Give -o another name."
        )


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A temporary path, with the same suffix, that takes the place of `path` once it is written."""
    given = Path(path)
    if given.is_dir():
        raise DataError(f"{given} is a folder. Give the name of a file to write.")
    if given.exists() and not given.is_file():
        yield given  # A pipe or a device must not be replaced.
        return
    target = given.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def writing_to(target: str | os.PathLike[str] | IO[str]) -> Iterator[IO[str]]:
    """A text stream: the one given, or one that replaces the file at a path."""
    if isinstance(target, str | os.PathLike):
        with replacing(target) as draft, draft.open("w", encoding="utf-8", newline="") as stream:
            yield stream
    else:
        yield target


def write_csv(frame: pd.DataFrame, target: str | os.PathLike[str] | IO[str], *, header: bool = True) -> None:
    """Write a table with every digit of its numbers, and with no text that a spreadsheet would run."""
    with writing_to(target) as stream:
        writer = csv.writer(stream, lineterminator="\n")
        if header:
            writer.writerow(map(_inert, frame.columns))
        if (
            all(kind == "float64" for kind in frame.dtypes)
            and frame.size
            and frame.abs().lt(math.inf).all(axis=None)
        ):
            stream.write(_number_lines(frame))
        else:
            cells = frame.astype(object).where(frame.notna(), "").to_numpy()
            writer.writerows(map(_inert, row) for row in cells)


def _number_lines(frame: pd.DataFrame) -> str:
    """A JSON writer finds the shortest exact digits several times faster than `repr` does."""
    from pydantic_core import to_json

    return to_json(frame.to_numpy().tolist())[2:-2].replace(b"],[", b"\n").decode() + "\n"


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\r", " ")
    return "'" + text if text.lstrip().startswith(FORMULA_STARTS) else text
