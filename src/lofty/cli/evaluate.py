"""`lofty evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer


def evaluate(
    study_file: Path,
    points: Path,
    level: Annotated[str, typer.Option(help="The level whose solver is run.")],
    out: Annotated[Path | None, typer.Option("-o", "--out", help="The CSV file. It resumes.")] = None,
    jobs: Annotated[int, typer.Option(min=1, help="Runs at a time.")] = 1,
) -> None:
    """Run one level's solver at given points."""
    from lofty.data.writing import write_csv
    from lofty.workflows import evaluate as workflow

    frame = workflow.evaluate(
        study_file, points, level, out, jobs, lambda a, b: print(f"{a}/{b}", file=sys.stderr)
    )
    if out is None:
        write_csv(frame, sys.stdout)
