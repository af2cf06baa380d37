"""A table as MATLAB's arrays."""

from pathlib import Path
from typing import Any

import numpy as np
from scipy import io

from lofty.export.identifiers import MATLAB_KEYWORDS, identifiers
from lofty.export.table import LookupTable, squeezed


def write_matlab(table: LookupTable, path: Path, about: list[str]) -> None:
    """A vector of breakpoints for each input, and arrays in the order of `ndgrid` for each output."""
    space = table.model.data.space
    outputs = table.model.data.outputs
    arrays = [*zip(space.names, table.axes, strict=True), *table.columns()]
    for at, name in enumerate(outputs if table.draws else ()):
        arrays.append((f"{name}_draws", np.moveaxis(table.dispersed[:, at], 0, -1)))
    given = [name for name, _ in arrays]
    names = identifiers(given, taken=["inputs", "outputs", "about", *MATLAB_KEYWORDS.split()])
    variables: dict[str, Any] = {new: squeezed(y) for new, (_, y) in zip(names, arrays, strict=True)}
    texts = {
        "inputs": [names[at] for at in table.varying],
        "outputs": [names[given.index(name)] for name in outputs],
        "about": about
        + [f"{old} is called {new}." for old, new in zip(given, names, strict=True) if old != new],
    }
    variables |= {key: np.array(lines, dtype=object) for key, lines in texts.items()}
    with path.open("wb") as file:
        io.savemat(file, variables, oned_as="column")
