"""`lofty reproduce`."""

from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_NAMES = "forrester, airfoil, uav, loss-weights, criterion-weights or pool-size. By default, all."


def reproduce(
    cases: Annotated[list[str] | None, Argument(help=_NAMES, metavar="[CASE]...")] = None,
    repeats: Annotated[
        int | None, Option(help="Seeds for each setting. By default, the paper's count.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the results. Run again to resume.")] = Path(
        "lofty-paper"
    ),
    method: Annotated[list[str] | None, Option(help="Only this method. May be repeated.")] = None,
    noise: Annotated[float, Option(help="Standard deviation of the expensive Forrester runs' noise.")] = 0.0,
    jobs: Annotated[
        int | None, Option(help="Studies at a time. By default, one for each core, up to 8.")
    ] = None,
) -> None:
    """Run the paper's experiments, and write their tables and figures beside the paper's own."""
    from lofty.paper.reproduce import reproduce as run
    from lofty.progress import bars

    with bars() as (report, _):
        show = partial(report, "studies")
        page = run(
            out, cases or (), repeats=repeats, methods=method or (), noise=noise, jobs=jobs, on_progress=show
        )
    print(page)
