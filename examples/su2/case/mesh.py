"""Print a coarse O-grid round a symmetric Joukowski airfoil of unit chord: mesh.py THICKNESS."""

import cmath
import math
import sys

AROUND, OUTWARD = 64, 32
FAR = 120
"""The radius of the far field, over that of the airfoil's circle: about 30 chords."""

offset = float(sys.argv[1]) / 1.3 / (1 - float(sys.argv[1]) / 1.3)
nose = -(1 + 2 * offset) - 1 / (1 + 2 * offset)


def node(i: int, j: int) -> int:
    return j * AROUND + i % AROUND


print(f"NDIME= 2\nNELEM= {AROUND * OUTWARD}")
for j in range(OUTWARD):
    for i in range(AROUND):
        print(9, node(i, j), node(i, j + 1), node(i + 1, j + 1), node(i + 1, j))
print(f"NPOIN= {AROUND * (OUTWARD + 1)}")
for j in range(OUTWARD + 1):
    for i in range(AROUND):
        circle = cmath.rect((1 + offset) * FAR ** ((j / OUTWARD) ** 1.25), 2 * math.pi * i / AROUND) - offset
        place = (circle + 1 / circle - nose) / (2 - nose)
        print(place.real, place.imag)
print("NMARK= 2")
for name, j in {"wall": 0, "far": OUTWARD}.items():
    print(f"MARKER_TAG= {name}\nMARKER_ELEMS= {AROUND}")
    for i in range(AROUND):
        print(3, node(i, j), node(i + 1, j))
