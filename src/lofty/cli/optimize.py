"""`lofty optimize`."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from lofty.cli.arguments import Saved, Tolerances, Uncertain, distributions, flight_conditions, settings

Texts = list[str] | None


def optimize(
    model: Saved,
    minimize: Annotated[
        Texts, typer.Option(metavar="EXPRESSION", help="Such as CD. Two or three objectives give a front.")
    ] = None,
    maximize: Annotated[Texts, typer.Option(metavar="EXPRESSION", help='Such as "CL**1.5 / CD".')] = None,
    subject_to: Annotated[
        Texts, typer.Option(metavar="CONSTRAINT", help='Such as "CL >= 0.6". Repeatable.')
    ] = None,
    fix: Annotated[Texts, typer.Option(metavar="NAME=VALUE", help="Hold an input. Repeatable.")] = None,
    condition: Annotated[
        Texts,
        typer.Option(
            metavar="NAME:SETTINGS",
            help="A flight condition that shares the other inputs. cruise:Re=1e6,alpha holds Re, leaves its "
            "alpha free, and gives cruise.CL. Repeatable.",
        ),
    ] = None,
    uncertain: Uncertain = None,
    tolerance: Tolerances = None,
    confidence: Annotated[
        float | None, typer.Option(help="Each inequality must hold with this probability, such as 0.95.")
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="Run the study's expensive solver there, and add that run.")
    ] = False,
    plot: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Where a front is drawn. By default, front.png by the model."),
    ] = None,
) -> None:
    """Find the best design according to a model. It is written as CSV, and summed up in words."""
    from lofty.workflows.optimize import optimize_saved

    optimize_saved(
        model,
        verify,
        plot,
        sys.stdout,
        partial(typer.echo, err=True),
        minimize=minimize or (),
        maximize=maximize or (),
        subject_to=subject_to or (),
        fix=settings(fix),
        conditions=flight_conditions(condition),
        uncertain=distributions(uncertain),
        tolerances=settings(tolerance),
        confidence=confidence,
    )
