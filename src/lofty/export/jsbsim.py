"""A table as a JSBSim system: a function for each output."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np

from lofty.arrays import Array
from lofty.export.identifiers import identifiers
from lofty.export.table import Table

_LOOKUPS = ("row", "column", "table")


def write_jsbsim(table: Table, path: Path, name: str, about: list[str]) -> None:
    """The properties are `name/alpha` and so on. The aircraft sets the inputs, and reads the outputs."""
    space, outputs = table.model.data.space, table.model.data.outputs
    properties = [f"{name}/{each}" for each in identifiers([*space.names, *outputs])]
    roles = [f"{new} is {old}." for old, new in zip([*space.names, *outputs], properties, strict=True)]
    roles = ["".join(filter(str.isprintable, line)) for line in roles]
    system = Element("system", name=name)
    SubElement(system, "description").text = _lines(about + roles, depth=2)
    # The inputs are not declared, so that JSBSim stops at one that the aircraft does not set.
    axes = [(properties[at], table.axes[at]) for at in table.varying]
    for output, values in zip(properties[len(space) :], table.values, strict=True):
        _add_lookup(SubElement(system, "function", name=output), axes, values, depth=2)
    indent(system)
    ElementTree(system).write(path, encoding="utf-8", xml_declaration=True)


def _add_lookup(parent: Element, axes: list[tuple[str, Array]], values: Array, depth: int) -> None:
    if not axes:
        SubElement(parent, "value").text = repr(values.item())
    elif len(axes) > len(_LOOKUPS):
        # Most releases of JSBSim stop at three dimensions, but all can interpolate between tables.
        between, (name, points) = SubElement(parent, "interpolate1d"), axes[-1]
        SubElement(between, "property").text = name
        for place, point in enumerate(points.tolist()):
            SubElement(between, "value").text = repr(point)
            _add_lookup(between, axes[:-1], values[..., place], depth + 1)
    else:
        table = SubElement(parent, "table")
        for (name, _), lookup in zip(axes, _LOOKUPS, strict=False):
            SubElement(table, "independentVar", lookup=lookup).text = name
        if len(axes) < len(_LOOKUPS):
            SubElement(table, "tableData").text = _lines(_rows(axes, values), depth + 2)
            return
        for place, point in enumerate(axes[-1][1].tolist()):
            rows = _rows(axes[:-1], values[..., place])
            SubElement(table, "tableData", breakPoint=repr(point)).text = _lines(rows, depth + 2)


def _rows(axes: list[tuple[str, Array]], values: Array) -> list[str]:
    """Each row starts with its breakpoint, under a line of the columns' breakpoints if there are any."""
    rows = [points.tolist() for _, points in axes[1:]] + np.column_stack([axes[0][1], values]).tolist()
    return [" ".join(map(repr, row)) for row in rows]


def _lines(lines: list[str], depth: int) -> str:
    return "".join(f"\n{'  ' * depth}{line}" for line in lines) + "\n" + "  " * (depth - 1)
