"""Tables whose `level` or `fidelity` column says which level each row belongs to."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lofty import limits
from lofty.data.points import Pair
from lofty.data.table import Table
from lofty.errors import DataError
from lofty.names import folded, listed, match

_ORDERS = (
    ("low", "mid", "medium", "high"),
    ("coarse", "medium", "fine"),
    ("cheap", "expensive"),
    ("lf", "mf", "hf"),
    ("lofi", "hifi"),
)


def parts_by_level(table: Table, used: Sequence[str]) -> dict[str, Table]:
    """The rows under each level that the table names. Empty if it names none.

    `used` are the inputs and outputs: one of them may be called level.
    """
    for column in table.match(["level", "fidelity"]):
        if column is None or column in table.match(used):
            continue
        words = [folded(word) for word in table.words(column)]
        kinds = list(dict.fromkeys(filter(None, words)))
        if not kinds or len(kinds) > limits.LEVELS:
            continue
        if len(kinds) == 1:
            return {kinds[0]: table}
        if "" in words:
            raise DataError(f"{table.place(words.index(''), column)} is empty. Say which level it is of.")
        return {kind: table.rows(np.flatnonzero(np.array(words) == kind)) for kind in kinds}
    return {}


def _in_order(names: Sequence[str]) -> list[str] | None:
    """Names such as low and high, cheapest first. None if the names do not tell."""
    return next((sorted(names, key=order.index) for order in _ORDERS if set(names) <= set(order)), None)


def separated(
    given: Sequence[Table | Pair], sources: Sequence[str], used: Sequence[str]
) -> tuple[list[Table | Pair], tuple[str, ...]]:
    """A fit's levels and their names. One table may hold them all, under names that show their order."""
    parts = [parts_by_level(level, used) if isinstance(level, Table) else {} for level in given]
    if len(given) == 1 and len(parts[0]) > 1 and (order := _in_order(list(parts[0]))):
        names = tuple(f"{sources[0]} ({kind})" if sources[0] != "high" else kind for kind in order)
        return [replace(parts[0][kind], source=name) for kind, name in zip(order, names, strict=True)], names
    for part in (part for part in parts if len(part) > 1):
        raise DataError(
            f"{next(iter(part.values())).source} mixes the levels {listed(sorted(part))}. Give each level as "
            "its own table, cheapest first. If that column is an input, name it among the inputs."
        )
    kinds = [kind for part in parts for kind in part]
    if (_in_order(kinds) or kinds) != kinds:
        raise DataError(
            f"The tables say that they are of the levels {listed(kinds)}. Give them cheapest first."
        )
    return list(given), tuple(sources)


def sent_to_levels(
    table: Table, used: Sequence[str], levels: Sequence[str], level: str | None
) -> tuple[dict[str, Table], list[str]]:
    """The rows for each of a study's levels or, if one is named, for it alone. Also a note on any others."""
    parts = parts_by_level(table, used)
    known = {kind: levels[at] for kind in parts if (at := match([kind], levels)[0]) is not None}
    if not parts or (len(parts) == 1 and not known and (level or len(levels) == 1)):
        return {level or levels[-1]: table}, []
    sent = {name: parts[kind] for kind, name in known.items() if level in (None, name)}
    if level is None and len(known) < len(parts):
        raise DataError(
            f"{table.source} names the levels {listed(parts)}, but the study's are {listed(levels)}. "
            "Use those names, or give each level its own table and say which it is."
        )
    if not sent:
        raise DataError(f"{table.source} holds no runs of level {level}: its rows are of {listed(parts)}.")
    others = len(table) - sum(map(len, sent.values()))
    return sent, [f"{table.source}: {others} rows of other levels than {level} are left out."] * bool(others)
