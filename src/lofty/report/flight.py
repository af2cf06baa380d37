"""The report's section on trim, stall and stability, for a model whose names speak of them."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lofty.data.companions import companion_name
from lofty.names import match
from lofty.report.findings import Findings
from lofty.report.rendering import interval_text, shown
from lofty.surrogate.model import Surrogate

_SLOPES = {"alpha": ("CL", "CD", "CN", "CZ", "Cm"), "beta": ("CY", "Cl", "Croll", "Cn")}


class _Query(NamedTuple):
    title: str
    expression: str
    sought: dict[str, str]
    """`where` or `peak`, if the angle of attack is solved for."""


def flight(findings: Findings) -> dict[str, Any] | None:
    model = findings.model
    space = model.data.space
    varies = space.active(findings.anchor) & (space.lower < space.upper)
    angles = {
        angle: at
        for angle, at in zip(_SLOPES, match(list(_SLOPES), model.inputs), strict=True)
        if at is not None and varies[at] and not space.choices[at]
    }
    if not (rows := list(_rows(model, angles))):
        return None
    point = findings.anchor.copy()
    for at in angles.values():
        point[at] = 0.0 if space.lower[at] <= 0 <= space.upper[at] else point[at]
    named = space.named(point)
    cells = []
    for title, expression, sought in rows:
        free = model.inputs[angles["alpha"]] if sought else None
        given = {name: value for name, value in named.items() if name != free}
        found = model.answer(expression, given, where=sought.get("where"), peak=sought.get("peak"))
        figures = interval_text(found.value, found.lower, found.upper) if np.isfinite(found.value) else "None"
        question = " ".join([expression, *(f"{key} {text}" for key, text in sought.items())])
        cells.append([title, figures, question, " ".join(found.notes)])
    table = pd.DataFrame(cells, columns=["quantity", "answer", "question", "notes"])
    return {"answers": shown(table if table["notes"].any() else table.iloc[:, :-1]), "point": named.items()}


def _rows(model: Surrogate, angles: dict[str, int]) -> Iterator[_Query]:
    # All at once, so that lift and rolling moment, CL and Cl, are told apart.
    usual = [name for names in _SLOPES.values() for name in names]
    places = dict(zip(usual, match(usual, model.outputs), strict=True))
    if places["CL"] is None and "beta" not in angles:  # An airfoil's lift is often Cl.
        places["CL"] = places["Cl"]
    own = {name: model.outputs[at] for name, at in places.items() if at is not None}
    slopes = {}
    for angle, at in angles.items():
        for name in (name for name in _SLOPES[angle] if name in own):
            slopes[name] = _quoted(companion_name(own[name], model.inputs[at]))
            yield _Query(f"{own[name]} per unit of {model.inputs[at]}", slopes[name], {})
    if "alpha" not in angles:
        return
    alpha = _quoted(model.inputs[angles["alpha"]])
    if "CL" in own and "Cm" in own:
        yield _Query("Static margin, in reference chords", f"-{slopes['Cm']} / {slopes['CL']}", {})
    if "Cm" in own:
        yield _Query("Trim angle", alpha, {"where": f"{_quoted(own['Cm'])} == 0"})
    if "CL" in own:
        lift = _quoted(own["CL"])
        yield _Query("CLmax", lift, {"peak": lift})
        yield _Query("Stall angle", alpha, {"peak": lift})


def _quoted(name: str) -> str:
    return name if name.isidentifier() else f"`{name}`"
