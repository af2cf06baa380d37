"""A study stores the rows of its earlier campaigns, so that it does not depend on their files."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from lofty.data.table import Table
from lofty.rows.campaigns import Earlier, checked_campaign
from lofty.space.space import Space


def checked(
    given: Sequence[Any], space: Space, outputs: Sequence[str], fields: Collection[str]
) -> tuple[Earlier, ...]:
    """From campaigns that have been read, or from their stored form. Each level becomes a table."""
    campaigns = [restored(one) if isinstance(one, Mapping) else one for one in given or ()]
    for campaign in campaigns:
        checked_campaign(campaign, space, [name for name in outputs if name not in fields], {}, None, [])
    return tuple(replace(one, levels=tuple(one.tables(space, outputs))) for one in campaigns)


def stored(campaigns: Sequence[Any]) -> list[dict[str, Any]]:
    return [
        {"name": one.name, "inputs": one.inputs, "levels": [*map(_as_text, one.levels)], "notes": one.notes}
        for one in campaigns
    ]


def _as_text(table: Table) -> str:
    """One text, since a study compares its settings often, and many numbers would make that slow."""
    columns = {
        name: [
            table.text.get(at, {}).get(row, value if math.isfinite(value) else None)
            for row, value in enumerate(table.values[:, at].tolist())
        ]
        for at, name in enumerate(table.names)
    }
    return json.dumps({"columns": columns, "units": dict(table.units), "coded": table.coded})


def restored(campaign: Mapping[str, Any]) -> Earlier:
    name = campaign["name"]
    levels = map(json.loads, campaign["levels"])
    tables = (Table.of(one["columns"], name, units=one["units"], coded=one["coded"]) for one in levels)
    return Earlier(name, tuple(tables), tuple(campaign["inputs"]), tuple(campaign.get("notes", ())))
