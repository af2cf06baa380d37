"""Mesh the side view with gmsh. `python -m lofty.aero.uav.side_meshing` remakes the shipped arrays."""

from dataclasses import asdict, dataclass
from math import hypot

import gmsh
import numpy as np

from lofty.aero.airfoil.baselines import naca_outline
from lofty.aero.uav import geometry as g
from lofty.aero.uav.side_view import SHIPPED, STRUT_Z, SideView, Zone
from lofty.arrays import Array, Indices

CENTRE = g.Aircraft()
FAR_CORNERS = np.array([(-15, -15), (20, -15), (20, 15), (-15, 15)])


@dataclass(frozen=True)
class MeshedSection:
    code: str
    chord: float
    nose: tuple[float, float]
    edges_per_side: int
    layer_thickness: float

    def outline(self, refinement: float) -> Array:
        angle = np.linspace(0, np.pi, int(self.edges_per_side * refinement) + 1)
        stations = (0.35 * (1 - np.cos(angle)) + 0.3 * (1 - np.cos(angle / 2))) ** 1.25
        return np.asarray(self.chord * naca_outline(self.code, stations, sharp=True)[:-1] + self.nose)


BODIES = {
    Zone.WING: MeshedSection(g.WING_SECTION, g.WING_CHORD, (0, 0), 56, 0.05),
    Zone.STRUT: MeshedSection(g.THIN_SECTION, g.STRUT_CHORD, (g.STRUT_X, STRUT_Z), 26, 0.02),
    Zone.TAILPLANE: MeshedSection(g.THIN_SECTION, g.TAIL_CHORD, (CENTRE.tail_x, g.BOOM_Z), 26, 0.025),
}
_STRUT_END = g.STRUT_X + g.STRUT_CHORD
_TAIL_END = CENTRE.tail_x + g.TAIL_CHORD
CELL_SIZES = {  # Within a range of x and a range of z.
    "wing": ((0, g.WING_CHORD), (-0.01, 0.05), 0.017),
    "wing nose": ((0, 0.01), (0, 0.01), 0.005),
    "wing edge": ((g.WING_CHORD, g.WING_CHORD + 0.03), (0, 0), 0.006),
    "wing wake": ((g.WING_CHORD, 0.9), (0, 0), 0.02),
    "pylon": ((g.STRUT_X, _STRUT_END), (STRUT_Z, 0), 0.015),
    "strut nose": ((g.STRUT_X, g.STRUT_X), (STRUT_Z, STRUT_Z), 0.005),
    "strut edge": ((_STRUT_END, _STRUT_END + 0.02), (STRUT_Z, STRUT_Z), 0.005),
    "tail nose": ((CENTRE.tail_x, CENTRE.tail_x), (g.BOOM_Z, g.BOOM_Z), 0.006),
    "tail edge": ((_TAIL_END, _TAIL_END + 0.02), (g.BOOM_Z, g.BOOM_Z), 0.007),
    "pod": ((g.POD_NOSE_X, g.POD_TAIL_X), (g.STRUT_ROOT_Z, 0.05), 0.045),
    "boom": ((1.1, CENTRE.tail_x), (g.BOOM_Z - 0.03, g.BOOM_Z + 0.03), 0.022),
    "fin": ((CENTRE.tail_x, _TAIL_END), (g.BOOM_Z, g.BOOM_Z + CENTRE.h_vt), 0.03),
}
OPTIONS = {
    "General.Terminal": 0,
    "Mesh.Algorithm": 8,  # Frontal-Delaunay for quadrangles.
    "Mesh.RecombineAll": 1,
    "Mesh.RecombinationAlgorithm": 1,
    "Mesh.MeshSizeExtendFromBoundary": 0,
    "Mesh.MeshSizeFromPoints": 0,
    "Mesh.BoundaryLayerFanElements": 4,
    "Mesh.Smoothing": 10,
}


