"""How much data is accepted. Past these sizes, a message comes at once in place of a long wait."""

from lofty.errors import DataError

ROWS = 1_000_000
"""In one level. `lofty predict` streams its points, and has no limit."""
LEVELS = 8
CAMPAIGNS = 16
INPUTS = 100
OUTPUTS = 100
FIELD_POINTS = 100_000
FIELD_AXES = 6
FIELD_VALUES = 50_000_000
"""Of one field in one level: runs times points."""
CHOICES = 100
STEPS = 1_000_000
"""Of one input that has a step."""
COLUMNS = 2_000
CELLS = 30_000_000
"""In one table: rows times columns."""
FILES = 20_000
"""In one folder or glob."""
TEXT_BYTES = 250_000_000
POLAR_BYTES = 20_000_000
SHEET_CELLS = 3_000_000
WORKBOOK_BYTES = 100_000_000
"""Once unzipped."""
LINE_CHARACTERS = 100_000
EXPRESSION_CHARACTERS = 2_000


def check(count: float, limit: int, what: str, where: str, advice: str = "Give it fewer.") -> None:
    if count > limit:
        raise DataError(f"{where} has more than {limit:,} {what}, which is lofty's limit. {advice}")


def check_table(rows: int, columns: int, where: str) -> None:
    check(rows, ROWS, "rows", where)
    check(columns, COLUMNS, "columns", where)
    check(rows * columns, CELLS, "cells", where)
