"""Lists and settings, as they are typed."""

import csv
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from lofty.errors import DataError

Saved = Annotated[Path, typer.Argument(metavar="DIR|MODEL", help="A study's folder, or a model file.")]
Uncertain = Annotated[
    list[str] | None,
    typer.Option(
        metavar="NAME=DISTRIBUTION",
        help='Such as "alpha=normal(4, 0.5)" or "Ncrit=uniform(low=4, high=11)". Repeatable.',
    ),
]
Tolerances = Annotated[
    list[str] | None,
    typer.Option(metavar="NAME=STD", help="The standard deviation of an error in an input. Repeatable."),
]


def split_commas(options: list[str] | None) -> list[str]:
    """The items of `--outputs CL,CD --outputs CM`. Double quotes keep a comma within one."""
    rows = csv.reader((" ".join(option.splitlines()) for option in options or ()), skipinitialspace=True)
    return [item.strip() for row in rows for item in row if item.strip()]


def settings(options: list[str] | None, free: bool = False) -> dict[str, Any]:
    """`Re=5e5,alpha=2` as a dict. If `free`, a name may stand alone, for None."""
    found: dict[str, str | None] = {}
    for item in split_commas(options):
        name, sign, value = map(str.strip, item.partition("="))
        if name in found or not (sign or free):
            raise DataError(f"Cannot read {item!r}. Give each input once, as in Re=5e5,alpha=2.5.")
        found[name] = value if sign else None
    return found


def distributions(options: list[str] | None) -> dict[str, Any]:
    """`alpha=normal(4, 0.5)` as a dict. A comma within brackets separates nothing."""
    found = {}
    for option in options or ():
        for item in re.split(r",(?![^(]*\))", option):
            name, sign, text = map(str.strip, item.partition("="))
            if name in found or not sign:
                raise DataError(
                    f'Cannot read {option!r}. Give each uncertain input once, as in "alpha=normal(4, 0.5)".'
                )
            found[name] = text
    return found


def flight_conditions(options: list[str] | None) -> dict[str, dict[str, Any]]:
    """`cruise:Re=1e6,alpha` as a dict of dicts."""
    found = {}
    for option in options or ():
        name, sign, rest = map(str.strip, option.partition(":"))
        if not sign or not name.isidentifier() or name in found:
            raise DataError(
                f"Cannot read {option!r}. Give each condition its own name, as in cruise:Re=1e6,alpha."
            )
        found[name] = settings([rest], free=True)
    return found
