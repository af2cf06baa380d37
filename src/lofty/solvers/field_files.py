"""The files in which a command leaves its fields."""

import glob
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from lofty.solvers.base import Point
from lofty.solvers.template import filled

if TYPE_CHECKING:
    from lofty.data.fields import Field

_SWEPT = re.compile(r"\{([^{}]+)\}")


@dataclass(frozen=True)
class FieldFile:
    pattern: str
    """Within the run's folder. `{alpha}` stands for a swept input. Of several matches, the newest is read."""
    column: str
    coords: tuple[str, ...] = ()

    def files(self, folder: Path, row: Point | None = None) -> list[Path]:
        """Those of one row of a sweep, or of all."""
        pattern = _SWEPT.sub(
            lambda found: glob.escape(filled(found[1], row or {}) or "") or "*", self.pattern
        )
        found = [folder / pattern] if (folder / pattern).is_file() else folder.glob(pattern)
        return sorted(filter(Path.is_file, found), key=lambda path: (path.stat().st_mtime, path))

    def read(self, folder: Path, row: Point) -> "Field | None":
        from lofty.fields.files import read_field

        files = self.files(folder, row)
        return read_field(files[-1], self.column, self.coords) if files else None
