"""What runs cost, and how much a study may spend. It needs no NumPy."""

import math
import re
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, Self

from lofty.errors import DataError
from lofty.names import listed, suggestion
from lofty.study.store.state import Record, State

Amount = float | str
"""A number in any unit of cost, or a time such as "200 h"."""
SECONDS = {
    "s": 1,
    "sec": 1,
    "second": 1,
    "min": 60,
    "minute": 60,
    "h": 3600,
    "hour": 3600,
    "d": 86400,
    "day": 86400,
}
LEAST_SECONDS = 1e-6


@dataclass(frozen=True)
class Costs:
    """A run costs what is given for its level or, if costs are times, what it is measured to take."""

    given: dict[str, float] = field(default_factory=dict)
    budget: float | None = None
    timed: bool = True
    """Whether the amounts are seconds."""

    @classmethod
    def checked(
        cls, costs: Mapping[str, Amount] | None, budget: Amount | None, levels: Sequence[str]
    ) -> Self:
        if not isinstance(costs := costs or {}, Mapping):
            raise DataError(f"Give costs by level, as in {{'low': 1, 'high': 60}}, not {costs!r:.60}.")
        for level in costs.keys() - set(levels):
            advice = suggestion(str(level), levels)
            raise DataError(
                f"costs names {level!r}, which is no level.{advice} The levels are: {listed(levels)}."
            )
        amounts = [*costs.values(), *([] if budget is None else [budget])]
        given = {level: checked_amount(cost, f"The cost of level {level}") for level, cost in costs.items()}
        total = None if budget is None else checked_amount(budget, "The budget")
        if len({isinstance(amount, str) for amount in amounts}) > 1:
            raise DataError(
                'The budget and the costs must all be numbers, or all be times such as "200 h". '
                "With a budget of time, costs can be left out, and are then measured."
            )
        ordered = [given[level] for level in levels if level in given]
        if levels[-1] in given and max(ordered) > given[levels[-1]]:
            raise DataError(
                f"Levels go cheapest first, but {max(given, key=given.__getitem__)} costs more than "
                f"{levels[-1]}."
            )
        return cls(given, total, all(isinstance(amount, str) for amount in amounts))

    def stored(self) -> dict[str, Amount]:
        """By level, as `checked` takes them."""
        return {level: f"{cost!r} s" if self.timed else cost for level, cost in self.given.items()}

    def of(self, state: State, level: str) -> float | None:
        """What the next run at a level will cost, if that is known."""
        if self.timed and (seconds := [r.seconds for r in state.at(level, "ok") if r.seconds is not None]):
            return max(statistics.fmean(seconds), LEAST_SECONDS)
        return self.given.get(level)

    def paid(self, state: State) -> dict[int, float]:
        """By run, pending and failed ones too. Runs from a `table`, or of a solver since mended, are free."""
        usual = {level: self.of(state, level) or 0.0 for level in state.notes.definition["levels"]}

        def paid(record: Record) -> float:
            if record.origin == "table" or record.excused:
                return 0.0
            return (
                record.seconds if self.timed and record.seconds is not None else usual.get(record.level, 0.0)
            )

        return {run: paid(record) for run, record in state.records.items()}

    def left(self, state: State) -> float:
        """Of the budget, with a hair more so that rounding does not cost the last run."""
        return (
            math.inf
            if self.budget is None
            else self.budget * (1 + 1e-12) - math.fsum(self.paid(state).values())
        )

    def shown(self, amount: float) -> str:
        if not self.timed:
            return f"{amount:.6g}"
        unit = "h" if amount >= 3600 else "min" if amount >= 60 else "s"
        return f"{amount / SECONDS[unit]:.3g} {unit}"


def checked_amount(given: Any, what: str) -> float:
    value = math.nan
    if isinstance(given, Real) and not isinstance(given, bool):
        value = float(given)
    elif isinstance(given, str) and (
        time := re.fullmatch(r"(\d+\.?\d*(?:e[-+]?\d+)?) *([a-z]+)", given.strip())
    ):
        value = float(time[1]) * SECONDS.get(time[2], SECONDS.get(time[2].removesuffix("s"), math.nan))
    if not 0 < value < math.inf:
        raise DataError(
            f'{what} must be a number above 0, or a time in s, min, h or d such as "200 h", '
            f"not {given!r:.60}."
        )
    return value
