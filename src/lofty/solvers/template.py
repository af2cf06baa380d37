"""A case folder that is copied for each run, with `{{name}}` filled in."""

import hashlib
import os
import re
import shutil
import stat
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from lofty.data.names import listed, suggestion
from lofty.errors import DataError
from lofty.solvers.base import Point

_FIELD = re.compile(rb"\{\{ *([^{}\n]+?) *\}\}")


def as_text(value: float) -> str:
    """Every digit, and a whole number without its `.0`, as input files that want an integer need."""
    return repr(float(value)).removesuffix(".0")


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
            for name in {found.decode(errors="replace") for found in _FIELD.findall(_text(source))}:
                if name in inputs:
                    used.add(name)
                elif name.isidentifier() or re.split(r"\W", name)[0] in inputs:
                    raise DataError(
                        f"{source} has {{{{{name}}}}}, which is no input that this level is given."
                        f"{suggestion(name, inputs)} They are: {listed(inputs)}."
                    )
        return used

    def fill(self, point: Point, folder: Path) -> None:
        values = {name.encode(): as_text(value).encode() for name, value in point.items()}
        for inner, _, _ in os.walk(self.path, followlinks=True):
            (folder / Path(inner).relative_to(self.path)).mkdir(exist_ok=True)
        for source, place in self.files():
            if b"{{" in (text := _text(source)):
                (folder / place).write_bytes(_FIELD.sub(lambda found: values.get(found[1], found[0]), text))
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


def _text(path: Path) -> bytes:
    """The file's bytes, unless it is binary."""
    with path.open("rb") as file:
        start = file.read(8000)
        return b"" if b"\0" in start else start + file.read()
