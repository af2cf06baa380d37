"""`lofty answer`."""

import re
import sys
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from lofty.cli.arguments import Saved, Tolerances, Uncertain, distributions, settings


class TakesMinus(TyperCommand):
    """An expression such as `-dCm_dalpha / dCL_dalpha` is no option."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        # A space in front makes it an argument. The value of an option needs none.
        shielded = [
            " " + word if re.match(r"-(?!-|o$)", word) and not re.fullmatch(r"--\w+|-o", before) else word
            for before, word in pairwise(["", *args])
        ]
        return super().parse_args(ctx, shielded)


def answer(
    model: Saved,
    expression: Annotated[str, typer.Argument(help='Such as "CL / CD", dCm_dalpha or "mean(CD)".')],
    at: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="The value of an input. Repeatable.")
    ] = None,
    points: Annotated[
        str | None, typer.Option(metavar="FILE", help="A table of points, each of which gets an answer.")
    ] = None,
    where: Annotated[
        str | None,
        typer.Option(
            metavar="EQUATION", help='Such as "Cm == 0". The input that is not given is solved for.'
        ),
    ] = None,
    peak: Annotated[
        str | None,
        typer.Option(
            metavar="EXPRESSION", help="Answer at its first peak along the input that is not given."
        ),
    ] = None,
    uncertain: Uncertain = None,
    tolerance: Tolerances = None,
    level: Annotated[float, typer.Option(help="The probability that the interval holds the truth.")] = 0.95,
    seed: Annotated[int, typer.Option(help="Of the draws.")] = 0,
    out: Annotated[
        Path | None, typer.Option("-o", "--out", help="The CSV file, if not standard output.")
    ] = None,
) -> None:
    """Answer a question such as trim, stall or risk, with an interval. It is written as CSV."""
    from lofty.workflows.answer import answer_saved

    answer_saved(
        model,
        expression.strip(),
        settings(at),
        points,
        out or sys.stdout,
        partial(typer.echo, err=True),
        where=where,
        peak=peak,
        uncertain=distributions(uncertain),
        tolerances=settings(tolerance),
        level=level,
        seed=seed,
    )