def mesh_side_view(refinement: float = 1.0) -> SideView:
    outlines = {zone: body.outline(refinement) for zone, body in BODIES.items()}
    gmsh.initialize(readConfigFiles=False, interruptible=False)
    try:
        for name, value in OPTIONS.items():
            gmsh.option.setNumber(name, value)
        _describe(outlines, refinement)
        gmsh.model.mesh.setSizeCallback(lambda _dim, _tag, x, z, *_: _cell_size(x, z) / refinement)
        gmsh.model.mesh.generate(2)
        points, cells, zones = _collect()
    finally:
        gmsh.finalize()
    wing, strut = (_distance(points, outlines[z], cells[zones == z]) for z in (Zone.WING, Zone.STRUT))
    downstream = np.argsort(points[cells, 0].mean(axis=1))  # Gauss-Seidel then sweeps with the flow.
    return SideView(points, cells[downstream], zones[downstream], wing, strut)


def _describe(outlines: dict[Zone, Array], refinement: float) -> None:
    """A surface for each section, and one for the air. A surface's tag is its zone plus one."""
    geo = gmsh.model.geo
    loops = []
    walls = {}
    for zone, outline in outlines.items():
        corners, lines = _polygon(outline)
        for line in lines:
            geo.mesh.setTransfiniteCurve(line, 2)
        loops.append(geo.addCurveLoop(lines))
        geo.addPlaneSurface(loops[-1:], tag=zone + 1)
        walls[zone] = lines, corners[0]
    geo.addPlaneSurface([geo.addCurveLoop(_polygon(FAR_CORNERS)[1]), *loops], tag=Zone.AIR + 1)
    geo.synchronize()

    field = gmsh.model.mesh.field
    for zone, (lines, trailing_edge) in walls.items():
        layer = field.add("BoundaryLayer")
        field.setNumbers(layer, "CurvesList", lines)
        field.setNumbers(layer, "FanPointsList", [trailing_edge])
        field.setNumbers(layer, "ExcludedSurfacesList", [solid + 1 for solid in BODIES])
        field.setNumber(layer, "Size", 0.001)  # Not refined: the wall function wants this height.
        field.setNumber(layer, "Ratio", 1.3 ** (1 / refinement))
        field.setNumber(layer, "Thickness", BODIES[zone].layer_thickness)
        field.setNumber(layer, "Quads", 1)
        field.setAsBoundaryLayer(layer)


def _polygon(outline: Array) -> tuple[list[int], list[int]]:
    corners = [gmsh.model.geo.addPoint(x, z, 0) for x, z in outline]
    return corners, [gmsh.model.geo.addLine(a, b) for a, b in zip(corners, np.roll(corners, -1), strict=True)]


def _cell_size(x: float, z: float) -> float:
    return min(
        size + 0.24 * hypot(max(front - x, 0, x - back), max(bottom - z, 0, z - top))
        for (front, back), (bottom, top), size in CELL_SIZES.values()
    )


def _collect() -> tuple[Array, Indices, Indices]:
    tags, coordinates, _ = gmsh.model.mesh.getNodes()
    points = np.zeros((int(tags.max()) + 1, 2))
    points[tags] = coordinates.reshape(-1, 3)[:, :2]
    cells = []
    zones = []
    for zone in (Zone.AIR, *BODIES):
        _, elements, nodes = gmsh.model.mesh.getElements(2, zone + 1)
        for of_one_kind, their_nodes in zip(elements, nodes, strict=True):
            for cell in their_nodes.astype(int).reshape(len(of_one_kind), -1):
                x, z = points[cell].T
                turned = cell if x @ np.roll(z, -1) > z @ np.roll(x, -1) else cell[::-1]
                cells.append(np.pad(turned, (0, 4 - len(cell)), mode="edge"))
                zones.append(zone)
    used, renumbered = np.unique(cells, return_inverse=True)
    return points[used], renumbered.astype(np.int32), np.array(zones, dtype=np.int8)


def _distance(points: Array, outline: Array, inside: Indices) -> Array:
    edges = np.roll(outline, -1, axis=0) - outline
    offsets = points[:, None] - outline
    along = np.clip(np.vecdot(offsets, edges) / np.vecdot(edges, edges), 0, 1)
    distance = np.linalg.norm(offsets - along[..., None] * edges, axis=2).min(axis=1)
    distance[inside] = 0
    return np.asarray(distance)


if __name__ == "__main__":
    np.savez_compressed(SHIPPED, **asdict(mesh_side_view()))
