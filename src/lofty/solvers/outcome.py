"""How a run ended."""

from dataclasses import dataclass, field

Row = dict[str, float]


@dataclass(frozen=True)
class Outcome:
    """All the numbers that a run gave, or the reason why it gave none."""

    rows: list[Row] = field(default_factory=list)
    reason: str = ""
    seconds: float | None = None
