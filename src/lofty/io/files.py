"""Reading one file, in whichever format it is."""

import io
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from lofty import limits
from lofty.errors import DataError
from lofty.io.formats import aerodyn, avl, curves, delimited, headings, histories, polars, tecplot, workbook
from lofty.io.writing import MESHES, WORKBOOKS

_FORMATS = [(kind.recognises, kind.read) for kind in (polars, tecplot, avl, aerodyn, curves, histories)]
_BYTES_TO_DETECT = 2**20
_LINES_TO_RECOGNISE = 60
_ROOM_FOR_HEADERS = 1_000


def split_sheet(path: Path) -> tuple[Path, str | None]:
    """The workbook and the sheet in `tunnel.xlsx#Run 2`."""
    book, _, sheet = path.name.rpartition("#")
    return (path.with_name(book), sheet) if book.lower().endswith(WORKBOOKS) else (path, None)


def read_blocks(path: Path) -> Iterator[pd.DataFrame]:
    """A file's table in one or more blocks, indexed by line. Only a block at a time is in memory."""
    path, sheet = split_sheet(path)
    if path.is_file() and workbook.recognises(path):
        yield workbook.read(path, sheet)
        return
    if path.suffix.lower() in MESHES:
        raise DataError(
            f"{path} is a mesh, which holds one run's fields and no table of runs. List the meshes in an "
            "inputs.csv beside them, with a column named file and a column for each input, and name the "
            "field, as in --field Cp (in Python, fields=['Cp'])."
        )
    lines = _lines(path)
    head = list(islice(lines, _LINES_TO_RECOGNISE))
    read = next((read for recognises, read in _FORMATS if recognises(head)), delimited.read)
    if read not in (delimited.read, histories.read):
        limits.check(path.stat().st_size, limits.POLAR_BYTES, "bytes in a polar or Tecplot file", str(path))
    states_values = read is delimited.read and any(headings.parse(line, 0).values for line in head)
    if states_values and (sections := headings.find_sections(enumerate(_lines(path), 1), str(path))):
        kept = ("\n" if at in sections.skipped else line for at, line in enumerate(chain(head, lines), 1))
        yield from (sections.with_values(block, str(path)) for block in read(kept, str(path)))
    else:
        yield from read(chain(head, lines), str(path))


def read_file(path: Path) -> pd.DataFrame:
    """A file's whole table, indexed by line."""
    limits.check(split_sheet(path)[0].stat().st_size, limits.TEXT_BYTES, "bytes", str(path))
    # Counting lines is far quicker than reading them.
    is_text = path.is_file() and not workbook.recognises(path)
    foreseen = _count_lines(path) - _ROOM_FOR_HEADERS if is_text else 0
    limits.check(foreseen, limits.ROWS, "rows", str(path))
    blocks = []
    rows = 0
    for block in read_blocks(path):
        blocks.append(block)
        rows += len(block)
        limits.check_table(max(rows, foreseen), block.shape[1], str(path))
    frame = pd.concat(blocks)
    unnamed = [not isinstance(name, str) or name.startswith("Unnamed: ") for name in frame]
    return frame.loc[:, ~(frame.isna().all().to_numpy() & unnamed | _copies(frame))]


def _copies(frame: pd.DataFrame) -> list[bool]:
    """The columns that repeat an earlier one in name and values, as Fluent's coordinates may."""
    first = {name: at for at, name in reversed(list(enumerate(frame)))}
    return [
        first[name] < at and frame.iloc[:, at].equals(frame.iloc[:, first[name]])
        for at, name in enumerate(frame)
    ]


def _count_lines(path: Path) -> int:
    with path.open("rb") as raw:
        return sum(chunk.count(b"\n") or chunk.count(b"\r") for chunk in iter(lambda: raw.read(2**20), b""))


def _encoding(path: Path) -> str:
    with path.open("rb") as raw:
        head = raw.read(_BYTES_TO_DETECT)
    if len(head) == _BYTES_TO_DETECT:
        head = head[: head.rfind(b"\n") // 2 * 2]  # No character is to be cut in two.
    allowed = ["utf_16", "utf_16_le", "utf_16_be"] if 4 * head.count(0) > len(head) else ["utf_8", "cp1252"]
    found = charset_normalizer.from_bytes(head, cp_isolation=allowed, threshold=10.0)
    # A few signs among numbers are too little to rank by, and text is never valid UTF-8 by chance.
    return max((match.encoding for match in found), key="utf_8".__eq__, default="utf_8")


def _lines(path: Path) -> Iterator[str]:
    with path.open("rb") as raw, io.TextIOWrapper(raw, _encoding(path), "replace") as text:
        while line := text.readline(limits.LINE_CHARACTERS + 1):
            if "\0" in line:
                raise DataError(f"{path} is not a text file or a spreadsheet. Save its table as CSV.")
            if len(line) > limits.LINE_CHARACTERS:
                limits.check(len(line), limits.LINE_CHARACTERS, "characters in one line", str(path))
            # Joined files carry a byte-order mark each, and DOS ended a file with Ctrl-Z.
            yield line.strip("\ufeff\x1a").replace("\u00a0", " ")
