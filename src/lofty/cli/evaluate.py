"""`lofty evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.study import Jobs, Level, SameSolver, StudyFile, resumable


def evaluate(
    study_file: StudyFile,
    points: Annotated[Path, typer.Argument(help="A table with a column for each input.")],
    level: Level = None,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="A CSV file, beside which the runs are kept.")
    ] = None,
    jobs: Jobs = None,
    retry: Annotated[bool, typer.Option("--retry", help="Run the points that failed again.")] = False,
    same_solver: SameSolver = False,
) -> None:
    """Run one level's solver at given points."""
    from lofty.io.writing import write_csv
    from lofty.workflows import evaluate as workflow

    with resumable():
        frame, all_failed = workflow.evaluate(
            study_file, points, level, out, jobs, retry, same_solver, progress=True
        )
    if out is None:
        write_csv(frame, sys.stdout)
    if "reason" in frame:
        again = " --retry runs them again." if out else ""
        typer.echo(f"{(frame['reason'] != '').sum()} failed: see the column `reason`.{again}", err=True)
    if all_failed:
        typer.echo(f"No point has a result, of those in {points}.", err=True)
        raise typer.Exit(1)
