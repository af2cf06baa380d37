"""`lofty demo`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def demo(
    case: Annotated[
        str, Argument(help="airfoil, airfoil-cp, airfoil-free, uav, forrester or search.")
    ] = "airfoil",
    live: Annotated[
        bool, Option("--live", help="Run the solvers, in place of their recorded tables.")
    ] = False,
    method: Annotated[str, Option(help="The model and its sampler.")] = "auto",
    out: Annotated[Path, Option(help="The folder for the results.")] = Path("lofty-demo"),
    seed: Annotated[int, Option(help="Another seed chooses other runs.")] = 0,
    jobs: Annotated[int | None, Option(min=1, help="Solver runs at a time, with --live.")] = None,
) -> None:
    """Run a whole study of a shipped case, and score it on runs that it never saw; or search it."""
    from lofty.workflows.demo import run_demo, summary
    from lofty.workflows.search_demo import run_search_demo

    jobs = jobs if live else None
    if case == "search":
        print(run_search_demo(out, live=live, method=method, seed=seed, jobs=jobs))
    else:
        print(summary(run_demo(case, out, live=live, method=method, seed=seed, jobs=jobs)))
    print(f"Wrote model.npz, runs.csv, demo.png and report.html in {out}", file=sys.stderr)
