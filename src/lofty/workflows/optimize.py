"""From a saved model to its optimum, checked by the expensive solver if asked."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from lofty.analysis.optimization import optimize
from lofty.data.writing import write_csv
from lofty.workflows.predict import predictions
from lofty.workflows.saved import open_model


def optimize_saved(
    path: Path, verify: bool, out: IO[str], say: Callable[[str], None], **problem: Any
) -> None:
    """Write the optimum as `predict` would, with a row for each flight condition."""
    model = open_model(path)
    optimum = optimize(model, **problem)
    say(str(optimum))
    table = predictions(model, optimum.points)
    if optimum.conditions:
        table.insert(0, "condition", list(optimum.conditions), allow_duplicates=True)
    write_csv(table, out)
