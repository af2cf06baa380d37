"""A table as a JSBSim system: a function for each output."""

from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

import numpy as np
from pydantic_core import to_json

from lofty.arrays import Array
from lofty.export.identifiers import identifiers
from lofty.export.table import LookupTable

_LOOKUPS = ("row", "column", "table")


def write_jsbsim(table: LookupTable, values: Array, path: Path, name: str, about: list[str]) -> None:
    """`values` are the table's own, or those of a draw.

    The properties are `name/alpha` and so on. The aircraft sets the inputs, and reads the outputs. The inputs
    are not declared, so that JSBSim stops at one that is not set.
    """
    data = table.model.data
    parts = ("_baseline", "_increment") if table.baseline else ()
    names = [*data.space.names, *data.outputs, *(output + part for output in data.outputs for part in parts)]
    properties = {old: f"{name}/{new}" for old, new in zip(names, identifiers(names), strict=True)}
    roles = ["".join(filter(str.isprintable, f"{new} is {old}.")) for old, new in properties.items()]
    system = Element("system", name=name)
    SubElement(system, "description").text = _lines(about + roles, depth=2)
    axes = [(properties[old], points) for old, points in zip(data.space.names, table.axes, strict=True)]

    def add_function(output: str, y: Array) -> None:
        varying = [axis for axis, count in zip(axes, y.shape, strict=True) if count > 1]
        _add_lookup(SubElement(system, "function", name=properties[output]), varying, y.squeeze(), depth=2)

    for output, y in zip(data.outputs, values, strict=True):
        if not parts:
            add_function(output, y)
            continue
        add_function(f"{output}_baseline", table.at_baseline(y))
        add_function(f"{output}_increment", y - table.at_baseline(y))
        total = SubElement(SubElement(system, "function", name=properties[output]), "sum")
        for part in parts:
            SubElement(total, "property").text = properties[output + part]
    indent(system)
    ElementTree(system).write(path, encoding="utf-8", xml_declaration=True)


def _add_lookup(parent: Element, axes: list[tuple[str, Array]], values: Array, depth: int) -> None:
    if not axes:
        SubElement(parent, "value").text = repr(values.item())
    elif len(axes) > len(_LOOKUPS):
        # Most releases of JSBSim stop at three dimensions, but all can interpolate between tables.
        between = SubElement(parent, "interpolate1d")
        name, points = axes[-1]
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
    # A JSON writer finds the shortest exact digits several times faster than `repr` does.
    return to_json(rows)[2:-2].decode().replace("],[", "\n").replace(",", " ").splitlines()


def _lines(lines: list[str], depth: int) -> str:
    return "".join(f"\n{'  ' * depth}{line}" for line in lines) + "\n" + "  " * (depth - 1)
