"""Opening what commands accept as a model: a model file, or a study's folder."""

from pathlib import Path

from lofty.data.writing import check_target
from lofty.study.study import Study
from lofty.surrogate.model import Surrogate, load


def open_model(path: Path) -> Surrogate:
    return study.model if (study := open_study(path)) else load(path / "model.npz" if path.is_dir() else path)


def open_study(path: Path) -> Study | None:
    """None for a model file, or a folder that holds only that."""
    if not path.is_dir() or ((path / "model.npz").exists() and not (path / "study.db").exists()):
        return None
    return Study.open(path)


def report(path: Path, test: str | None, out: Path | None) -> Path:
    """Write the report, by default as report.html in the study's folder or beside the model."""
    from lofty.report.page import write_report  # Predicting needs no Matplotlib.

    out = out or (path / "report.html" if path.is_dir() else path.with_name("report.html"))
    check_target(out, ".html", [path, test or path])
    study = open_study(path)
    write_report(
        study.model if study else open_model(path), out, test=test, runs=study.table() if study else None
    )
    return out
