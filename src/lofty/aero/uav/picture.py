"""A picture of the aircraft, as OpenFOAM's mesh has it."""

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from lofty.aero.uav.extrusion import extrude
from lofty.aero.uav.geometry import Aircraft
from lofty.aero.uav.polymesh import polymesh
from lofty.aero.uav.side_view import SideView, Zone
from lofty.arrays import Array

COLOURS = {
    Zone.WING: "#7fb2e5",
    Zone.STRUT: "#f5a14b",
    Zone.PYLON: "#e0584f",
    Zone.TAILPLANE: "#7cc48a",
    Zone.BODY: "#d5d5d5",
}


def draw_aircraft(aircraft: Aircraft) -> Figure:
    """The mesh's wall faces, mirrored to make a whole aircraft, from below and from the front."""
    mesh = polymesh(extrude(SideView.load(), aircraft))
    walls = np.isin(mesh.patches, list(COLOURS))
    half = mesh.points[mesh.faces[walls]]
    faces = np.vstack([half, (half * [1, -1, 1])[:, ::-1]])
    colours = np.array([to_rgb(COLOURS[zone]) for zone in mesh.patches[walls].tolist()] * 2)

    figure = Figure(figsize=(9, 4.6), layout="constrained")
    below, front = figure.subplots(2, height_ratios=[2.4, 1])
    for axes, view in ((below, _view(turn=28, tilt=-24)), (front, _view(turn=0, tilt=0))):
        axes.add_collection(_painted(faces @ view.T, colours))
        axes.autoscale()
        axes.set_aspect("equal")
    below.set_axis_off()
    below.legend(
        handles=[Patch(color=c, label=zone.name.lower()) for zone, c in COLOURS.items()],
        frameon=False,
        loc="upper left",
    )
    front.set(xlabel="y (m)", ylabel="z (m)")
    return figure


def _view(turn: float, tilt: float) -> Array:
    """Rows: right, up, and towards a viewer who is `turn` degrees round from the nose and `tilt` above."""
    a, b = np.radians([turn, tilt])
    towards = np.array([-np.cos(a) * np.cos(b), -np.sin(a) * np.cos(b), np.sin(b)])
    right = np.array([np.sin(a), -np.cos(a), 0])
    return np.array([right, np.cross(towards, right), towards])


def _painted(faces: Array, colours: Array) -> PolyCollection:
    """The faces that can be seen, furthest first, and lit from the viewer."""
    inwards = np.cross(faces[:, 2] - faces[:, 0], faces[:, 3] - faces[:, 1])
    facing = -inwards[:, 2] / np.linalg.norm(inwards, axis=1)
    order = np.argsort(faces[..., 2].mean(axis=1))
    seen = order[facing[order] > 0]
    shades = colours[seen] * (0.55 + 0.45 * np.sqrt(facing[seen, None]))
    return PolyCollection(list(faces[seen, :, :2]), facecolors=shades, edgecolors=shades, linewidths=0.3)
