"""The small study that `lofty init` writes."""

from pathlib import Path

from lofty.errors import DataError

FILES = ("study.toml", "models.py", "case/run.sh", "case/flow.cfg")


def write_starter(folder: Path) -> Path:
    """Write the study file and its two solvers, and return the former's path."""
    for name in FILES:
        if (folder / name).exists():
            raise DataError(f"{folder / name} exists, and is left alone. Give `lofty init` a new folder.")
    (folder / "case").mkdir(parents=True, exist_ok=True)
    for name in FILES:
        (folder / name).write_bytes((Path(__file__).parent / name).read_bytes())
    return folder / FILES[0]
