"""The cheap level: thin-airfoil theory, with the friction of a turbulent flat plate."""

import math


def thin_airfoil(point: dict[str, float]) -> dict[str, float]:
    lift = 2 * math.pi * (math.radians(point["alpha"]) + 2 * point["camber"])
    return {"CL": lift, "CD": 0.148 / point["Re"] ** 0.2 + 0.004 * lift**2}
