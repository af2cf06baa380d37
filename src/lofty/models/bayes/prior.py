"""The prior on how two solvers differ: a stock of random terms, and the slots that draw on it.

The numbers were chosen on the generated problems in `benchmarks/generated.py`.
"""

from dataclasses import dataclass

import numpy as np

from lofty.data.arrays import Array, Mask
from lofty.models.bayes.annealing import Slot
from lofty.models.bayes.features import Features
from lofty.models.bayes.terms import Patches, Polynomials

P = dict(
    g=-1.8,
    g0=-0.7,
    gsd=1.1,
    scale=(-1.3, 0.9),
    noise=(0.65, -4.3, 1.8),
    asd=1.1,
    l=-1.0,
    lsd=0.85,
    rough=0.5,
    pm=0.3,
    bend=0.4,
    env=0.6,
    pmul=0.25,
    penv=0.4,
    pw=1.3,
    relk=1.0,
    relsd=1.0,
    lloc=-0.7,
    sm=0.2,
    loc=0.3,
    slots="lin one one poly moves moves mix sm sm loc",
    axis=0.6,
    mv=0,
    lin=0,
    poly=0,
    one=0,
    mix=0,
)
NOISE_TERMS = 2
"""White noise and the source's own variance come first, then the polynomials, then the patches."""


@dataclass(frozen=True)
class Stock:
    polynomials: Polynomials
    patches: Patches
    slots: tuple[Slot, ...]


