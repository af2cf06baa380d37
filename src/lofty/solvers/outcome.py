"""How a run ended."""

from dataclasses import dataclass, field
from typing import Any

Row = dict[str, Any]
"""Numbers, and fields as `fields.packing` packs them."""


@dataclass(frozen=True)
class Outcome:
    """All the numbers that a run gave, or the reason why it gave none."""

    rows: list[Row] = field(default_factory=list)
    reason: str = ""
    seconds: float | None = None
    marked: list[Row] = field(default_factory=list)
    """Its rows, if it failed only by a value such as 9999. Other runs may yet show that to be real."""
