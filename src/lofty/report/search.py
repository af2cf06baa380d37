"""Plots of a search: the best run so far, and a Pareto front."""

from collections.abc import Sequence
from itertools import combinations

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PANEL_INCHES = (4.2, 3.3)
PREDICTED = "#d9822b"
MADE = "#1f5fa8"
OTHERS = "0.6"


def progress(axes: Axes, table: pd.DataFrame, objective: str, cost: str) -> None:
    """`table` is `SearchSummary.progress`."""
    feasible = table[table["feasible"]]
    others = table[~table["feasible"]]
    axes.step(table["cost"], table["best"], where="post", color=MADE, label="Best so far")
    axes.scatter(feasible["cost"], feasible["objective"], color=MADE, s=16, label="Feasible runs")
    if len(others):
        axes.scatter(others["cost"], others["objective"], color=OTHERS, marker="x", s=16, label="Infeasible")
    _finish(axes, cost, objective)


def front(
    axes: Axes,
    pair: Sequence[str],
    predicted: pd.DataFrame,
    best: pd.DataFrame | None = None,
    feasible: pd.DataFrame | None = None,
) -> None:
    """Two objectives of the model's front, of the runs on their own front, and of all feasible runs."""
    for table, label, colour, size in (
        (feasible, "Other feasible runs", OTHERS, 16),
        (predicted, "The model's front", PREDICTED, 9),
        (best, "Runs on the front", MADE, 30),
    ):
        if table is not None and len(table):
            axes.scatter(table[pair[0]], table[pair[1]], label=label, color=colour, s=size)
    _finish(axes, *pair)


def front_figure(predicted: pd.DataFrame) -> Figure:
    """A panel for each pair of objectives, which are the table's columns."""
    pairs = list(combinations(predicted.columns, 2))
    figure = Figure(figsize=(PANEL_INCHES[0] * len(pairs), PANEL_INCHES[1]), layout="constrained")
    for axes, pair in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        front(axes, pair, predicted)
    return figure


def _finish(axes: Axes, across: str, up: str) -> None:
    axes.set_xlabel(across, parse_math=False)
    axes.set_ylabel(up, parse_math=False)
    axes.spines[["top", "right"]].set_visible(False)
    if axes.collections:
        axes.legend(frameon=False, fontsize=8)
