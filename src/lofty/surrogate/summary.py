"""A model's assessment in words, for a terminal and for a notebook."""

import html
import math

from lofty.analysis.validation import Assessment

HEADER = ("output", "error", "RMSE", "error without cheap data", "the cheap data")
NOTE = "Errors are cross-validated, as a share of the standard deviation of the expensive runs."


class Assessments(dict[str, Assessment]):
    """Each output's `Assessment`, by name. It prints as a table."""

    def __str__(self) -> str:
        rows = [HEADER, *self._rows()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n".join([*lines, NOTE])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        def line(tag: str, cells: tuple[str, ...]) -> str:
            return "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in cells) + "</tr>"

        body = "".join(line("td", row) for row in self._rows())
        return f"<table>{line('th', HEADER)}{body}</table><p>{NOTE}</p>"

    def _rows(self) -> list[tuple[str, ...]]:
        return [
            (name, _number(one.error, ".2%"), _number(one.rmse, ".3g"),
             _number(one.error_without_cheap, ".2%"), _verdict(one))
            for name, one in self.items()
        ]  # fmt: skip


def _number(value: float, style: str) -> str:
    return "-" if math.isnan(value) else format(value, style)


def _verdict(one: Assessment) -> str:
    if math.isnan(one.error):
        return "too few expensive runs to tell"
    if one.verdict == "unknown":
        return "none given"
    if one.correlation < -0.7:
        return f"{one.verdict}; it is reversed in sign (correlation {one.correlation:.2f})"
    if one.correlation < 0.7:
        return f"{one.verdict}; it follows the expensive runs poorly (correlation {one.correlation:.2f})"
    return one.verdict
