"""`lofty report`."""

from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import Saved


def report(
    model: Saved,
    test: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Expensive runs that the model has not seen.")
    ] = None,
    out: Annotated[Path | None, typer.Option("-o", "--out", help="By default, beside the model.")] = None,
) -> None:
    """Write one HTML page on how far a model can be trusted."""
    from lofty.workflows import saved

    typer.echo(f"Wrote {saved.report(model, test, out)}", err=True)
