"""Plots of a search: the best run so far, and a Pareto front."""

from itertools import combinations

import pandas as pd
from matplotlib.figure import Figure

PANEL_INCHES = (4.2, 3.3)
PREDICTED, MADE = "#1f77b4", "#d95f02"


def front_figure(
    predicted: pd.DataFrame, best: pd.DataFrame | None = None, runs: pd.DataFrame | None = None
) -> Figure:
    """A panel for each pair of objectives, which are the tables' columns.

    `predicted` is the model's front, `best` the runs on their own front, and `runs` all that are feasible.
    """
    pairs = list(combinations(predicted.columns, 2))
    figure = Figure(figsize=(PANEL_INCHES[0] * len(pairs), PANEL_INCHES[1]), layout="constrained")
    layers = [
        (runs, {"label": "Other feasible runs", "color": "0.7", "s": 16}),
        (predicted, {"label": "The model's front", "color": PREDICTED, "s": 9}),
        (best, {"label": "Runs on the front", "color": MADE, "s": 30}),
    ]
    for axes, pair in zip(figure.subplots(1, len(pairs), squeeze=False)[0], pairs, strict=True):
        for table, style in layers:
            if table is not None and len(table):
                axes.scatter(table[pair[0]], table[pair[1]], **style)
        axes.set_xlabel(pair[0], parse_math=False)
        axes.set_ylabel(pair[1], parse_math=False)
    if best is not None and figure.axes[0].collections:
        figure.axes[0].legend(frameon=False, fontsize=8)
    return figure
