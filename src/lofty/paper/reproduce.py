"""Run the paper's experiments, and write their tables, figures and page."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from lofty.errors import DataError
from lofty.io.writing import replacing, write_csv
from lofty.paper.boxplots import box_plots
from lofty.paper.experiments import EXPERIMENTS, METHODS, Setting
from lofty.paper.figure5 import METHODS_1_TO_4, write_figure5
from lofty.paper.forrester import PAIRS
from lofty.paper.page import write_page
from lofty.paper.scoring import ALONE, RESCALED
from lofty.paper.trials import Trial, run_trials

MOST_REPEATS = 1000
MOST_JOBS = 8
"""By default. Each worker compiles for itself, and takes about half a gigabyte."""

Plan = list[tuple[Setting, Trial]]


def reproduce(
    folder: Path,
    names: Sequence[str] = (),
    *,
    repeats: int | None = None,
    methods: Sequence[str] = (),
    noise: float = 0.0,
    jobs: int | None = None,
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Path:
    """Run whichever trials are not yet in the folder, and give the page. No names or methods means all."""
    _check(names, repeats, methods, noise, jobs)
    plans = {name: list(_plan(name, repeats, methods or METHODS, noise)) for name in names or EXPERIMENTS}
    trials = dict.fromkeys(trial for plan in plans.values() for _, trial in plan)
    if not trials:
        raise DataError(
            f"These experiments do not use {', '.join(methods)}. Leave out the choice of methods."
        )
    folder.mkdir(parents=True, exist_ok=True)
    waiting = [trial for trial in trials if not trial.path(folder).exists()]
    jobs = max(min(jobs or min(os.cpu_count() or 1, MOST_JOBS), len(waiting)), 1)
    on_progress(len(trials) - len(waiting), len(trials))
    for count, _ in enumerate(run_trials(waiting, folder, jobs), start=1):
        on_progress(len(trials) - len(waiting) + count, len(trials))

    scores = {trial: pd.read_csv(trial.path(folder)) for trial in trials}
    results = {name: _gathered(plan, scores) for name, plan in plans.items() if plan}
    for name, rows in results.items():
        write_csv(rows, folder / f"{name}.csv")
        with replacing(folder / f"{name}.png") as draft:
            box_plots(EXPERIMENTS[name], rows).savefig(draft, dpi=100)
    if "forrester" in results:
        write_figure5(folder, [m for m in METHODS_1_TO_4 if m in methods] or methods, noise)
    return write_page(folder, results, sum(table["seconds"].max() for table in scores.values()))


def _check(
    names: Sequence[str], repeats: int | None, methods: Sequence[str], noise: float, jobs: int | None
) -> None:
    for kind, given, known in [("experiment", names, list(EXPERIMENTS)), ("method", methods, list(METHODS))]:
        if unknown := [name for name in given if name not in known]:
            raise DataError(f"There is no {kind} {unknown[0]!r}. Choose from: {', '.join(known)}.")
    if repeats is not None and not 1 <= repeats <= MOST_REPEATS:
        raise DataError(f"The repeats must be from 1 to {MOST_REPEATS:,}, not {repeats}.")
    if jobs is not None and jobs < 1:
        raise DataError(f"The jobs must be 1 or more, not {jobs}.")
    if not 0 <= noise < math.inf:
        raise DataError(f"The noise is a standard deviation, 0 or more, not {noise}.")


def _plan(
    name: str, repeats: int | None, methods: Sequence[str], noise: float
) -> Iterator[tuple[Setting, Trial]]:
    experiment = EXPERIMENTS[name]
    for case in experiment.cases:
        for setting in (setting for setting in experiment.settings if setting.method in methods):
            for seed in range(repeats or experiment.repeats):
                yield setting, Trial(case, setting.method, seed, setting.options, noise * (case in PAIRS))


def _gathered(plan: Plan, scores: dict[Trial, pd.DataFrame]) -> pd.DataFrame:
    """A row for each case, setting, output and seed. The baselines are those of `atl`'s expensive runs."""
    own = []
    cheap = []
    for setting, trial in plan:
        table = scores[trial].assign(case=trial.case, sweep=setting.sweep, setting=setting.label)
        is_cheap = table["method"].isin([ALONE, RESCALED])
        own.append(table[~is_cheap])
        if setting.label == "atl":
            cheap.append(table[is_cheap].assign(setting=table["method"]))
    rows = pd.concat(own + cheap, ignore_index=True)
    first = ["case", "sweep", "setting", "method", "output", "seed"]
    return rows[first + [name for name in rows if name not in first]]
