"""`lofty fit`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import split_commas


def fit(
    levels: Annotated[
        list[str],
        typer.Argument(metavar="LOW [MID ...] HIGH", help="Files, folders or quoted globs, cheapest first."),
    ],
    outputs: Annotated[
        list[str] | None, typer.Option(metavar="CL,CD", help="The columns to predict.")
    ] = None,
    inputs: Annotated[
        list[str] | None, typer.Option(metavar="a,b", help="By default, chosen from the columns and shown.")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, or one of the paper's methods.")] = "auto",
    seed: int = 0,
    out: Annotated[Path, typer.Option("-o", "--out", help="The model file.")] = Path("model.npz"),
) -> None:
    """Fit a model to tables of runs, and say how good it is."""
    from lofty.workflows.fit import fit_files

    say = partial(typer.echo, err=True)
    model = fit_files(
        levels, split_commas(outputs) or None, split_commas(inputs) or None, method, seed, out, say
    )
    typer.echo(model.assess())
