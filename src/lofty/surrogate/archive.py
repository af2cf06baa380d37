"""A model file's container: a NumPy archive of arrays, with JSON that refers to them. Never pickle."""

import json
import math
import tokenize
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lofty import limits
from lofty.errors import DataError
from lofty.io.writing import replacing

MOST_BYTES = 4 * 2**30
_MOST_LAYOUT_BYTES = 20_000_000
_MOST_COMPRESSION = 100
"""lofty does not compress a model, and one that is zipped afterwards shrinks far less than this."""

DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, SyntaxError, tokenize.TokenError),
    *(ValueError, LookupError, TypeError, AttributeError, AssertionError, ArithmeticError),
)

Reader = Callable[[dict[str, str]], NDArray[Any]]
"""Gives the array that a reference in the layout stands for."""


def write_archive(path: Path, layout: dict[str, Any]) -> None:
    """Each array in the layout becomes a member of the archive, and a reference to it."""
    arrays: dict[str, Any] = {}
    names: dict[int, str] = {}

    def refer(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A model file cannot hold a {type(value).__name__}.")
        arrays[names.setdefault(id(value), f"array_{len(names)}")] = value
        return {"array": names[id(value)]}

    text = json.dumps(layout, default=refer)
    with replacing(path) as draft, draft.open("wb") as file:
        np.savez(file, layout=np.frombuffer(text.encode(), dtype=np.uint8), **arrays)
        if draft.stat().st_size > MOST_BYTES:
            raise DataError(
                f"{path} would be over {MOST_BYTES >> 30} GB, which lofty cannot open. "
                "Fit fewer outputs in each model."
            )


@contextmanager
def reading_archive(path: Path) -> Iterator[tuple[dict[str, Any], Reader]]:
    """The layout and its arrays. An error in putting them together is blamed on the file."""
    if not path.is_file():
        raise DataError(f"There is no model file {path}. Make one with `lofty fit` or `model.save`.")
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                array = cache(partial(_read_array, archive))
                yield _read_layout(archive, path), lambda reference: array(reference["array"])
        except DataError:
            raise
        except MemoryError:
            raise DataError(f"There is not enough memory to open {path}.") from None
        except DAMAGE as error:
            raise DataError(
                f"{path} is not a lofty model, or is cut short or damaged. Copy or fit it again."
            ) from error


def _read_layout(archive: zipfile.ZipFile, path: Path) -> dict[str, Any]:
    size = sum(entry.file_size for entry in archive.infolist())
    if size > min(MOST_BYTES, _MOST_COMPRESSION * path.stat().st_size):
        raise DataError(
            f"{path} unpacks to {size / 2**20:,.0f} MB, so it is not a lofty model: one is at most "
            f"{MOST_BYTES >> 30} GB, and {_MOST_COMPRESSION} times its size on disk."
        )
    if archive.getinfo("layout.npy").file_size > _MOST_LAYOUT_BYTES:
        raise ValueError("the layout is too long")
    return dict(json.loads(_read_array(archive, "layout").tobytes()))


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Numbers only. NumPy would set aside whatever room a header claims, so that is checked first."""
    entry = archive.getinfo(f"{name}.npy")
    with archive.open(entry) as member:
        np.lib.format.read_magic(member)
        shape, _, kind = np.lib.format.read_array_header_1_0(member)
        filled = member.tell() + math.prod(shape) * kind.itemsize == entry.file_size
        if kind.kind not in "fiub" or not filled or max(shape, default=0) > max(entry.file_size, limits.ROWS):
            raise ValueError(f"{name} is not the array that its header describes")
        member.seek(0)
        array: NDArray[Any] = np.lib.format.read_array(member, allow_pickle=False)
        return array
