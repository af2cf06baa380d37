"""`lofty predict`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import Saved


def predict(
    model: Saved,
    points: Annotated[str, typer.Argument(help="A table with a column for each input.")],
    derivatives: Annotated[
        bool, typer.Option("--derivatives", help="Add the exact slopes, such as dCL_dalpha.")
    ] = False,
    field: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Write this field alone: a row for each point, or a mesh."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(
            "-o", "--out", help="The CSV file, if not standard output; or a .vtu, .vtk or .vtp mesh."
        ),
    ] = None,
) -> None:
    """Predict each output, with its 95 % interval, at given points."""
    from lofty.workflows.predict import predict_file

    predict_file(model, points, out or sys.stdout, derivatives, field)
