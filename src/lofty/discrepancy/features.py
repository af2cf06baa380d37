"""What the discrepancy may depend on: the inputs, and the cheap levels' responses."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from lofty.arrays import Array, Indices
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.sources import Sources
from lofty.gp.cokriging import Cokriging, Reading
from lofty.gp.kernel import squared_distances

MOST_PAIRED_INPUTS = 10
MOVED_INPUTS = 2
MAIN_EFFECTS, INTERACTING = 6, 3
MOVE = 0.05
"""A cheap level's slope and curvature along its main inputs are differences over this distance."""
PROBES = 40
WAVES = 3
"""Polynomials of each coordinate, from the cubic upwards."""
UNSEEN = 1.7
"""At the largest size of a term, what no run has seen of a cheap level is then in doubt by its whole size."""
KNOTS = (0.07, 0.2)
"""The shares of the runs that lie past the start of each onset."""
PEAK = 20.0
"""A cheap outlier of many more spreads than this is hardly a real peak of its full height."""
PEAK_WIDTHS = (1.0, 0.1)
"""As shares of the gap to the next cheap run. An expensive run beside a peak rules out only the wide one."""
ONSET = 0.7
"""The height at which an onset levels off, a little past the last run."""


class Basis(NamedTuple):
    """The features at some points, which are on the last axis. Each is about -1 to 1 over the box."""

    reading: Reading
    coordinates: Array
    """The inputs, and then the cheap levels' responses."""
    families: dict[str, Array]
    """The terms of the discrepancy, by their names in the prior."""
    terms: Array
    """All of those."""
    sizes: Array
    """(2, points): 1, and the size of the cheap levels' response, measured from its own zero."""
    cell_sizes: Array | None


