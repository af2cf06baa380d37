"""The cheap level: thin-airfoil theory with the Prandtl-Glauert rule."""

import math


def thin_airfoil(point: dict[str, float]) -> dict[str, float]:
    lift = 2 * math.pi * math.radians(point["alpha"]) / math.sqrt(1 - point["mach"] ** 2)
    # About the leading edge, and positive nose down, as SU2's CMz is.
    return {"CL": lift, "CM": lift / 4}
