"""`lofty fit`."""

import math
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from lofty.cli.arguments import split_commas
from lofty.errors import DataError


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
    bounds: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=RANGE",
            help="What an input can be: alpha=-4:12, Re=1e5:1e7:log, flap=0:30:5, blades=2,3,4 or "
            "airfoil=E387,S1223. Repeatable. The other inputs keep the ranges of their runs.",
        ),
    ] = None,
    when: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME:CONDITION",
            help="Where an input has an effect, as in \"cant: tip == 'winglet'\". Repeatable.",
        ),
    ] = None,
    was: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=VALUE", help="An input's value in rows that lack it. Repeatable."),
    ] = None,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Rows with the same value in it are held out together."),
    ] = None,
    symmetry: Annotated[
        list[str] | None,
        typer.Option(metavar="beta,rudder", help="Inputs that change sign together in a mirror."),
    ] = None,
    odd: Annotated[
        list[str] | None, typer.Option(metavar="CY,Cl,Cn", help="The outputs that change sign with them.")
    ] = None,
    mirror: Annotated[
        list[str] | None,
        typer.Option(
            metavar="Cp=y", help="A field's coordinate that changes sign with them, or same, or none."
        ),
    ] = None,
    limits: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=LOW:HIGH", help="What an output can be, as in eta=0:1 or CD=0:. Repeatable."
        ),
    ] = None,
    field: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME[:x,y]", help="An output with many points, and their coordinates. Repeatable."
        ),
    ] = None,
    earlier: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PATH",
            help="A campaign on a similar configuration: a model, a study's folder, a table, or its tables "
            "as low.csv,high.csv. Repeatable.",
        ),
    ] = None,
    mesh: Annotated[
        str | None,
        typer.Option(metavar="COLUMN", help="Each run's cell size. The model is then of zero cell size."),
    ] = None,
    dimensions: Annotated[
        int | None, typer.Option(metavar="1|2|3", help="Of the mesh, if --mesh is a count of cells.")
    ] = None,
    method: Annotated[str, typer.Option(help="auto, or one of the paper's methods.")] = "auto",
    seed: int = 0,
    out: Annotated[Path, typer.Option("-o", "--out", help="The model file.")] = Path("model.npz"),
) -> None:
    """Fit a model to tables of runs, and say how good it is."""
    from lofty.workflows.fit import fit_files

    say = partial(typer.echo, err=True)
    mirrored = {
        "inputs": split_commas(symmetry),
        "odd": split_commas(odd),
        "mirror": _assignments(split_commas(mirror), "--mirror Cp=y"),
    }
    model = fit_files(
        levels,
        method,
        seed,
        out,
        say,
        [_campaign(one) for one in earlier or ()],
        mesh=mesh,
        dimensions=dimensions,
        outputs=split_commas(outputs) or None,
        inputs=split_commas(inputs) or None,
        some_bounds=_qualified(_bounds(bounds), when, was),
        group=group,
        symmetry=mirrored if symmetry or odd or mirror else None,
        limits=_limits(limits),
        fields={
            name: split_commas([axes]) if axes else []
            for name, _, axes in (one.partition(":") for one in field or ())
        },
    )
    typer.echo(model.assess())


def _campaign(option: str) -> str | tuple[str, ...]:
    return option if "," not in option or Path(option).exists() else tuple(split_commas([option]))


def _bounds(options: list[str] | None) -> dict[str, dict[str, Any]]:
    from lofty.data.roles import is_airfoil
    from lofty.space.bounds import as_number

    bounds: dict[str, dict[str, Any]] = {}
    for name, text in _assignments(options, "--bounds flap=0:30:5 or --bounds airfoil=E387,S1223").items():
        items = split_commas([text])
        ends = text.split(":")
        if len(items) == 1 and len(ends) in (2, 3):
            third = {"scale" if part.isalpha() else "step": part for part in ends[2:]}
            bounds[name] = {"bounds": ends[:2], **third}
        else:
            # A zero in front marks a name, such as 0012.
            numbers = all(math.isfinite(as_number(item)) and not re.match(r"0\d", item) for item in items)
            bounds[name] = {"values" if numbers and not is_airfoil(name) else "choices": items}
    return bounds


def _qualified(
    bounds: dict[str, dict[str, Any]], when: list[str] | None, was: list[str] | None
) -> dict[str, dict[str, Any]]:
    for option in when or ():
        name, _, condition = map(str.strip, option.partition(":"))
        if not condition:
            raise DataError(f"Cannot read {option!r}. Write it as in --when \"cant: tip == 'winglet'\".")
        bounds.setdefault(name, {})["when"] = condition
    for name, value in _assignments(was, "--was Ncrit=9").items():
        bounds.setdefault(name, {})["was"] = value
    return bounds


def _limits(options: list[str] | None) -> dict[str, list[str | None]]:
    ranges = _assignments(split_commas(options), "--limits eta=0:1")
    return {name: [end.strip() or None for end in text.split(":")] for name, text in ranges.items()}


def _assignments(options: list[str] | None, example: str) -> dict[str, str]:
    found = {}
    for option in options or ():
        name, _, text = map(str.strip, option.partition("="))
        if not text or "=" in text or name in found:
            raise DataError(
                f"Cannot read {option!r}. Give each name once, in its own option, as in {example}."
            )
        found[name] = text
    return found