@dataclass(frozen=True)
class Features:
    sources: Sources
    campaign_terms: Array
    """(terms, sources after the cheap levels): each less the mean of its kind, and then those means."""
    campaign_units: Array
    """(2, sources after the cheap levels): their centres, and the spread that they share."""
    relevance: Array
    """(levels, inputs): how steep each cheap level is along each input, as a share of its steepest."""
    differences: tuple[Array, ...]
    """For each level, the kriging weights of its slopes and then its curvatures along its main inputs."""
    effects: tuple[Array, ...]
    """For each level, the kriging weights of its parts that are due to each input, and to pairs of them."""
    parabolas: Array
    """(levels, 1 + 2 inputs): the sum of parabolas that is nearest to each level's response."""
    detail_sizes: Array
    """Of what that leaves out, as a share of the level's spread."""
    seen: Array
    """(2, 2, levels): the least and the most, at the expensive runs, of each response and of its detail."""
    unseen_weights: Array
    """(2, levels): they grow with the share of the variance of each that lies beyond that range."""
    span: Array
    """(3, inputs): the least, the median and the most of each input at the expensive runs."""
    metric: Array
    """(inputs, inputs): stretches the directions in which given derivatives show the most curvature."""
    knots: Array
    """(onsets, coordinates): first those that rise towards the upper end, and then the others."""
    onset_rates: Array
    """Each is about 1 between the last run and the end of the box."""

    @property
    def cheap(self) -> Cokriging:
        return self.sources.cheap

    def __call__(self, x: Array, cell_sizes: Array | None = None) -> Basis:
        reading = self.sources.read(x)
        levels = len(self.cheap)
        u = self.metric @ (2 * x.T - 1)
        responses = _responses(self.cheap, reading.means[:levels])
        coordinates = _coordinates(u, responses)
        # About the runs' middle, so that an input which they hold fixed cannot stand in for a constant.
        centred = u - self.span[1, :, None]
        first, second = self.pairs
        past = (coordinates - self.knots[..., None]) * self.onset_rates[..., None]
        moves = [
            weights @ own.cross for weights, own in zip(self.differences, reading.own[:levels], strict=True)
        ]
        stretches = [
            move[: len(main)] * centred[main] for move, main in zip(moves, self._main_inputs, strict=True)
        ]
        effects = [
            weights @ own.cross for weights, own in zip(self.effects, reading.own[:levels], strict=True)
        ]
        centres, spread = self.campaign_units[..., None]
        details = (responses - self.parabolas @ _parabolas(u)) / self.detail_sizes[:, None]
        beyond = (
            _beyond(np.concatenate([responses[None], details[None]]), self.seen)
            * self.unseen_weights[..., None]
        )
        families = {
            "scale": responses,
            "detail": details,
            "effect": np.concatenate([u[:0], *effects]),
            "linear": u,
            "square": coordinates * coordinates,
            "product": centred[first] * centred[second],
            "varying scale": _rows(responses[:, None] * centred),
            "wave": _waves(coordinates),
            "onset": _rows(ONSET * np.tanh(1.5 / ONSET * _ramp(past, 0.5))),
            "overhang": _ramp(np.concatenate([u - self.span[2, :, None], self.span[0, :, None] - u]), 0.3),
            "shift": np.concatenate([u[:0], *moves, *stretches]),
            "unseen": UNSEEN * (beyond[0] + beyond[1]),
            "cheap outlier": self._bumps(x),
            "campaign": self.campaign_terms @ ((reading.means[levels:] - centres) / (2 * spread)),
            "offset": np.ones((1, len(x))),
        }
        sizes = np.concatenate([families["offset"], self._averaging @ reading.means[:levels]])
        return Basis(reading, coordinates, families, np.concatenate([*families.values()]), sizes, cell_sizes)

    @cached_property
    def involvement(self) -> dict[str, Array]:
        """For each family, (terms, coordinates): 1 for the inputs and levels that each term involves."""
        levels, inputs = self.relevance.shape
        each = np.eye(inputs + levels)
        of_input, of_level = each[:inputs], each[inputs:]
        first, second = self.pairs
        moved = self._main_inputs.shape[1]
        outliers = sum(len(level.outliers.rows) for level in self.cheap.levels)
        return {
            "scale": of_level,
            "detail": of_level,
            "effect": np.repeat(of_level, [len(weights) for weights in self.effects], axis=0),
            "linear": of_input,
            "square": each,
            "product": each[first] + each[second],
            "varying scale": (of_level[:, None] + of_input).reshape(-1, len(each)),
            "wave": np.tile(each, (WAVES, 1)),
            "onset": np.tile(each, (2 * len(KNOTS), 1)),
            "overhang": np.tile(of_input, (2, 1)),
            "shift": np.vstack([np.repeat(of_level, 2 * moved, axis=0), np.repeat(of_level, moved, axis=0)]),
            "unseen": 0 * of_level,
            "cheap outlier": np.zeros((len(PEAK_WIDTHS) * outliers, len(each))),
            "campaign": np.zeros((len(self.campaign_terms), len(each))),
            "offset": 0 * each[:1],
        }

    @cached_property
    def multiples(self) -> Array:
        """(terms, sources): the square of how much of each source is in each term."""
        levels = len(self.cheap)
        parts = {name: np.zeros((len(terms), len(self.sources))) for name, terms in self.involvement.items()}
        parts["scale"][:, :levels] = np.eye(levels)
        parts["detail"][:, :levels] = np.diag(1 / self.detail_sizes)
        parts["campaign"][:, levels:] = self.campaign_terms
        return np.asarray(np.concatenate(list(parts.values())) ** 2 / 4)

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """The inputs whose products are terms."""
        paired = np.argsort(-self.relevance.sum(0), kind="stable")[:MOST_PAIRED_INPUTS]
        first, second = np.triu_indices(len(paired), 1)
        return paired[first], paired[second]

    @cached_property
    def _averaging(self) -> Array:
        """(1, levels): the mean of the cheap levels, each over its root mean square."""
        return np.asarray(1 / (len(self.cheap) * np.hypot(self.cheap.centres, self.cheap.spreads)))[None]

    @cached_property
    def _main_inputs(self) -> Indices:
        return np.argsort(-self.relevance, axis=1, kind="stable")[:, :MOVED_INPUTS]

    def _bumps(self, x: Array) -> Array:
        """A cheap outlier may be a real peak, which then ends short of the next run."""
        bumps = [x.T[:0]]
        for level in self.cheap.levels:
            if len((outliers := level.outliers).rows):
                squares = squared_distances(outliers.rows[:, :-1], x) / (outliers.gaps[:, None] ** 2 + 1e-12)
                heights = PEAK * np.arcsinh(outliers.excess / (PEAK * level.spread))
                bumps += [
                    heights[:, None] * np.maximum(1 - squares / width**2, 0.0) ** 3 for width in PEAK_WIDTHS
                ]
        return np.concatenate(bumps)


