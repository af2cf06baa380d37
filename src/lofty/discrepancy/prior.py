"""What to expect of a pair of solvers before any run: a mixture of Gaussians over the hyperparameters.

Its numbers are in prior.json, which `benchmarks/learn_prior.py` derives from a corpus of solver pairs.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, log_expit

from lofty.arrays import Array, Indices
from lofty.discrepancy.features import SOURCE_TERMS, Features
from lofty.discrepancy.kernel import ENVELOPES, SHAPES, Hyperparameters

FILE = Path(__file__).with_name("prior.json")

BY_INPUT = (
    *("slope", "curvature", "interaction", "smooth rate", "rough rate", "bend"),
    *("direction 1", "folded direction 1", "direction 2", "folded direction 2"),
)
"""Each input has its own value of these: one that is common to all inputs, plus its own departure."""
OF_RESPONSE = tuple(f"response {name}" for name in BY_INPUT)
SIZES = tuple(f"{shape} {envelope}" for shape, envelope in product(SHAPES, ENVELOPES))
ONSETS = tuple(size for size in SIZES if "onset" in size)
_DETAIL = {*SIZES[1:], *SOURCE_TERMS[3:], "response curvature"}
SWITCHES = {
    "more than one smooth part": _DETAIL - {"smooth everywhere"}
    | {"slope", "curvature", "interaction", "response interaction", "trend"},
    "more than a polynomial": _DETAIL,
    "an onset": set(ONSETS),
}
"""Each is the log odds that there is such a thing. Low odds shrink all the sizes listed, together."""
COMMON = (
    *(*BY_INPUT, *OF_RESPONSE, *SOURCE_TERMS, *SIZES, *SWITCHES),
    *("threshold 1", "threshold 2", "sharpness 1", "sharpness 2", "distrust"),
)
OF_SOURCE = (*OF_RESPONSE, *SOURCE_TERMS, *(size for size in SIZES if "cheap" in size))
ALONE = "alone"
Seats = tuple[Indices, Indices]
SLOPE_NOISE = (-3.5, 1.7, 0.6)
"""The log of a derivative's relative error: its centre, its spread, and that between inputs."""


class Traits(NamedTuple):
    """What is known of a problem beforehand. Each is near 0 for a usual problem."""

    common: Array
    """1, and logs of: the number of inputs, the source's wiggles, and its own error."""
    by_input: Array
    """(inputs, 2): how much each input matters to the source, and how curved the source is along it."""
    log_own_spread: float = 0.0
    """The spread of the expensive runs alone, in the model's units."""

    def alone(self) -> Self:
        """Without what the source says."""
        return self._replace(common=self.common * [1, 1, 0, 0], by_input=0 * self.by_input)


@dataclass(frozen=True)
class Normal:
    """The mean is `traits @ effects`. The covariance is a few shared factors, plus each name's own spread."""

    effects: Array
    factors: Array
    spreads: Array

    @classmethod
    def of(cls, rows: dict[str, dict[str, Any]], names: tuple[str, ...]) -> Self:
        return cls(
            *(np.array([rows[name][key] for name in names]).T for key in ("effects", "factors", "spread"))
        )

    @cached_property
    def root(self) -> Array:
        """Takes standard normal rows to departures from the mean."""
        return np.linalg.cholesky(self.factors.T @ self.factors + np.diag(self.spreads**2)).T


@dataclass(frozen=True)
class Regime:
    """One kind of pair."""

    common: Normal
    by_input: Normal
    log_odds: float


@dataclass(frozen=True)
class Prior:
    regimes: dict[str, Regime]
    """In the one named `ALONE`, the source is of no use. It is the whole prior where there is no source."""
    untested: dict[str, float]
    """The size of what a layout leaves untested, as a multiple of each guide to it."""


@cache
def learnt_prior() -> Prior:
    stored = json.loads(FILE.read_text())
    regimes = {
        name: Regime(
            Normal.of(rows["common"], COMMON), Normal.of(rows["by input"], BY_INPUT), rows["log odds"]
        )
        for name, rows in stored["regimes"].items()
    }
    return Prior(regimes, stored["untested"])