def draw_stock(
    features: Features, relevance: Array, probes: Array, size: int, rng: np.random.Generator
) -> Stock:
    """`size` sets how many terms of each kind there are. `probes` are features at points all over the box."""
    draw = _Draws(features, relevance, rng)
    groups = draw.polynomials(max(size // 16, 4))
    ends = NOISE_TERMS + np.cumsum([len(left) for left, _ in groups.values()])
    terms = {name: np.arange(end - len(groups[name][0]), end) for name, end in zip(groups, ends, strict=True)}
    patches, local = draw.patches(size, probes)
    terms |= {"sm": ends[-1] + np.flatnonzero(~local), "loc": ends[-1] + np.flatnonzero(local)}
    level = P["g"] if features.source else P["g0"]
    slots = [Slot(np.array([0]), P["noise"][1], P["noise"][2], chance=P["noise"][0])]
    if features.source:
        slots += [Slot(np.array([1]), 0.0, 0.4, chance=1.0), Slot(terms["scale"], *P["scale"], chance=1.0)]
    slots += [
        Slot(terms[name], level + P.get(name, 0), P["asd"], P["gsd"])
        for name in P["slots"].split()
        if name in terms
    ]
    left, right = (np.vstack(side) for side in zip(*groups.values(), strict=True))
    return Stock(Polynomials(left, right), patches, tuple(slots))


class _Draws:
    def __init__(self, features: Features, relevance: Array, rng: np.random.Generator) -> None:
        self.features, self.at, self.relevance, self.rng = features, features.columns, relevance, rng

    def polynomials(self, count: int) -> dict[str, tuple[Array, Array]]:
        at, place = self.at, self.place
        one, shares, single = place(count, (0, 1.0)), self.shares, self.single
        a, b, c, d, e = single(count), shares(count), shares(count), shares(count), self.either(count)
        groups = {
            "lin": [(place(count, (at.inputs, shares(count))), one) for _ in range(2)],
            "one": [
                (place(count, (at.inputs, single(count))), one),
                (place(count, (at.inputs, single(count, 0))), one),
                (place(count, (at.squares, single(count))), one),
                (place(count, (at.inputs, a), (at.squares, a)), one),
            ],
            "poly": [
                (
                    place(
                        count, (at.inputs, b), (at.squares, b * 10 ** self.rng.uniform(-1.5, 0, (count, 1)))
                    ),
                    one,
                ),
                (place(count, (at.inputs, c)), place(count, (0, 1.0), (at.inputs, c))),
                (
                    place(count, (at.inputs, d)),
                    place(count, (0, 1.0), (at.inputs, d * 10 ** self.rng.uniform(-1.5, 0, (count, 1)))),
                ),
                (place(count, (at.inputs, e), (at.squares, e)), place(count, (0, 1.0), (at.inputs, 0.3 * e))),
            ],
        }
        if self.features.source:
            response = place(count, (at.response, 1.0))
            kinds = np.array(
                [[1, 0, 0, 0], [0, 1, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1], [1, 1, 1, 1]]
            )

            def moves() -> Array:
                inputs = self.coin(0.6, count, len(at.moves) // 4) | (
                    np.arange(len(at.moves) // 4) == 0
                ) * self.coin(0.5, count, 1)
                inputs[~inputs.any(1), 0] = True
                weights = (inputs[..., None] * self.rng.choice(kinds, count)[:, None]).reshape(count, -1)
                return weights / weights.sum(1, keepdims=True)

            groups |= {
                "scale": [(response[:1], one[:1])],
                "moves": [(place(count, (at.moves, moves())), one) for _ in range(3)],
                "mix": [
                    (
                        place(count, (at.inputs, self.either(count))),
                        response + one * self.coin(0.5, count, 1),
                    ),
                    (
                        place(count, (at.inputs, self.either(count))),
                        response + one * self.coin(0.5, count, 1),
                    ),
                    (
                        place(count, (at.bent_response, 2 * np.eye(2)[self.rng.integers(2, size=count)]))
                        + response,
                        one,
                    ),
                ],
            }
        return {
            name: (np.vstack([left for left, _ in pairs]), np.vstack([right for _, right in pairs]))
            for name, pairs in groups.items()
        }

    def patches(self, count: int, probes: Array) -> tuple[Patches, Mask]:
        at, rng, coin, source = self.at, self.rng, self.coin, self.features.source
        local = coin(0.5, count)
        rough = np.arange(count) >= count * (1 - P["rough"])
        rate = np.exp(2 * (rng.normal(P["l"], P["lsd"], count) + P["lloc"] * local))[:, None]
        variant = rng.integers(3, size=(count, self.features.inputs)) * coin(P["bend"] * 1.5, count, 1)
        rates = np.zeros((count, at.size))
        np.put_along_axis(rates, np.choose(variant, [at.inputs, *at.bent]), rate * self.shares(count), axis=1)
        signs = rng.normal(size=(count, self.features.inputs))
        slant = signs * np.sqrt(self.shares(count, 2))
        slant = np.where(
            coin(P["axis"], count, 1),
            self.single(count, 2) * np.sign(signs) + 0.3 * slant * rng.random((count, 1)),
            slant,
        )
        direction = self.place(count, (at.inputs, slant / np.linalg.norm(slant, axis=1, keepdims=True)))
        one = self.place(count, (0, 1.0))
        if source:
            only = coin(0.1, count, 1)
            rates *= ~only
            rates[:, at.response] = np.exp(2 * (rng.normal(-0.7, 0.7, count) + P["lloc"] * local))[
                :, None
            ] * (only | coin(P["pm"], count, 1))
            direction = np.where(
                coin(0.25, count, 1),
                self.place(count, (at.response, rng.choice([-1.0, 1], (count, 1)))),
                direction,
            )
        growth = P["env"] * abs(rng.normal(size=(count, 1))) * coin(P["penv"], count, 1)
        ramp = (direction - one * rng.uniform(-0.3, 1.4, (count, 1))) / np.exp(
            rng.normal(-1.8, 0.7, (count, 1))
        )
        envelopes = np.where(local[:, None], ramp, growth * direction - 2 * one)
        relative = np.zeros(count, dtype=bool)
        if source:
            relative = ~local & coin(P["pmul"], count)
            envelopes[relative] = (
                10
                * np.sign(source.centre or 1.0)
                * self.place(1, (0, source.centre / source.spread), (at.response, 1.0))
            )
        envelope = Patches(rates, envelopes, np.ones(count), rough).envelope(probes)
        reach = (1 + 1 / rates.sum(1)) ** (P["pw"] * rng.random(count) * np.where(rough, 0.7, 1))
        sizes = np.where(local | relative, 1, reach) / np.sqrt((envelope**2).mean(1) + 1e-3)
        return Patches(rates, envelopes, sizes, rough), local

    def place(self, count: int, *parts: tuple[object, Array | float]) -> Array:
        weights = np.zeros((count, self.at.size))
        for columns, values in parts:
            weights[:, columns] = values
        return weights

    def coin(self, chance: float, *shape: int) -> Mask:
        return self.rng.random(shape) < chance

    def shares(self, count: int, trust: float = 1.0) -> Array:
        """Random shares of the inputs, which lean by `trust` to those that matter to the source."""
        lean = (self.relevance + 0.05) ** (2 * trust * P["relk"] * self.rng.random((count, 1)))
        scatter = self.rng.normal(size=lean.shape) * self.rng.uniform(0.3, 1.7, (count, 1)) * P["relsd"]
        shares = lean * np.exp(2 * scatter)
        return np.asarray(shares / shares.sum(1, keepdims=True))

    def single(self, count: int, trust: float = 1.0) -> Array:
        chosen = (self.shares(count, trust).cumsum(1) > self.rng.random((count, 1))).argmax(1)
        return np.asarray(np.eye(self.features.inputs)[chosen])

    def either(self, count: int) -> Array:
        return np.where(self.coin(0.4, count, 1), self.single(count), self.shares(count))
