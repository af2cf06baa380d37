"""Joining many files into one table, without merging cases that differ."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from lofty import limits
from lofty.data.roles import LISTING, is_iteration
from lofty.data.table import Table
from lofty.data.units import matched_units
from lofty.errors import DataError
from lofty.infer.choices import holds_text
from lofty.io.files import read_file
from lofty.names import folded, listed, match

_NO_TABLE = re.compile(
    r"(\.|~\$|readme|licen[cs]e|notes?\b).*|thumbs\.db|desktop\.ini|.*~"
    r"|.*\.(md|rst|pdf|docx?|pptx?|html|png|jpe?g|svg|e?ps|py|m|sh|bat|ipynb|json|toml|ya?ml|cfg|log|bak|npz|zip)",
    re.IGNORECASE,
)

Values = dict[str, float | str]


def join(paths: Sequence[Path], source: str) -> pd.DataFrame:
    """The tables among `paths` as one, indexed by file and line."""
    limits.check(len(paths), limits.FILES, "files", source)
    listings = {folder: _listing(folder) for folder in {path.parent for path in paths}}
    paths = [
        path
        for path in sorted(paths)
        if path.is_file()
        and not _NO_TABLE.fullmatch(path.name)
        and not (path.name == LISTING and listings[path.parent])
    ]
    if not paths:
        raise DataError(
            f"{source} holds no tables. To look in subfolders, give a pattern such as 'polars/**/*.txt'."
        )
    limits.check(sum(path.stat().st_size for path in paths), limits.TEXT_BYTES, "bytes", source)
    frames = {}
    rows = 0
    for path in paths:
        frames[path] = read_file(path)
        rows += len(frames[path])
        limits.check_table(rows, frames[path].shape[1], source)
    if any("case" in frame.attrs for frame in frames.values()):
        # Airfoil coordinates are often kept beside their polars.
        frames = {path: frame for path, frame in frames.items() if not _is_outline(frame)}
    values = {path: _values(path, listings[path.parent], frame) for path, frame in frames.items()}
    _check_cases(frames, values)

    units: dict[str, str] = {}
    parts = {str(path): _renamed(_with(frame, values[path]), units, path) for path, frame in frames.items()}
    limits.check_table(sum(map(len, parts.values())), len(units), source)
    joined = pd.concat(parts)
    conditions, messages = (
        sorted({item for frame in frames.values() for item in frame.attrs.get(key, ())})
        for key in ("conditions", "warnings")
    )
    joined.attrs = {"conditions": conditions, "warnings": messages, "units": units}
    return joined


def _is_outline(frame: pd.DataFrame) -> bool:
    return frame.shape[1] == 2 and match(["alpha"], list(map(str, frame))) == [None]


def _listing(folder: Path) -> dict[str, Values]:
    path = folder / LISTING
    if not path.is_file():
        return {}
    frame = read_file(path)
    table = Table.of(frame, str(path), lines=frame.index)
    if (files := table.match(["file"])[0]) is None:
        return {}
    others = [column for column in range(len(table.names)) if column != files]
    names = [table.names[column] for column in others]
    listing = {}
    cells = [_listed_cells(frame, table, at) for at in others]
    for file, *row in zip(map(str, frame.iloc[:, files]), *cells, strict=True):
        if folded(file) in listing:
            raise DataError(f"{path} lists {file} twice.")
        listing[folded(file)] = dict(zip(names, row, strict=True))
    return listing


def _listed_cells(frame: pd.DataFrame, table: Table, column: int) -> Sequence[float | str]:
    if holds_text(table, column):
        return table.words(column)
    table.points([column])  # It raises for a cell that is no number.
    return list(frame.iloc[:, column])


def _values(path: Path, listing: dict[str, Values], frame: pd.DataFrame) -> Values:
    if not listing:
        return {}
    if folded(path.name) not in listing:
        raise DataError(
            f"{path.with_name(LISTING)} has no row for {path.name}. Add one, or move that file away."
        )
    if len(frame) > 1 and is_iteration(str(frame.columns[0])):
        raise DataError(
            f"{path} is a convergence history: its rows are iterations, not runs. "
            "Gather the converged values into one table, with a row for each run."
        )
    return listing[folded(path.name)]


def _with(frame: pd.DataFrame, values: Values) -> pd.DataFrame:
    """The frame with these values, which come first, and replace any columns of their names."""
    if not values:
        return frame
    replaced = match(list(values), list(map(str, frame)))
    kept = frame.iloc[:, [at for at in range(frame.shape[1]) if at not in replaced]]
    whole = pd.concat([pd.DataFrame(values, index=frame.index), kept], axis=1)
    whole.attrs = frame.attrs
    return whole


def _check_cases(frames: dict[Path, pd.DataFrame], values: dict[Path, Values]) -> None:
    """Polars whose headers differ must differ in their inputs too."""
    seen: dict[tuple[float | str, ...], Path] = {}
    for path, frame in frames.items():
        if case := frame.attrs.get("case"):
            other = seen.setdefault(tuple(values[path].values()), path)
            for name, setting in frames[other].attrs["case"].items():
                if case[name] != setting:
                    raise DataError(
                        f"{other} and {path} differ in {name} ({setting} and {case[name]}), so they are not "
                        f"one curve. Give each file its own input values in {path.with_name(LISTING)}: a "
                        "column named file, and a column for each input, such as airfoil, camber or Ncrit."
                    )


def _renamed(frame: pd.DataFrame, units: dict[str, str], path: Path) -> pd.DataFrame:
    """The frame under the names in `units`, to which its new columns are added with their units."""
    header = Table(
        str(path), tuple(map(str, frame)), np.empty((0, frame.shape[1])), units=frame.attrs.get("units", {})
    )
    header = matched_units(header, units)
    own = header.names
    names = list(units)
    if len(set(own)) < len(own):
        raise DataError(f"{path} has two columns of one name: {listed(own)}. Rename one.")
    found = match(own, names, str(path))
    if names and 2 * sum(at is not None for at in found) <= min(len(own), len(names)):
        raise DataError(
            f"{path} has the columns {listed(own)}, but the files before it have {listed(names)}. "
            "Give them the same names, or choose files with a pattern such as 'polars/*.txt'."
        )
    spelled = [name if at is None else names[at] for name, at in zip(own, found, strict=True)]
    units |= {name: header.unit(at) for at, name in enumerate(spelled) if not units.get(name)}
    return frame if all(isinstance(name, int) for name in frame) else frame.set_axis(spelled, axis=1)
