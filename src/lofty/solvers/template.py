"""A case folder that is copied for each run, with `{{name}}` or `{{name:8.4f}}` filled in."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lofty.errors import DataError, RunFailed
from lofty.names import listed, suggestion
from lofty.solvers.base import Point

_FIELD = re.compile(rb"\{\{ *([^{}\n]+?) *\}\}")
_FORMAT = re.compile(r"[<>^]?[-+]?#?(?P<width>\d*)(\.(?P<digits>\d+)[eEfFgG]?|[deEfFgGs])?")
"""Those of Python's formats whose text a solver reads as the number meant."""


def split_field(field: str, inputs: Collection[str]) -> tuple[str, str]:
    """The name and the format in a field such as `alpha:8.4f`."""
    name, _, spec = field.rpartition(":")
    has_format = field not in inputs and name in inputs and spec and _FORMAT.fullmatch(spec)
    return (name, spec) if has_format else (field, "")


def filled(field: str, point: Point) -> str | None:
    """The text of a field, or None if it names no input."""
    name, spec = split_field(field, point)
    if name not in point:
        return None
    text = _formatted(point[name], spec)
    parts = _FORMAT.fullmatch(spec)
    assert parts is not None
    # A width with no room for its own digits, as in 1.3f, is not meant as a limit.
    if int(parts["digits"] or 0) + 1 < int(parts["width"] or 0) < len(text):
        raise RunFailed(f"{text} is too wide for the field {field}, and would shift the columns after it")
    return text


def rounded(point: Point, fields: Iterable[str]) -> Point:
    """The point as its fields write it. Of several formats for one input, the coarsest decides."""
    point = dict(point)
    for name, spec in 2 * sorted(split_field(field, point) for field in fields):
        if spec and not isinstance(point[name], str):
            point[name] = float(_formatted(point[name], spec))
    return point


def _formatted(value: float | str, spec: str) -> str:
    if isinstance(value, str):
        return format(value, spec)
    if spec.endswith("d"):
        return format(round(value), spec)
    if re.search("[.eEfFgG]", spec):
        return format(float(value), spec)
    # Every digit, and a whole number without its `.0`, as input files that want an integer need.
    spec = spec.removesuffix("s")
    return format(int(value) if repr(float(value)).endswith(".0") else float(value), spec)


@dataclass(frozen=True)
class Template:
    path: Path
    """A folder, or one file."""

    def files(self) -> Iterator[tuple[Path, Path]]:
        """Each file, and its place in a run's folder."""
        if self.path.is_file():
            yield self.path, Path(self.path.name)
        for folder, folders, names in os.walk(self.path, followlinks=True):
            folders.sort()
            yield from (
                (Path(folder, name), Path(folder, name).relative_to(self.path)) for name in sorted(names)
            )

    def fields(self, inputs: Sequence[str]) -> set[str]:
        """The inputs that it uses. A field that names none is refused."""
        if not self.path.exists():
            raise DataError(f"There is no template {self.path}. Paths are relative to the study file.")
        used = set()
        for source, _ in self.files():
            for name, _ in (split_field(field, inputs) for field in _fields_of(source)):
                if name in inputs:
                    used.add(name)
                elif name.partition(":")[0].strip() in inputs:
                    raise DataError(
                        f"{source} has {{{{{name}}}}}, whose format is unknown. Write one such as 8.4f, "
                        "12.5e or 5d, with no space at the colon."
                    )
                elif re.sub(r":[\d.]+[defg]$", "", name).isidentifier() or re.split(r"\W", name)[0] in inputs:
                    raise DataError(
                        f"{source} has {{{{{name}}}}}, which is no input that this level is given."
                        f"{suggestion(name, inputs)} They are: {listed(inputs)}."
                    )
        return used

    @cached_property
    def all_fields(self) -> set[str]:
        """What stands between each pair of double braces."""
        return {field for source, _ in self.files() for field in _fields_of(source)}

    def fill(self, point: Point, folder: Path) -> None:
        def replacement(found: re.Match[bytes]) -> bytes:
            text = filled(found[1].decode(errors="replace"), point)
            return found[0] if text is None else text.encode()

        for inner, _, _ in os.walk(self.path, followlinks=True):
            (folder / Path(inner).relative_to(self.path)).mkdir(exist_ok=True)
        for source, place in self.files():
            if b"{{" in (text := _text(source)):
                (folder / place).write_bytes(_FIELD.sub(replacement, text))
            else:
                shutil.copyfile(source, folder / place)
            (folder / place).chmod(source.stat().st_mode | stat.S_IWUSR)

    def digests(self) -> dict[str, str]:
        """A fingerprint of each file, but for the hidden ones and backups that editors leave."""
        digests = {}
        for source, place in self.files():
            if not any(
                part.startswith((".", "#", "__pycache__")) or part.endswith("~") for part in place.parts
            ):
                with source.open("rb") as file:
                    digests[place.as_posix()] = hashlib.file_digest(file, "sha256").hexdigest()[:16]
        return digests


def _fields_of(path: Path) -> set[str]:
    return {found.decode(errors="replace") for found in _FIELD.findall(_text(path))}


def _text(path: Path) -> bytes:
    """The file's bytes, unless it is binary."""
    with path.open("rb") as file:
        start = file.read(8000)
        return b"" if b"\0" in start else start + file.read()
