"""Turning templates and plots into the parts of a page."""

import base64
import io
import math
import warnings
from collections.abc import Callable
from typing import Any

import jinja2
import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.backends.backend_svg import FigureCanvasSVG
from matplotlib.figure import Figure

from lofty.report.plots import PANEL_INCHES

_MOST_CELLS = 10_000


def _cell(value: Any, digits: int = 6) -> str:
    return "" if pd.isna(value) else f"{value:.{digits}g}" if isinstance(value, float) else str(value)[:300]


def _digits(values: Any, least: int) -> int:
    """Enough significant digits to show the differences between the values, as between pressures."""
    spread = np.ptp(values) if len(values) else 0
    return min(max(least, 3 + int(math.log10(np.max(np.abs(values)) / spread))), 12) if spread else least


def interval_text(*values: float) -> str:
    """A value, and the ends of its interval."""
    digits = _digits(values, 4)
    return "{} ({} to {})".format(*(_cell(value, digits) for value in values))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("lofty.report"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
TEMPLATES.filters["cell"] = _cell
TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":")}


def image(draw: Callable[..., None], *arguments: Any) -> str:
    """The address of an image of what `draw(axes, *arguments)` draws. The address holds the image."""
    svg = io.BytesIO()
    # Text stays text, for the browser to set: so the page is small, and any alphabet will do.
    with mpl.rc_context({"svg.fonttype": "none", "svg.hashsalt": "lofty"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure = Figure(figsize=PANEL_INCHES, dpi=130)
        draw(axes := figure.add_subplot(), *arguments)
        # Matplotlib's own layout would measure every text, which takes as long as all the rest.
        longest = max((len(label.get_text()) for label in axes.get_yticklabels()), default=0)
        across = axes.get_xticklabels()
        turned = max((len(label.get_text()) for label in across if label.get_rotation()), default=0)
        figure.subplots_adjust(left=0.1 + 0.02 * longest, right=0.95, bottom=0.16 + 0.013 * turned, top=0.88)
        no_metadata = dict.fromkeys(["Date", "Creator", "Format", "Type"])
        FigureCanvasSVG(figure).print_svg(svg, metadata=no_metadata)  # type: ignore[no-untyped-call]
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def shown(table: pd.DataFrame, most: int | None = None) -> dict[str, Any]:
    """The first rows of a table, without its empty columns, for the macro `table` in parts.html."""
    table = table.loc[:, (table.notna() & table.ne("")).any().to_numpy()] if len(table) else table
    head = table.head(most or _MOST_CELLS // table.shape[1])
    digits = [_digits(column.dropna(), 6) if column.dtype == float else 6 for _, column in table.items()]
    rows = [list(map(_cell, row, digits)) for row in head.to_numpy(object).tolist()]
    return {"columns": list(table), "rows": rows, "count": len(table)}
