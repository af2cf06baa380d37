"""AeroSandbox's vortex lattice, as a solver."""

from dataclasses import dataclass
from pathlib import Path

from lofty.aero.options import check_number
from lofty.aero.uav import geometry as g
from lofty.errors import require
from lofty.solvers.base import Point, Solver


@dataclass(frozen=True, kw_only=True)
class Lattice(Solver):
    """The lifting surfaces alone, in inviscid flow. Gives CL, and a CD that is induced drag only."""

    panels: int = 6
    """Along the chord, and along each straight piece of a span."""

    def __post_init__(self) -> None:
        check_number("panels", self.panels, 1, 16)

    def check(self) -> None:
        require("aerosandbox", "aero")

    def run(self, point: Point, folder: Path) -> dict[str, float]:
        import aerosandbox as asb

        aircraft = g.Aircraft.at(point)
        wings = [
            asb.Wing(
                xsecs=[asb.WingXSec(list(edge), chord, airfoil=asb.Airfoil(f"naca{code}")) for edge in edges],
                symmetric=any(y != 0 for _, y, _ in edges),
            )
            for code, chord, edges in _surfaces(aircraft)
        ]
        airplane = asb.Airplane(wings=wings, s_ref=aircraft.area, c_ref=g.WING_CHORD, b_ref=aircraft.b)
        flow = asb.OperatingPoint(velocity=g.SPEED, alpha=g.ALPHA)
        lattice = asb.VortexLatticeMethod(
            airplane, flow, spanwise_resolution=self.panels, chordwise_resolution=self.panels
        )
        forces = lattice.run()
        return {"CL": float(forces["CL"]), "CD": float(forces["CD"])}


def _surfaces(aircraft: g.Aircraft) -> list[tuple[str, float, list[tuple[float, float, float]]]]:
    """Each surface's NACA code, chord, and the corners of its leading edge."""
    kink = aircraft.kink_y
    pylon = aircraft.pylon_y
    tail = aircraft.tail_x
    strut_tip = (g.STRUT_X, pylon, aircraft.strut_tip_z)
    wing = [(0.0, y, 0.0) for y in (0, kink, pylon, aircraft.b / 2)]  # Its panels line up with the strut's.
    strut = [(g.STRUT_X, 0.0, g.STRUT_ROOT_Z), (g.STRUT_X, kink, g.STRUT_ROOT_Z), strut_tip]
    return [
        (g.WING_SECTION, g.WING_CHORD, wing),
        (g.THIN_SECTION, g.STRUT_CHORD, strut),
        (g.THIN_SECTION, g.STRUT_CHORD, [strut_tip, (g.STRUT_X, pylon, -0.012)]),
        (g.THIN_SECTION, g.TAIL_CHORD, [(tail, 0, g.BOOM_Z), (tail, aircraft.b_ht / 2, g.BOOM_Z)]),
        (g.THIN_SECTION, g.TAIL_CHORD, [(tail, 0, g.BOOM_Z), (tail, 0, g.BOOM_Z + aircraft.h_vt)]),
    ]
