"""The speed of lofty: beside SMT on six problems, and by itself at its usual size and at ten times that.

Times are CPU seconds on one thread, so that other work on the machine matters little. Every contender is
warmed up first, and then gets the least of the same number of repeats.
"""

import argparse
import contextlib
import os
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from functools import cache, partial
from pathlib import Path

import numpy as np
import workloads
from contest import fit_to, unit_bounds
from peers import SmtMfk
from scipy.stats import gmean
from threadpoolctl import threadpool_limits
from workloads import PROBLEMS, design, fit_polars, polars, run_study

import lofty
from lofty.report.page import write_report

COMMAND = str(Path(sys.executable).with_name("lofty"))
MODELS = {}
"""By contender and problem, so that the rows of one run share their fits."""


def cpu_seconds():
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def timed(work, repeats=1, calls=1):
    """The least CPU seconds of one call."""
    seconds = []
    for _ in range(repeats):
        start = cpu_seconds()
        for _ in range(calls):
            work()
        seconds.append((cpu_seconds() - start) / calls)
    return min(seconds)


def say(label, seconds, remark=""):
    print(f"  {label:48}{seconds:9.3g} s  {remark}", flush=True)


def command(*arguments):
    subprocess.run([COMMAND, *arguments], check=True, capture_output=True)


def fit_lofty(low, high):
    return fit_to([low, high])


@cache
def data_of(problem):
    return PROBLEMS[problem]()


def fit_anew(contender, problem):
    MODELS[contender, problem] = contender(*data_of(problem))


def model_and_points(contender, problem, count):
    if (contender, problem) not in MODELS:
        fit_anew(contender, problem)
    return MODELS[contender, problem], design(count, data_of(problem)[0][0].shape[1])


def compare(measure):
    """Print `measure(contender, problem)` for lofty and SMT, and how many times faster lofty is."""
    ratios = []
    for problem in PROBLEMS:
        own, peer = (measure(contender, problem) for contender in (fit_lofty, SmtMfk))
        ratios.append(peer / own)
        say(problem, own, f"SMT {peer:.3g} s, {ratios[-1]:.3g} times")
    print(
        f"  lofty is {gmean(ratios):.3g} times as fast in the geometric mean, and {min(ratios):.3g} at worst"
    )


def asking(method, count, repeats, calls=1, peer_method=None):
    def measure(contender, problem):
        model, x = model_and_points(contender, problem, count)
        ask = partial(getattr(model, peer_method if peer_method and contender is SmtMfk else method), x)
        ask()
        return timed(ask, repeats, calls)

    compare(measure)


def fit(repeats):
    """Fit 100 + 15 runs"""
    for contender in (fit_lofty, SmtMfk):
        contender(*polars(20, 10, 2))
    compare(lambda contender, problem: timed(partial(fit_anew, contender, problem), repeats))


def predict(repeats):
    """Predict 100,000 points"""
    asking("predict", 100_000, repeats)


def interval(repeats):
    """Their intervals, against SMT's predict_variances alone"""
    asking("interval", 100_000, repeats, peer_method="std")


def point(repeats):
    """Predict one point"""
    asking("predict", 1, 5 * repeats, calls=100)


def million(repeats):
    """lofty predict, CSV to CSV, in 8 inputs"""
    fit_polars(100, 15).save("model.npz")
    with Path("points.csv").open("w") as file:
        print(*unit_bounds(8), sep=",", file=file)
        for seed in range(100):
            np.savetxt(file, np.random.default_rng(seed).random((10_000, 8)), "%.6f", ",")
    seconds = timed(lambda: command("predict", "model.npz", "points.csv", "-o", "out.csv"), 1)
    megabytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    say("a million rows with intervals", seconds, f"{megabytes:.0f} MB")


