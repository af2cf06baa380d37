"""What commands accept as a model: a model file, or a study's folder."""

from pathlib import Path

from lofty.io.writing import check_target
from lofty.surrogate.loading import load
from lofty.surrogate.model import Surrogate

# Studies and plots are imported where they are used, so that predicting starts without them.


def is_study(path: Path) -> bool:
    """A folder that holds only a model stands for that model."""
    return path.is_dir() and ((path / "study.db").exists() or not (path / "model.npz").exists())


def open_model(path: Path) -> Surrogate:
    if is_study(path):
        from lofty.study.study import Study

        return Study.open(path).model  # Its model.npz may lag behind its runs.
    return load(path / "model.npz" if path.is_dir() else path)


def report(path: Path, test: Path | None, out: Path | None) -> Path:
    """Write the report, by default as report.html in the study's folder or beside the model.

    A model's report does not by default replace that of a study or a demo, which shows more.
    """
    from lofty.report.page import write_report

    folder = path if path.is_dir() else path.parent
    taken = not is_study(path) and all(
        (folder / name).exists() for name in ("runs.csv", "model.npz", "report.html")
    )
    out = out or folder / ("model-report.html" if taken else "report.html")
    check_target(out, ".html", [path, test or path])
    if is_study(path):
        from lofty.study.study import Study
        from lofty.workflows.study import write_study_report

        write_study_report(Study.open(path), out, test)
    else:
        write_report(open_model(path), out, test=test)
    return out