class Latent:
    """Takes standard normal vectors to hyperparameters that have the distribution of each one's regime.

    A vector holds the `COMMON` values, then each input's `BY_INPUT`, then the errors of derivatives.
    """

    def __init__(self, prior: Prior, traits: Traits, features: Features, with_slopes: bool) -> None:
        self.names = list(prior.regimes) if features.source else [ALONE]
        self.log_odds = np.array([prior.regimes[name].log_odds for name in self.names])
        self.traits = [traits.alone() if name == ALONE else traits for name in self.names]
        weights, switches = [], []
        for name, own in zip(self.names, self.traits, strict=True):
            columns = _columns(prior.regimes[name], own, with_slopes)
            if name == ALONE:
                _cut_off_source(columns, traits.log_own_spread)
            parts = _arranged(columns, features)
            weights.append(_flat(parts))
            switches.append(columns[: -len(SWITCHES), _places(*SWITCHES)])
        self._weights, self._switches = np.array(weights), np.array(switches)
        self.size = len(columns) - 1 - len(SWITCHES)
        ends = np.cumsum([part[0].size for part in parts]).tolist()
        self._places = [
            (slice(end - part[0].size, end), part.shape[1:]) for part, end in zip(parts, ends, strict=True)
        ]

    def __call__(self, vectors: Array, regimes: Indices) -> Hyperparameters:
        return self.with_pull_back(vectors, self.seats(regimes))[0]

    def seats(self, regimes: Indices) -> Seats:
        """Each vector's regime, and its rank there. So stacked, all the regimes share one product."""
        counts = np.eye(len(self.names), dtype=int)[regimes].cumsum(0)
        return regimes, counts[np.arange(len(regimes)), regimes] - 1

    def with_pull_back(
        self, vectors: Array, seats: Seats
    ) -> tuple[Hyperparameters, Callable[[Hyperparameters], Array]]:
        """Also gives what turns derivatives by the hyperparameters into derivatives by the vectors."""
        size = self.size
        stacked = np.ones((len(self.names), seats[1].max() + 1, self._weights.shape[1]))
        stacked[*seats, :size] = vectors
        log_odds = stacked[..., : size + 1] @ self._switches
        stacked[..., size + 1 :] = log_expit(log_odds)
        flat = (stacked @ self._weights)[seats]

        def pull_back(slopes: Hyperparameters) -> Array:
            by_flat = np.zeros((*stacked.shape[:2], flat.shape[1]))
            by_flat[seats] = _flat(slopes)
            pulls = by_flat @ self._weights.mT
            by_switch = pulls[..., size + 1 :] * expit(-log_odds)
            return np.asarray(pulls[..., :size] + by_switch @ self._switches[:, :-1].mT)[seats]

        parts = (flat[:, place].reshape(-1, *shape) for place, shape in self._places)
        return Hyperparameters(*parts), pull_back


def _columns(regime: Regime, traits: Traits, with_slopes: bool) -> Array:
    """A column for each value: its weights on the vector, on 1, and on the log of each switch's chance."""
    inputs, (centre, shared, own) = len(traits.by_input), SLOPE_NOISE
    noise_root = np.vstack([np.full(inputs, shared), own * np.eye(inputs)])[: (inputs + 1) * with_slopes]
    root = block_diag(regime.common.root, np.kron(np.eye(inputs), regime.by_input.root), noise_root)
    means = traits.common @ regime.common.effects, (traits.by_input @ regime.by_input.effects).ravel()
    switched = np.zeros((len(SWITCHES), root.shape[1]))
    for row, names in zip(switched, SWITCHES.values(), strict=True):
        row[_places(*names)] = list(map(_share, names))
    return np.vstack([root, np.concatenate([*means, np.full(inputs, centre)]), switched])


def _cut_off_source(columns: Array, log_own_spread: float) -> None:
    """Sizes become shares of the runs' own spread, and all that reads the source becomes nothing."""
    constant = columns[-len(SWITCHES) - 1]
    constant[_places("slope", "curvature", *SIZES)] += log_own_spread
    constant[_places("interaction")] += log_own_spread / 2
    columns[:, _places(*OF_SOURCE, "distrust")] = 0
    constant[_places(*(name for name in OF_SOURCE if "direction" not in name and "bend" not in name))] = -30
    constant[_places("distrust")] = 30


def _arranged(columns: Array, features: Features) -> Hyperparameters:
    def common(*names: str) -> Array:
        return columns[:, _places(*names)]

    def each(name: str) -> Array:
        departures = columns[:, len(COMMON) + BY_INPUT.index(name) : -features.inputs : len(BY_INPUT)]
        return np.hstack([common(name) + departures, common(f"response {name}")])

    products = sum(each("interaction")[:, side] for side in features.pairs)
    directions = [np.hstack([each(f"direction {n}"), each(f"folded direction {n}")]) for n in (1, 2)]
    return Hyperparameters(
        log_terms=np.hstack([each("slope"), each("curvature"), products, common(*SOURCE_TERMS)]),
        log_sizes=common(*SIZES).reshape(-1, len(SHAPES), len(ENVELOPES)),
        log_rates=np.stack([each("smooth rate"), each("rough rate")], axis=1),
        bends=each("bend"),
        directions=np.stack(directions, axis=1),
        thresholds=common("threshold 1", "threshold 2"),
        log_sharpness=common("sharpness 1", "sharpness 2"),
        distrust=common("distrust")[:, 0],
        log_slope_noise=columns[:, -features.inputs :],
    )


def _places(*names: str) -> list[int]:
    return [COMMON.index(name) for name in names]


def _share(name: str) -> float:
    """A product's size is the sum of two interactions, so each takes half of a switch."""
    return 0.5 if name.endswith("interaction") else 1.0


def _flat(parts: Hyperparameters) -> Array:
    return np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
