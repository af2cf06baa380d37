"""`lofty export`."""

from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import Saved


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
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
) -> None:
    """Write a model as a table or as code, and print how far that deviates from it."""
    from lofty.workflows.saved import open_model

    # One --grid may be followed by several inputs.
    typer.echo(open_model(model).export(out, [*(grid or ()), *(more or ())], intervals=intervals))
