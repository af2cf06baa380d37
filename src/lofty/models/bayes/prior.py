"""The prior on how two solvers differ: a stock of random terms, and the slots that draw on it.

The numbers were chosen on the generated problems of `benchmarks/generated.py`. Sizes are natural logs
of a standard deviation, as a share of the output's.
"""

from dataclasses import replace

import numpy as np

from lofty.data.arrays import Array, Mask
from lofty.models.bayes.annealing import Slot
from lofty.models.bayes.draws import Draws
from lofty.models.bayes.features import MOVES
from lofty.models.bayes.terms import Patches, Polynomials, Terms

SLOTS = {
    "tilt": (1, 0.0),
    "one input": (2, 0.0),
    "curvature": (1, 0.0),
    "product": (1, -0.5),
    "moved": (2, 0.1),
    "varying scale": (1, -0.2),
    "smooth": (2, 0.3),
    "local": (1, 0.3),
}
"""For each kind of difference: how many may be present at once, and their size beside the others."""
DIFFERENCE, WHOLE_RESPONSE = -1.8, -0.7
"""The usual size of a term, with a source and without one."""


def draw_stock(draw: Draws, probes: Array) -> tuple[Terms, list[Slot]]:
    """The terms and the slots. Term 0 of a slot is white noise, and the others follow it.

    `probes` are the features of points all over the box.
    """
    groups = _polynomials(replace(draw, count=max(draw.count // 24, 4)))
    left, right = (np.vstack([factors[side] for _, *factors in groups]) for side in (0, 1))
    patches, local = _patches(draw, probes)
    kinds = np.concatenate(
        [["noise"], *([kind] * len(rows) for kind, rows, _ in groups), np.where(local, "local", "smooth")]
    )
    slots = [Slot(np.array([0]), -4.3, 1.8, chance=0.4)]
    if draw.features.source:
        slots.append(Slot(np.flatnonzero(kinds == "scale"), -1.4, 0.9, chance=1.0))
    usual = DIFFERENCE if draw.features.source else WHOLE_RESPONSE
    for kind, (most, size) in SLOTS.items():
        if kind in kinds:
            slots += most * [Slot(np.flatnonzero(kinds == kind), usual + size, 1.15, shared_spread=1.1)]
    return Terms(Polynomials(left, right), patches), slots


def _polynomials(draw: Draws) -> list[tuple[str, Array, Array]]:
    """Each group's kind, and the two factors of its terms."""
    at, on, one = draw.features.columns, draw.on, draw.on(0)
    lone, shares, mixed = draw.single(), draw.shares(), draw.one_or_many()
    linear, slight = on(at.inputs, shares), 10 ** draw.uniform(-1.5, 0)

    def any_input() -> Array:
        return on(at.inputs, draw.single(trust=0.3))

    groups = [
        ("tilt", on(at.inputs, draw.shares()), one),
        ("tilt", on(at.inputs, draw.shares()), one),
        ("one input", on(at.inputs, draw.single()), one),
        ("one input", on(at.inputs, draw.single(trust=0)), one),
        ("one input", on(at.squares, draw.single()), one),
        ("one input", on(at.inputs, lone) + on(at.squares, lone), one),
        ("curvature", linear + on(at.squares, slight * shares), one),
        ("curvature", linear, one + linear),
        *(("product", one * draw.coin(0.7) + any_input(), one + any_input()) for _ in range(4)),
        *(("one input", on(columns, draw.single(trust=0.5)), one) for columns in at.bent),
        *(("tilt", on(columns, draw.shares(trust=0.5)), one) for columns in at.bent),
        ("curvature", linear, one + slight * linear),
        ("curvature", on(at.inputs, mixed) + on(at.squares, mixed), one + on(at.inputs, 0.3 * mixed)),
    ]
    if draw.features.source:
        response, bend = on(at.response), draw.coin(0.5)
        groups += [
            ("scale", response[:1], one[:1]),
            *(("moved", on(at.moves, _moves(draw)), one) for _ in range(3)),
            ("varying scale", on(at.inputs, draw.one_or_many()), response),
            ("varying scale", on(at.inputs, draw.one_or_many()), response + one),
            ("varying scale", response + on(at.bent_response, 2.0 * np.hstack([bend, ~bend])), one),
        ]
    return groups


def _moves(draw: Draws) -> Array:
    """One way of moving the source, along some of the moved inputs; or a smearing along them all."""
    ways = np.array([[1, 0, 0], [1, 0, 0.1], [0, 1, 0], [1, 1, 0], [0, 0, 1], [1, 1, 0.3]])
    moved = draw.coin(0.6, len(draw.features.columns.moves) // len(MOVES))
    moved[:, :1] |= draw.coin(0.5) | ~moved.any(1, keepdims=True)
    weights = (moved[..., None] * draw.rng.choice(ways, draw.count)[:, None]).reshape(draw.count, -1)
    smeared = draw.coin(0.15)
    return np.hstack([weights / weights.sum(1, keepdims=True) * ~smeared, smeared])


def _patches(draw: Draws, probes: Array) -> tuple[Patches, Mask]:
    """Smooth differences all over the box, and local ones that set in past a line, as stall does."""
    at, source, one = draw.features.columns, draw.features.source, draw.on(0)
    local, rough = draw.coin(0.5), np.arange(draw.count) >= 0.6 * draw.count
    longer = 0.8 * local
    plain = draw.coin(0.4) & ~local & ~rough[:, None]  # as ordinary kriging has it

    rates = np.zeros_like(one)
    bends = draw.rng.integers(3, size=(draw.count, draw.features.inputs)) * (draw.coin(0.6) & ~plain)
    columns = np.choose(bends, [at.inputs, *at.bent])
    np.put_along_axis(rates, columns, draw.shares() * draw.log_normal(-1 - longer, 0.9) ** 2, axis=1)
    source_alone = draw.coin(0.1 if source else 0) & ~plain
    by_source = draw.log_normal(-0.7 - longer, 0.7) ** 2 * (source_alone | draw.coin(0.3) & ~plain)
    rates = rates * ~source_alone + draw.on(at.response, by_source)

    direction = draw.direction()
    ramp = (direction - one * draw.uniform(-0.3, 1.4)) / draw.log_normal(-1.8, 0.7)
    growth = 0.7 * abs(draw.rng.normal(size=local.shape)) * (draw.coin(0.4) & ~plain)
    envelopes = np.where(local, ramp, growth * direction - 2 * one)
    relative = ~local & ~plain & draw.coin(0.25 if source else 0)
    if source:
        value = one * source.centre / source.spread + draw.on(at.response)
        envelopes = np.where(relative, np.copysign(10, source.centre) * value, envelopes)

    # A long lengthscale leaves little variation inside the box, and a larger size makes up for it.
    reach = (1 + 1 / rates.sum(1)) ** ((draw.uniform(0, 1.3) + 0.4 * plain)[:, 0] * np.where(rough, 0.7, 1))
    sizes = np.where((local | relative)[:, 0], 1, reach)
    heights = Patches(rates, envelopes, np.ones(draw.count), rough).diagonal(probes).mean(1)
    return Patches(rates, envelopes, sizes / np.sqrt(heights + 1e-3), rough), local[:, 0]