def make_features(sources: Sources, rows: Observations, whole: Array) -> Features:
    """`whole` is (sources, probes): their values all over the space."""
    cheap = sources.cheap
    x = rows.x[rows.is_value]
    inputs = x.shape[1]
    # Beside a cheap level, what is left of the gradients is too often their noise to be a guide.
    metric = np.eye(inputs) if len(sources) else _curvature_metric(rows)
    relevance = np.ones((len(cheap), inputs))
    differences = []
    effects = []
    parabolas = np.zeros((len(cheap), 1 + 2 * inputs))
    detail_sizes = np.ones(len(cheap))
    unseen_weights = np.ones((2, len(cheap)))
    x = x[:: len(x) // 1000 + 1]
    at_runs = _responses(cheap, cheap.read(x).means)
    seen = np.empty((2, 2, len(cheap)))
    u = metric @ (2 * x.T - 1)
    for at, level in enumerate(cheap.levels):
        centres = level.kriging.centres[:, :inputs]
        chain = Cokriging(cheap.levels[: at + 1])
        probes = centres[:: len(centres) // PROBES + 1]
        changes = _moved(chain, probes, MOVE * np.eye(inputs)) - chain.read(probes).means[-1]
        steepness = np.sqrt(np.mean(changes**2, axis=1))
        relevance[at] = steepness / (steepness.max() or 1.0)
        moves = MOVE * np.eye(inputs)[np.argsort(-relevance[at], kind="stable")[:MOVED_INPUTS]]
        up = _moved(chain, centres, moves)
        down = _moved(chain, centres, -moves)
        here = chain.read(centres).means[-1]
        values = np.vstack([up - down, up + down - 2 * here])
        sizes = np.sqrt(np.mean(values**2, axis=1, keepdims=True)) + 0.003 * level.spread
        differences.append(level.kriging.interpolating(0.5 * values / sizes))
        steepest = np.argsort(-relevance[at], kind="stable")
        parts = _effects(chain, centres, np.median(x, axis=0), steepest)
        effects.append(level.kriging.interpolating(parts / level.spread))
        response = (here - level.centre) / (2 * level.spread)
        basis = _parabolas(2 * centres.T - 1)
        parabolas[at] = _median_regression(basis, response)
        detail = response - parabolas[at] @ basis
        detail_sizes[at] = 2 * detail.std() + 0.01
        detail_at_runs = (at_runs[at] - parabolas[at] @ _parabolas(u)) / detail_sizes[at]
        seen[..., at] = np.quantile([at_runs[at], detail_at_runs], [0, 1], axis=1)
        beyond = _beyond(np.array([response, detail / detail_sizes[at]]), seen[..., at])
        of_response, of_detail = np.minimum(4 * beyond.var(1), 1) ** 2
        of_response *= (1 - 1 / max(len(x), 1)) ** 2  # A run or two span little of any response.
        unseen_weights[:, at] = of_response, (1 - of_response) * of_detail * detail_sizes[at]
    span = np.quantile(u, [0, 0.5, 1], axis=1)
    kinds = sources.kinds[:, sources.kinds.any(0)]
    averaging = (kinds / kinds.sum(0)).T
    whole = whole[len(cheap) :]
    spread = np.sqrt(whole.var(1).sum() / max(len(whole), 1)) or 1.0
    return Features(
        sources,
        np.vstack([(np.eye(len(kinds)) - kinds @ averaging), averaging]),
        np.array([whole.mean(1), np.full(len(whole), spread)]),
        relevance,
        tuple(differences),
        tuple(effects),
        parabolas,
        detail_sizes,
        seen,
        unseen_weights,
        span,
        metric,
        *_onsets(_coordinates(u, at_runs)),
    )


def _onsets(coordinates: Array) -> tuple[Array, Array]:
    """The knots and the rates, from the (coordinates, runs)."""
    shares = np.array(KNOTS)
    knots = np.quantile(coordinates, np.r_[1 - shares, shares], axis=1)
    last = np.repeat([coordinates.max(1), coordinates.min(1)], len(KNOTS), axis=0)
    sides = np.repeat([1.0, -1.0], len(KNOTS))[:, None]
    to_last_run = abs(last - knots) + 0.03
    to_edge = np.maximum(1 - sides * knots, 0) + 0.1
    return knots, sides / np.sqrt(to_last_run * to_edge)


def _curvature_metric(rows: Observations) -> Array:
    """From how the gradients vary between runs, as in active subspaces (Constantine, 2015).

    The fourth root goes half of the way, since a few runs show those directions only roughly.
    """
    rows = rows[~rows.is_value]
    metric = np.eye(rows.x.shape[1])
    given, axes = np.unique(rows.axis, return_inverse=True)
    points, owners = np.unique(rows.x, axis=0, return_inverse=True)
    means = np.bincount(axes, rows.derivative) / np.bincount(axes)
    departures = np.zeros((len(points), len(given)))
    departures[owners, axes] = rows.derivative - means[axes]
    if departures.any():
        strengths, directions = np.linalg.eigh(departures.T @ departures)
        stretches = (strengths / strengths.mean() + 0.1 + 1 / len(points) ** 2) ** 0.25
        metric[np.ix_(given, given)] = directions * stretches / np.sqrt(np.mean(stretches**2)) @ directions.T
    return metric


def _responses(cheap: Cokriging, means: Array) -> Array:
    return (means - cheap.centres[:, None]) / (2 * cheap.spreads[:, None])


def _coordinates(u: Array, responses: Array) -> Array:
    """A peak of a cheap level may be ten times its spread, which squares and kernels must not follow."""
    return np.concatenate([u, 1.5 * np.tanh(responses / 1.5)])


def _ramp(past: Array, width: float) -> Array:
    """0 up to 0, and then rising smoothly to a slope of 1."""
    past = np.maximum(past, np.zeros(past.shape[-1]))  # NumPy is four times slower with a plain 0.
    return past * past / (width + past)


def _beyond(responses: Array, seen: Array) -> Array:
    return _ramp(responses - seen[1, ..., None], 0.05) - _ramp(seen[0, ..., None] - responses, 0.05)


def _parabolas(u: Array) -> Array:
    return np.concatenate([np.ones((1, u.shape[1])), u, u * u])


def _median_regression(basis: Array, y: Array) -> Array:
    """Least absolute deviations, by reweighted least squares. It follows the bulk, and not a drag rise."""
    weights = np.ones(len(y))
    for _ in range(8):
        coefficients: Array = np.linalg.lstsq((basis * weights).T, y * weights, rcond=1e-6)[0]
        weights = (abs(y - coefficients @ basis) + 1e-3) ** -0.5
    return coefficients


def _moved(chain: Cokriging, x: Array, moves: Array) -> Array:
    return np.array([chain.read(x + move).means[-1] for move in moves])


def _effects(chain: Cokriging, x: Array, anchor: Array, steepest: Indices) -> Array:
    """What is lost by holding an input at the `anchor`, and the interactions of pairs (anchored ANOVA)."""

    def held(*inputs: int) -> Array:
        points = np.where(np.isin(np.arange(len(anchor)), inputs), anchor, x)
        return np.asarray(chain.read(points).means[-1])

    whole = held()
    main = {at: whole - held(at) for at in steepest[:MAIN_EFFECTS]}
    pairs = [main[a] + main[b] - whole + held(a, b) for a, b in combinations(steepest[:INTERACTING], 2)]
    return np.array([*main.values(), *pairs])


def _waves(u: Array) -> Array:
    """Chebyshev polynomials of a coordinate that levels off outside the box."""
    t = np.tanh(1.2 * u)
    polynomials = [t, 2 * t * t - 1]
    while len(polynomials) < 2 + WAVES:
        polynomials.append(2 * t * polynomials[-1] - polynomials[-2])
    return np.concatenate(polynomials[2:])


def _rows(terms: Array) -> Array:
    return terms.reshape(terms.shape[0] * terms.shape[1], terms.shape[2])
