"""The commands that work on a study."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import settings

StudyFile = Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The study file.")]
Folder = Annotated[Path, typer.Argument(metavar="DIR", help="The study's folder.")]
Out = Annotated[Path, typer.Option("--out", "-o", metavar="DIR", help="The study's folder.")]
Level = Annotated[str | None, typer.Option(help="By default, the most expensive level.")]
Jobs = Annotated[int | None, typer.Option("--jobs", "-j", min=1, max=10_000, help="Runs at a time.")]
SameSolver = Annotated[bool, typer.Option("--same-solver", help="A changed solver gives the same results.")]
Runs = Annotated[list[int], typer.Argument(metavar="RUN...", help="Numbers from runs.csv.")]


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path()) -> None:
    """Write a commented study that runs as it is."""
    from lofty.workflows.starter import write_starter

    file = shlex.quote(str(write_starter(folder)))
    typer.echo(f"Wrote {file} and its solvers. Try: lofty run {file} --out results", err=True)


def run(
    study_file: StudyFile,
    out: Out,
    jobs: Jobs = None,
    once: Annotated[bool, typer.Option("--once", help="Collect, start what is next, and exit.")] = False,
    same_solver: SameSolver = False,
) -> None:
    """Run a study. The same command resumes it."""
    with resumable():
        from lofty.workflows.study import next_steps, run_study

        study = run_study(study_file, out, jobs, once, same_solver, progress=True)
    from lofty.study.status import status as describe

    typer.echo(f"\n{describe(out)}\n\n{next_steps(study, study_file, out)}", err=True)


def status(folder: Folder) -> None:
    """Show a study's runs, their time, and the estimated errors."""
    from lofty.study.status import status as describe

    typer.echo(describe(folder))


def ask(
    study_file: StudyFile,
    out: Out,
    count: Annotated[int, typer.Option("-n", "--count", min=1, help="How many points.")] = 2,
    level: Level = None,
    fix: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="Hold an input. Repeatable.")
    ] = None,
) -> None:
    """Print the next points, as CSV, to run by hand."""
    from lofty.io.writing import write_csv
    from lofty.workflows import study

    points, advice = study.ask(study_file, out, count, level, settings(fix))
    write_csv(points, sys.stdout)
    if advice:
        typer.echo(advice, err=True)


def tell(
    study_file: StudyFile,
    results: Annotated[Path, typer.Argument(help="A table of inputs and outputs. No outputs: a failed run.")],
    out: Out,
    level: Annotated[
        str | None, typer.Option(help="By default, the one that each row names, or the most expensive.")
    ] = None,
) -> None:
    """Add results that were obtained by hand."""
    from lofty.workflows import study

    typer.echo(study.tell(study_file, results, out, level), err=True)


def reject(
    folder: Folder,
    runs: Runs,
    reason: Annotated[str, typer.Option(help="Why, for runs.csv.")] = "",
    undo: Annotated[bool, typer.Option("--undo", help="Put rejected runs back.")] = False,
) -> None:
    """Take runs out of the model, and keep their records."""
    from lofty.workflows import study

    study.reject(folder, runs, reason, undo)
    typer.echo("Restored." if undo else "Rejected. `lofty run` makes up for rejected runs.", err=True)


def cancel(folder: Folder, runs: Runs) -> None:
    """Drop pending runs, and end their processes or jobs."""
    from lofty.workflows import study

    study.cancel(folder, runs)
    typer.echo("Cancelled.", err=True)


def recollect(folder: Folder, runs: Runs) -> None:
    """Read runs' results from their folders again."""
    from lofty.workflows import study

    typer.echo("\n".join(study.recollect(folder, runs)), err=True)


@contextlib.contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        command = shlex.join(["lofty", *sys.argv[1:]])
        resume = f" Finished runs are kept, and jobs in a queue carry on. To resume: {command}"
        typer.echo(f"\nStopped.{resume}", err=True)
        raise typer.Exit(130) from None
