"""The report's plots, as Matplotlib figures. `outputs` and `inputs` choose some by name."""

import io
from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from lofty.names import as_names, locate
from lofty.report import panels
from lofty.report.findings import Findings
from lofty.surrogate.model import Surrogate

Names = str | Sequence[str] | None
PANEL_INCHES = (3.5, 2.9)
_MOST_ACROSS = 4


def parity(model: Surrogate, test: Any = None, *, outputs: Names = None) -> Figure:
    """The `model`'s predictions against true values, with 95 % intervals, for all `outputs` or those named.

    `test` is a table, a file or an (X, Y) pair of other expensive runs. Without it, they are cross-validated.
    """
    findings = Findings(model, test)
    compare = findings.held_out if test is None else findings.tested
    title = "Cross-validated" if test is None else "Test runs"

    def draw(axes: Axes, at: int) -> None:
        panels.parity(axes, compare(at), model.outputs[at], title, findings.spans_decades(at))

    return _each(model, outputs, draw)


def learning_curve(model: Surrogate, history: pd.DataFrame | None = None, *, outputs: Names = None) -> Figure:
    """The `model`'s error against the number of expensive runs, for all `outputs` or those named.

    `history` is a table with `runs` and each output's error. Without it, subsets of the runs are fitted.
    """
    findings = Findings(model, history=history)
    return _each(model, outputs, lambda axes, at: panels.learning(axes, findings, at))


def sensitivity(model: Surrogate, *, outputs: Names = None) -> Figure:
    """The `model`'s inputs ranked by Sobol index, for all `outputs` or those named."""
    findings = Findings(model)
    return _each(model, outputs, lambda axes, at: panels.sensitivity(axes, findings, at))


def slices(model: Surrogate, at: Any = None, *, outputs: Names = None, inputs: Names = None) -> Figure:
    """Every level of the `model` along each input, for all `outputs` and `inputs` or those named.

    The slices go through the point `at`, as in `{"twist": 0.5}`: by default, the most central expensive run.
    """
    findings = Findings(model, at=at)
    along = _positions(inputs, model.inputs, "input") if inputs or not findings.varying else findings.varying
    pairs = list(product(_positions(outputs, model.outputs, "output"), along))
    figure, grid = _grid(len(pairs), len(along) if 1 < len(along) <= 6 else _MOST_ACROSS)
    for axes, (output, column) in zip(grid, pairs, strict=True):
        panels.slice_along(axes, findings, output, column, legend=column == along[0])
    return figure


class _ShownFigure(Figure):
    """Notebooks show a plain Figure only once pyplot has been started."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def _each(model: Surrogate, outputs: Names, draw: Callable[[Axes, int], None]) -> Figure:
    """A panel for each chosen output."""
    chosen = _positions(outputs, model.outputs, "output")
    figure, grid = _grid(len(chosen))
    for axes, output in zip(grid, chosen, strict=True):
        draw(axes, output)
    return figure


def _grid(count: int, across: int = _MOST_ACROSS) -> tuple[Figure, list[Axes]]:
    columns = min(count, across)
    rows = -(-count // columns)
    figure = _ShownFigure(figsize=(PANEL_INCHES[0] * columns, PANEL_INCHES[1] * rows), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, place + 1) for place in range(count)]


def _positions(chosen: Names, names: Sequence[str], kind: str) -> list[int]:
    return locate(names if chosen is None else as_names(chosen, f"{kind}s"), names, "The model", kind)
