"""One study of one case, scored. Each finished trial is a file, so that a stopped job resumes."""

import hashlib
import multiprocessing
import time
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor, as_completed
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from lofty.arrays import Array
from lofty.errors import ExtrapolationWarning
from lofty.io.writing import write_csv
from lofty.networks.model import NetworkModel
from lofty.networks.options import NetworkOptions
from lofty.paper.problems import BATCH, get_problem
from lofty.paper.scoring import baselines, score_table
from lofty.study.study import Study
from lofty.surrogate.model import Surrogate

AT_ONCE = ("msd", "mse", "hk")
"""Table 2: these take their whole Latin hypercube in one round."""


@dataclass(frozen=True)
class Trial:
    case: str
    method: str
    seed: int
    options: NetworkOptions | None = None
    noise: float = 0.0

    def path(self, folder: Path) -> Path:
        settings = hashlib.blake2b(repr((self.options, self.noise)).encode(), digest_size=4).hexdigest()
        return folder / "trials" / self.method / f"{self.case}-{settings}-{self.seed}.csv"

    def model(self) -> Surrogate:
        problem = get_problem(self.case, self.noise)
        study = Study(
            bounds=problem.bounds,
            outputs=problem.outputs,
            initial=problem.runs["high"] if self.method in AT_ONCE else problem.initial,
            method=self.method,
            seed=self.seed,
            options=self.options,
        )
        study.run(problem.solvers, runs=problem.runs, batch=BATCH)
        return study.model

    def predictions(self, model: Surrogate) -> dict[str, Array]:
        """At the test points: the model's, and the baselines' from the same expensive runs."""
        problem = get_problem(self.case)
        runs = model.data.levels[-1]
        cheap = baselines(problem.cheap_at(runs.x), runs.y, problem.cheap_at(problem.test_x))
        return {self.method: model.predict(problem.test_x), **cheap}

    def scores(self) -> pd.DataFrame:
        problem = get_problem(self.case)
        started = time.process_time()
        model = self.model()
        seconds = time.process_time() - started
        with warnings.catch_warnings(action="ignore", category=ExtrapolationWarning):
            table = score_table(problem.outputs, problem.test_y, self.predictions(model))
            lower, upper = model.interval(problem.test_x)
        facts = {"coverage": np.mean((lower <= problem.test_y) & (problem.test_y <= upper), axis=0)}
        if isinstance(model.predictor, NetworkModel):
            facts["transferred"] = np.array([source is not None for source in model.predictor.sources], float)
        own = table["method"] == self.method
        for name, values in facts.items():
            table[name] = table["output"].map(dict(zip(problem.outputs, values, strict=True))).where(own)
        return table.assign(seed=self.seed, seconds=np.where(own, seconds, np.nan))


def run_trials(trials: Sequence[Trial], folder: Path, jobs: int) -> Iterator[Trial]:
    """Run the trials, and give each once it is saved."""
    if jobs == 1:
        yield from (_save(trial, folder) for trial in trials)
        return
    # A fresh interpreter for each worker, because JAX does not survive a fork.
    pool = ProcessPoolExecutor(jobs, multiprocessing.get_context("spawn"))
    try:
        futures = [pool.submit(_save, trial, folder) for trial in trials]
        yield from (future.result() for future in as_completed(futures))
    finally:
        pool.shutdown(cancel_futures=True)


def _save(trial: Trial, folder: Path) -> Trial:
    write_csv(trial.scores(), trial.path(folder))
    return trial
