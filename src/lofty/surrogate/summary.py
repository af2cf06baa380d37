"""A model's assessment in words, for a terminal and for a notebook."""

import html
import math

from lofty.gp.validation import Assessment
from lofty.names import listed

HEADER = ("output", "error", "RMSE", "cross-validated", "without cheap data", "the cheap data")
CLOSE_CORRELATION = 0.7
KEY = (
    "The error is that to expect over the whole box. The other two are at the expensive runs, each held out.",
    "All are shares of the standard deviation of those runs.",
)


class Assessments(dict[str, Assessment]):
    """Each output's `Assessment`, by name. It prints as a table, with the model's `notes` under it."""

    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        rows = [HEADER, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, *KEY, *self._sources(), *self.notes])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._rows())
        notes = "".join(
            f"<p>{html.escape(note)}</p>" for note in (" ".join(KEY), *self._sources(), *self.notes)
        )
        return f"<table>{line('th', HEADER)}{body}</table>{notes}"

    def _sources(self) -> list[str]:
        """What each of several cheap levels, and each earlier campaign, is worth; and how meshes converge."""
        lines = []
        for name, one in self.items():
            if len(one.error_without) > 1:
                errors = [f"{error:.2%} without {level}" for level, error in one.error_without.items()]
                lines.append(f"{name} is cross-validated at {listed(errors)}.")
            if one.campaigns:
                shares = [f"{share:.0%} from {campaign}" for campaign, share in one.campaigns.items()]
                lines.append(f"{name} takes {listed(shares)}.")
            if not math.isnan(one.order):
                lines.append(f"{name} converges with the cell size at an order of {one.order:.2g}.")
        return lines

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (name, _number(one.error, ".2%"), _number(one.rmse, ".3g"), _number(one.cross_validated, ".2%"),
             _number(one.error_without_cheap, ".2%"), _verdict(one))
            for name, one in self.items()
        ]  # fmt: skip


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)


def _verdict(one: Assessment) -> str:
    if math.isnan(one.error):
        return "too few expensive runs to tell" if math.isnan(one.cross_validated) else "no result varies"
    if one.verdict == "unknown":
        return "none given"
    if one.correlation < -CLOSE_CORRELATION:
        return f"{one.verdict}; it is reversed in sign (correlation {one.correlation:.2f})"
    if one.correlation < CLOSE_CORRELATION:
        return f"{one.verdict}; it follows the expensive runs poorly (correlation {one.correlation:.2f})"
    return one.verdict
