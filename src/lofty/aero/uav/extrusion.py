"""Extrude the side view along the half span, and morph it to one design.

Stations are copies of the side view, from the root outwards, and a layer of cells lies between each pair.
The topology is the same for every design: only the points move.
"""

from dataclasses import dataclass

import numpy as np

from lofty.aero.uav import geometry as g
from lofty.aero.uav.side_view import STRUT_Z, SideView, Zone
from lofty.arrays import Array, Indices

CENTRE = g.Aircraft()
LAYERS = (12, 11, 13, 10)
"""From the root to the strut's kink (aft, the tailplane's tip), to the pylon, to the tip, and beyond."""
FAR_FIELD = 15.0


@dataclass(frozen=True)
class Extrusion:
    side: SideView
    points: Array
    """(station, side-view point, xyz)"""
    zones: Indices
    """(side-view cell, layer). The first and last layers are the patches beyond the mesh's two ends."""


def extrude(side: SideView, aircraft: g.Aircraft, refinement: float = 1.0) -> Extrusion:
    layers = [round(count * refinement) for count in LAYERS]
    x, z = side.points.T
    # A ramp across the gap to the wing, fading slowly with distance. Weighting by distance alone folds cells.
    with_strut = np.interp(z, [STRUT_Z + 0.016, -0.027], [1, 0]) * (1 - _ramp(side.strut_distance, 0.15, 1.1))
    root_z = z + with_strut * (g.STRUT_ROOT_Z - STRUT_Z)
    root_y = _body_half_width(x, root_z)

    y = _stations(side, aircraft, root_y, layers)
    kink = y[layers[0]]
    pylon = y[layers[0] + layers[1]]
    strut_rise = (aircraft.strut_tip_z - g.STRUT_ROOT_Z) * np.clip((y - kink) / (pylon - kink), 0, 1)
    up_the_fin = np.interp(z, [g.BOOM_Z + 0.06, g.BOOM_Z + CENTRE.h_vt, 5], [0, 1, 0])
    fin_rise = (aircraft.h_vt - CENTRE.h_vt) * up_the_fin * _ramp(x, 0.8, CENTRE.tail_x - 0.05)
    boom_stretch = (aircraft.tail_x - CENTRE.tail_x) * np.interp(x, [1, CENTRE.tail_x - 0.08], [0, 1])

    moved = np.broadcast_arrays(x + boom_stretch, y, root_z + with_strut * strut_rise + fin_rise)
    return Extrusion(side, np.stack(moved, axis=-1), _zones(side, root_y, layers))


def _body_half_width(x: Array, z: Array) -> Array:
    """Pod, boom and fin are made by pushing the root station out this far. Their sections are lenses."""
    pod = g.pod_size(x)
    on_boom = x > 0
    boom_taper = np.clip((CENTRE.tail_x + g.TAIL_CHORD - x) / 0.25, 0, 1)
    nose_taper = np.sqrt(np.clip((x - g.POD_NOSE_X) / 0.3, 0, 1))
    half_height = np.maximum(0.2 * pod, np.where(on_boom, 0.04, 1e-9))
    widest = np.maximum(0.11 * pod * nose_taper, 0.022 * on_boom * boom_taper)
    body = widest * _arch((z - g.BOOM_Z) / (2 * half_height) + 0.5)

    fin_taper = (z > g.BOOM_Z) * np.clip((g.BOOM_Z + CENTRE.h_vt - z) / 0.06, 0, 1)
    fin = 0.018 * _arch((x - CENTRE.tail_x) / g.TAIL_CHORD) * fin_taper
    width = np.maximum(body, fin)
    return np.where(width < 1e-3, 0, width)


def _stations(side: SideView, aircraft: g.Aircraft, root: Array, layers: list[int]) -> Array:
    """Each point's y at each station. Layers are thin at the root, pylon and tip, but only near the walls."""
    x, z = side.points.T
    aft = _ramp(x, 0.5, 1.9)
    kink = aircraft.kink_y + aft * (aircraft.b_ht / 2 - aircraft.kink_y)
    tip = np.full_like(x, aircraft.b / 2)

    from_body = np.hypot(np.maximum(np.abs(x - 0.9) - 1.6, 0), np.maximum(np.abs(z) - 0.4, 0))
    at_root = 0.003 + _widening(from_body)
    at_kink = at_root + 0.08 - 0.06 * aft
    at_pylon = 0.004 + _widening(side.strut_distance) * _ramp(side.strut_distance, 0.1, 0.5)
    at_tip = 0.015 + _widening(side.wing_distance)

    in_gap = 1 - _ramp(np.abs(z - STRUT_Z / 2), 0.085, 0.25)
    pylon_thickness = at_pylon - 0.001 + 0.021 * _arch((x - g.STRUT_X) / g.STRUT_CHORD) * in_gap
    inner, outer = aircraft.pylon_y - pylon_thickness / 2, aircraft.pylon_y + pylon_thickness / 2
    return np.vstack(
        [
            root,
            _graded(root, kink, at_root, at_kink, layers[0]),
            _graded(kink, inner, at_kink, at_pylon, layers[1]),
            outer,
            _graded(outer, tip, at_pylon, at_tip, layers[2]),
            _graded(tip, tip + FAR_FIELD, at_tip, np.full_like(x, np.inf), layers[3]),
        ]
    )


def _graded(start: Array, end: Array, first: Array, last: Array, layers: int) -> Array:
    """The stations after `start`, with layers that grow geometrically from near `first` and near `last`."""
    steps = np.arange(layers)[:, None]
    low, high = np.full_like(start, 0.3), np.full_like(start, 6.0)
    for _ in range(45):  # Bisect for every point's growth ratio at once.
        ratio = (low + high) / 2
        shrinking = ratio**-steps
        sizes = 1 / (shrinking / first + shrinking[::-1] / last)
        too_long = sizes.sum(axis=0) > end - start
        low, high = np.where(too_long, low, ratio), np.where(too_long, ratio, high)
    return np.asarray(start + (end - start) * sizes.cumsum(axis=0) / sizes.sum(axis=0))


def _zones(side: SideView, root: Array, layers: list[int]) -> Indices:
    """Each section is solid over its own span, and the pylon fills the gap in a layer of its own."""
    pylon_layer = layers[0] + layers[1]
    spans = {Zone.TAILPLANE: layers[0], Zone.STRUT: pylon_layer + 1, Zone.WING: pylon_layer + 1 + layers[2]}
    zones = np.full((len(side.cells), sum(layers) + 1), Zone.AIR)
    for zone, span in spans.items():
        zones[side.zones == zone, :span] = zone
    x, z = (side.at_cells(coordinate) for coordinate in side.points.T)
    in_gap = (x > g.STRUT_X) & (x < g.STRUT_X + g.STRUT_CHORD) & (z > STRUT_Z) & (z < 0.01)
    zones[in_gap & (side.zones == Zone.AIR), pylon_layer] = Zone.PYLON
    inboard = np.where(side.at_cells(root) > 0, Zone.BODY, Zone.SYMMETRY)
    return np.column_stack([inboard, zones, np.full_like(inboard, Zone.FAR)])


def _widening(distance: Array) -> Array:
    return 0.02 * distance / (1 + distance / 3)


def _ramp(values: Array, start: float, end: float) -> Array:
    """Smoothly from 0 to 1."""
    share = np.clip((values - start) / (end - start), 0, 1)
    return np.asarray(share**2 * (3 - 2 * share))


def _arch(share: Array) -> Array:
    """A parabola of height 1 between 0 and 1."""
    return np.maximum(4 * share * (1 - share), 0)