def study(repeats):
    """A stored study in 4 inputs, with instant solvers"""
    run_study(20, 7)
    small = timed(lambda: run_study(200, 20, tempfile.mkdtemp(dir=".")), 1)
    large = timed(lambda: run_study(2000, 200, tempfile.mkdtemp(dir=".")), 1)
    say("200 + 20 runs", small)
    say("2,000 + 200 runs", large, f"{large / small:.3g} times")


def report(repeats):
    """The report of 3 outputs in 8 inputs, from a model that is already fitted"""
    write_report(fit_polars(20, 7, 2), "report.html")
    for cheap, expensive in [(200, 20), (2000, 200)]:
        work = partial(write_report, fit_polars(cheap, expensive, outputs=3), "report.html")
        say(f"{cheap:,} + {expensive} runs", timed(work, 1))


def optimize(repeats):
    """optimize, naming 2 outputs, at 200 + 20 runs in 8 inputs"""
    few, many = (fit_polars(200, 20, outputs=outputs) for outputs in (3, 30))
    search = partial(lofty.optimize, minimize="y0", subject_to="y1 >= 0.3")
    search(few)
    short, long = (timed(partial(search, model), repeats) for model in (few, many))
    say("of 3 outputs", short)
    say("of 30 outputs", long, f"{long / short:.3g} times")
    say("of 3 outputs, with confidence", timed(partial(search, few, confidence=0.95), repeats))


def sizes(repeats):
    """Larger fits, in 8 inputs"""
    fit_polars(20, 7)
    for label, arguments in {
        "1,000 + 150": (1000, 150),
        "10,000 + 1,500": (10_000, 1500),
        "20,000 + 500, as polars of 10 angles": (20_000, 500, 8, 1, 10),
        "300 + 30, in 30 inputs with 10 outputs": (300, 30, 30, 10),
    }.items():
        say(label, timed(partial(fit_polars, *arguments), 1))


def features(repeats):
    """Other work in 4 inputs, at 100 + 15 runs and at 1,000 + 150"""
    model = cache(lambda *runs: fit_polars(*runs, inputs=4))
    for runs in [(100, 15), (1000, 150)]:
        model(*runs).assess()
    for label, work in {
        "fit with derivatives": workloads.fit_with_derivatives,
        "fit with a choice": workloads.fit_with_choices,
        "fit a field of 200 points": workloads.fit_with_field,
        "export C": lambda *runs: model(*runs).export("wing.c"),
        "export a table of 2 of them": lambda *runs: model(*runs).export("wing.csv", {"x2": 0.5, "x3": 0.5}),
    }.items():
        usual, large = (timed(partial(work, *runs), 1) for runs in [(100, 15), (1000, 150)])
        say(label, usual, f"then {large:.3g} s")


def search(repeats):
    """Whole studies in 4 inputs, for the price of 100 + 15 runs and of 1,000 + 150"""
    for label, options in {"with a goal": {"minimize": "y"}, "with costs": {"costs": True}}.items():
        usual, large = (timed(partial(run_study, *runs, **options), 1) for runs in [(100, 15), (1000, 150)])
        say(label, usual, f"then {large:.3g} s")


def start(repeats):
    """Starting up"""
    lofty.Study(unit_bounds(8), ["y"], path="started").tell(*polars(100, 15)[1])
    say("import lofty", timed(lambda: subprocess.run([sys.executable, "-c", "import lofty"], check=True), 5))
    say("lofty --help", timed(partial(command, "--help"), 5))
    say("lofty status", timed(partial(command, "status", "started"), 5))


# A child process starts with its parent's peak memory, so `million` comes before anything large.
ROWS = (million, start, fit, predict, interval, point, study, report, optimize, sizes, features, search)


def main():
    rows = {row.__name__: row for row in ROWS}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=rows, help=", ".join(rows))
    parser.add_argument("--repeats", type=int, default=2, help="of work that takes less than a few seconds")
    arguments = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), threadpool_limits(1):
        for name in arguments.rows:
            print(f"{name}: {rows[name].__doc__}", flush=True)
            rows[name](arguments.repeats)


if __name__ == "__main__":
    main()
