"""The `lofty` command: its subcommands, and how errors reach the user."""

import sys
import warnings

import typer

from lofty.cli import study
from lofty.cli.answer import TakesMinus, answer
from lofty.cli.demo import demo
from lofty.cli.evaluate import evaluate
from lofty.cli.export import export
from lofty.cli.fit import fit
from lofty.cli.optimize import optimize
from lofty.cli.predict import predict
from lofty.cli.report import report
from lofty.cli.reproduce import reproduce
from lofty.errors import LoftyError

app = typer.Typer(
    help="Accurate surrogates of expensive solvers, from many cheap runs and very few expensive ones.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


for command in (
    study.init,
    study.run,
    study.status,
    study.ask,
    study.tell,
    study.reject,
    study.cancel,
    study.recollect,
    fit,
    predict,
    answer,
    report,
    export,
    optimize,
    evaluate,
    demo,
    reproduce,
):
    app.command(cls=TakesMinus if command is answer else None)(command)


def main() -> None:
    warnings.showwarning = lambda message, *_, **__: print(f"lofty: warning: {message}", file=sys.stderr)
    try:
        app()
    except (LoftyError, OSError) as error:
        print(f"lofty: {error}", file=sys.stderr)
        sys.exit(2)
    except MemoryError:
        print(
            "lofty: There is not enough memory. Give lofty more (a login node may cap it: see `ulimit -v`), "
            "or fewer rows or outputs. A study keeps its finished runs.",
            file=sys.stderr,
        )
        sys.exit(2)
