"""Model files of format 1, which held every field of every class, and no probes."""

from typing import Any

from lofty.surrogate.archive import Reader


def migrated(layout: dict[str, Any], array: Reader) -> dict[str, Any]:
    """The layout of format 2. The paper's networks are still made of the same parts, and keep their fit."""
    fields = layout["fields"]
    data = _plain(fields["data"])
    space = data["space"]
    ends = zip(
        space["names"], *(array(space[key]).tolist() for key in ("lower", "upper", "log")), strict=True
    )
    levels = zip(data["level_names"], data["levels"], strict=True)
    return {
        "bounds": {name: [lower, upper, "log" if log else "linear"] for name, lower, upper, log in ends},
        "constraints": space["constraints"],
        "outputs": data["outputs"],
        "levels": [{"name": name, "scatter": None, "slopes": None} | runs for name, runs in levels],
        "notes": data["notes"],
        "symmetry": None,
        "limits": [],
        "method": fields["method"],
        "seed": fields["seed"],
        "options": _plain(fields["options"]),
        "probes": {},
        "cache": {"version": 1, "predictor": fields["predictor"]},
    }


def _plain(value: Any) -> Any:
    """Without the names of the classes."""
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if isinstance(value, dict) and "part" in value:
        return {name: _plain(field) for name, field in value["fields"].items()}
    return value
