"""From a file to a model."""

import os
import warnings
from pathlib import Path

from lofty.errors import DataWarning
from lofty.surrogate.file import read_model
from lofty.surrogate.model import Surrogate, fit_dataset


def load(path: str | os.PathLike[str]) -> Surrogate:
    """Open a model that `Surrogate.save` wrote to `path`.

    If another version of lofty fitted it, and this one would not give the same answers, it is fitted
    again from the runs in the file, with a warning.
    """
    contents, fitted = read_model(Path(path))
    if fitted:
        return Surrogate(*contents, *fitted)
    warnings.warn(
        f"{path} was fitted by another version of lofty, so it is fitted again from its runs, and its "
        "predictions may move. Save it again to keep the new fit.",
        DataWarning,
        stacklevel=2,
    )
    return fit_dataset(*contents)


def load_if_fitted(path: Path) -> Surrogate | None:
    """The model in a file, unless it would have to be fitted again."""
    contents, fitted = read_model(path)
    return Surrogate(*contents, *fitted) if fitted else None
