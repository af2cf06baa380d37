"""The paper's Figure 5: each method's prediction of Forrester's function."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from lofty.arrays import Array
from lofty.errors import ExtrapolationWarning
from lofty.io.writing import replacing, write_csv
from lofty.paper.forrester import PAIRS
from lofty.paper.problems import get_problem
from lofty.paper.scoring import ALONE, RESCALED, score_table
from lofty.paper.trials import Trial

METHODS_1_TO_4 = ("mse", "msd", "atl-pool", "atl")
MARKERS = "s^D>v<p"
COLOURS = ("tab:red", "tab:blue", "tab:orange", "tab:purple", "tab:brown", "tab:cyan", "tab:pink")
CHEAP_STYLES: dict[str, dict[str, Any]] = {ALONE: {"linestyle": "--"}, RESCALED: {"linestyle": ":"}}


def write_figure5(
    folder: Path, methods: Sequence[str] | None = None, noise: float = 0.0
) -> tuple[Path, pd.DataFrame]:
    """One study of each method on each pair. Gives the picture's path, and the scores on Eq. 21.

    The expensive runs shown, and used by the baselines, are the last method's.
    """
    figure = Figure(figsize=(11, 7), layout="constrained")
    curves = []
    tables = []
    for case, (above, below) in zip(PAIRS, figure.subplots(2, 2, sharex=True).T, strict=True):
        problem = get_problem(case)
        predictions = dict[str, Array]()
        for method in methods or METHODS_1_TO_4:
            trial = Trial(case, method, seed=0, noise=noise)
            model = trial.model()
            with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
                predictions |= trial.predictions(model)
        predictions = dict(sorted(predictions.items(), key=lambda item: item[0] in CHEAP_STYLES))
        tables.append(score_table(problem.outputs, problem.test_y, predictions))
        x = problem.test_x[:, 0]
        true = problem.test_y[:, 0]
        runs = model.data.levels[-1]
        columns = {name: y[:, 0] for name, y in predictions.items()}
        curves.append(pd.DataFrame({"case": case, "x": x, "expensive function": true, **columns}))

        above.plot(x, true, color="tab:green", linewidth=3, label="expensive function")
        for place, (name, y) in enumerate(columns.items()):
            style = CHEAP_STYLES.get(name) or {"marker": MARKERS[place], "markevery": (6 * place, 25)}
            colour = "grey" if name in CHEAP_STYLES else COLOURS[place]
            above.plot(x, y, label=name, color=colour, linewidth=1, markersize=4, **style)
            below.plot(x, y - true, color=colour, linewidth=1, markersize=4, **style)
        above.plot(runs.x, runs.y, "ko", label=f"expensive runs of {model.method}")
        above.set(title="The paper's pair (Eq. 21)" if case == "forrester" else "The usual pair", ylabel="y")
        below.set_yscale("symlog", linthresh=1, linscale=2)
        below.set(xlabel="x", ylabel="error in y (logarithmic past ±1)")
        below.yaxis.set_major_formatter("{x:g}")
        below.grid(alpha=0.3)
    figure.legend(*above.get_legend_handles_labels(), loc="outside lower center", ncols=4)
    figure.suptitle("Forrester's function from 500 cheap and 10 expensive runs")
    write_csv(pd.concat(curves), folder / "forrester-predictions.csv")
    with replacing(path := folder / "forrester-predictions.png") as draft:
        figure.savefig(draft, dpi=110)
    return path, tables[0]
