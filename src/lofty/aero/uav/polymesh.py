"""An extrusion's air, as the faces of an OpenFOAM mesh."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lofty.aero.uav.extrusion import Extrusion
from lofty.aero.uav.side_view import SideView, Zone, corners
from lofty.arrays import Array, Indices

PATCH_TYPES = {Zone.SYMMETRY: "symmetryPlane", Zone.FAR: "patch"}
"""Every other patch is a wall."""


@dataclass(frozen=True)
class PolyMesh:
    """Faces in OpenFOAM's order: those between cells first, by owner and neighbour, then patch by patch."""

    points: Array
    faces: Indices
    """Four points each, with one repeated in a triangle. The normal points out of the owner."""
    owners: Indices
    neighbours: Indices
    patches: Indices
    """Each face's `Zone`, which is AIR between two cells."""


def polymesh(extrusion: Extrusion) -> PolyMesh:
    air = extrusion.zones == Zone.AIR
    # A cell of air gets its number, and anything else minus its zone.
    labels = np.where(air, np.cumsum(air).reshape(air.shape) - 1, -extrusion.zones)
    faces, behind, ahead = _all_faces(extrusion.side, labels)

    wet = (behind >= 0) | (ahead >= 0)
    faces = faces[wet]
    behind = behind[wet]
    ahead = ahead[wet]
    turn = (behind < 0) | ((ahead >= 0) & (ahead < behind))
    faces[turn] = faces[turn, ::-1]
    owners = np.where(turn, ahead, behind)
    others = np.where(turn, behind, ahead)
    patches = np.maximum(-others, Zone.AIR)
    order = np.lexsort((others, owners, patches))

    used, faces = np.unique(faces[order], return_inverse=True)
    neighbours = others[order][: np.count_nonzero(others >= 0)]
    return PolyMesh(extrusion.points.reshape(-1, 3)[used], faces, owners[order], neighbours, patches[order])


def _all_faces(side: SideView, labels: Indices) -> tuple[Indices, Indices, Indices]:
    """Every face, with the labels behind it and ahead of it along its normal."""
    station = np.arange(labels.shape[1] - 1) * len(side.points)
    caps = side.cells[:, None] + station[:, None]  # Counter-clockwise in x and z faces inboard.

    start, end, left, right = _edges(side)
    inner, outer = station[:-1], station[1:]
    sides = np.dstack(
        [start[:, None] + inner, start[:, None] + outer, end[:, None] + outer, end[:, None] + inner]
    )
    layers = np.vstack([labels, np.full_like(labels[0], -Zone.FAR)])[:, 1:-1]
    return (
        np.vstack([caps.reshape(-1, 4), sides.reshape(-1, 4)]),
        np.r_[labels[:, 1:].ravel(), layers[left].ravel()],
        np.r_[labels[:, :-1].ravel(), layers[right].ravel()],
    )


def _edges(side: SideView) -> Indices:
    """Four rows: each edge's start and end, and the cells to its left and right (-1 beyond the mesh)."""
    left_of = {
        (start, end): cell
        for cell, points in enumerate(side.cells.tolist())
        for start, end in zip(points, points[1:] + points[:1], strict=True)
        if start != end
    }
    edges = [(start, end, cell, left_of.get((end, start), -1)) for (start, end), cell in left_of.items()]
    return np.transpose([edge for edge in edges if edge[2] > edge[3]])


def write_polymesh(mesh: PolyMesh, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    distinct = corners(mesh.faces)
    starts = np.r_[0, np.cumsum(distinct.sum(axis=1))]
    _write(folder / "points", "vectorField", _binary(mesh.points))
    _write(folder / "faces", "faceCompactList", _binary(starts) + _binary(mesh.faces[distinct]))
    _write(folder / "owner", "labelList", _binary(mesh.owners))
    _write(folder / "neighbour", "labelList", _binary(mesh.neighbours))
    entries = [
        f"{zone.name.lower()} {{ type {PATCH_TYPES.get(zone, 'wall')}; "
        f"nFaces {np.sum(mesh.patches == zone)}; startFace {np.sum(mesh.patches < zone)}; }}"
        for zone in Zone
        if zone != Zone.AIR
    ]
    _write(folder / "boundary", "polyBoundaryMesh", "\n".join([f"{len(entries)} (", *entries, ")"]).encode())


def _binary(values: Array | Indices) -> bytes:
    kind = "<f8" if values.dtype.kind == "f" else "<i4"
    return b"%d\n(%b)\n" % (len(values), values.astype(kind).tobytes())


def _write(path: Path, kind: str, body: bytes) -> None:
    header = f'version 2.0; format binary; arch "LSB;label=32;scalar=64"; class {kind}; object {path.name};'
    path.write_bytes(f"FoamFile {{ {header} }}\n".encode() + body)
