"""`lofty export`."""

from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import Saved, settings


def export(
    model: Saved,
    out: Annotated[
        Path,
        typer.Option(
            "-o", "--out", help="A table (.csv, .xlsx, .mat, or .xml for JSBSim) or code (.c, .onnx)."
        ),
    ],
    grid: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=VALUES",
            help="An input's breakpoints, as in alpha=-4:20:1 or flap=0,10,30. lofty chooses the others.",
        ),
    ] = None,
    intervals: Annotated[
        bool, typer.Option("--intervals", help="Code also gives each output's standard deviation.")
    ] = False,
    baseline: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="Split a table into its values there, and an increment."),
    ] = None,
    draws: Annotated[int, typer.Option(help="Add so many dispersed tables, each a possible truth.")] = 0,
    seed: Annotated[int, typer.Option(help="Of the draws.")] = 0,
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Write a model as a table or as code, and print how far that deviates from it."""
    from lofty.workflows.saved import open_model

    # One --grid may be followed by several inputs.
    breakpoints = [*(grid or ()), *(more or ())]
    written = open_model(model).export(
        out, breakpoints, intervals=intervals, baseline=settings(baseline), draws=draws, seed=seed
    )
    typer.echo(written)
