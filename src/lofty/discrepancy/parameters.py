"""From standard normal numbers to hyperparameters: the prior in its non-centred form.

    theta = mean + std * z + loadings @ factors

Each size is then a smooth and bounded function of theta. So the prior's variance is finite, and nothing
overflows.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit, log_expit, logit

from lofty.arrays import Array, Mask
from lofty.discrepancy import prior
from lofty.discrepancy.features import Features
from lofty.discrepancy.kernel import Hyperparameters
from lofty.discrepancy.observations import Observations
from lofty.discrepancy.units import Summary

MOST_TERM = 3.0
MOST_AMPLITUDES = np.array([30.0, 4.0, 1.0])[:, None]
MOST_RATE = 30.0
MOST_DERIVATIVE_ERROR = 100.0
MOST_DISCRETISATION = np.array([20.0, 3.0, 30.0, 30.0, 4.0])
OFF = -7.0
"""What a useless cheap level takes off the logarithm of all that involves it."""
SWITCH = 4.0
"""How suddenly it turns useless, along its factor."""


@dataclass(frozen=True)
class _Block:
    """Some entries of theta. Each loading is on one kind of factor, with those factors on its last axis."""

    part: str
    mean: Array
    std: Array | float
    loadings: dict[str, Array | list[float]] = field(default_factory=dict)


class Prior:
    def __init__(self, features: Features, summary: Summary, rows: Observations) -> None:
        gains = summary.gains()
        difference = summary.difference()
        self._agreement = summary.agreement()
        self.features = features
        self.levels, self.inputs = features.relevance.shape
        self.mixing: Array = features.sources.mixing * gains[:, None] / gains
        self._log_difference = np.log(difference)
        steepness = prior.RELEVANCE_POWER * np.log(features.relevance.max(0, initial=0.0) + 0.15)
        self._relevance = np.r_[steepness - steepness.mean(), np.zeros(self.levels)]
        # The more inputs or levels there are, the less each matters.
        self._crowding = -0.5 * np.log(np.repeat([self.inputs / 2, self.levels], [self.inputs, self.levels]))

        # Each cheap level may be useless, and so may the campaigns as a whole.
        self._switches = np.eye(self.levels + bool(features.sources.campaigns))
        self._useless_below = np.full(len(self._switches), prior.USELESS)
        self._useless_below[: self.levels] += prior.USELESS_BY_NOISE * summary.noise_shares**2
        self._alone = self._switches[: max(self.levels, 1)].sum(0) / max(self.levels, 1)
        blocks = [*self._terms(), *self._weights(), *self._kernels(), *self._of_rows(rows)]
        counts = {"level": 1, "roughness": 1, "rate": 1, "derivatives": 1, "density": 1, "kind": 2}
        counts |= {"family": len(prior.TERMS), "envelope": 2 * self.inputs}
        counts |= {"relevance": self.inputs, "useless": len(self._switches)}
        self.factors = _slices(counts)
        self.parts = _slices(
            {block.part: sum(len(b.mean) for b in blocks if b.part == block.part) for block in blocks}
        )
        self.mean = np.concatenate([block.mean for block in blocks])
        self.std = np.concatenate([np.broadcast_to(block.std, block.mean.shape) for block in blocks])
        self.loadings = np.block(
            [
                [np.broadcast_to(b.loadings.get(name, 0.0), (len(b.mean), n)) for name, n in counts.items()]
                for b in blocks
            ]
        )
        self.tails = prior.LOWER_TAIL * np.repeat(
            [name in ("level", "relevance", "derivatives") for name in counts], [*counts.values()]
        )
        self.size = sum(self.loadings.shape)
        involved = np.vstack([features.involvement[name] for name in prior.TERMS])
        self.slab_loadings = np.zeros((len(involved), len(self.tails)))
        self.slab_loadings[:, self.factors["density"]] = prior.DENSITY_STD
        self.slab_loadings[:, self.factors["useless"]] = self._off(involved)

        sizes = [len(features.involvement[name]) for name in prior.TERMS]
        self.families = np.repeat([*prior.TERMS], sizes)
        """Of each term."""
        chances, slabs, powers = np.repeat([slab for _, slab in prior.TERMS.values()], sizes, axis=0).T
        self.slab_chances: Array = chances / np.sqrt(np.maximum(np.repeat(sizes, sizes) / 3, 1))
        self.slab_odds: Array = logit(self.slab_chances)
        self.slab_variances: Array = (slabs * difference**powers) ** 2 * min(2 / self.inputs, 1) ** (
            powers > 0
        )
        self.slab_variances[self.families == "onset"] += summary.stall_size() ** 2
        # The difference from a useless level says nothing of a slab's size.
        self.slab_variance_loadings = np.zeros(self.slab_loadings.shape)
        undone = -2 * powers * self._log_difference
        self.slab_variance_loadings[:, self.factors["useless"]] = np.outer(undone, self._alone)

    def shaped(self, z: Array) -> tuple[Array, Array]:
        """The factors, and their slopes by z. Some have a long lower tail, and some are switches."""
        factors = z[:, : len(self.tails)]
        below = np.minimum(factors, 0)
        factors = factors - self.tails * below**2
        slopes = 1 - 2 * self.tails * below
        useless = expit(SWITCH * (self._useless_below - factors[:, self.factors["useless"]]))
        factors[:, self.factors["useless"]] = useless
        slopes[:, self.factors["useless"]] = -SWITCH * useless * (1 - useless)
        return factors, slopes

    def _size(self, part: str, size: prior.Size, involved: Array, **more: Array | list[float]) -> _Block:
        """`involved` marks the coordinates that each entry involves."""
        # What the cheap levels suggest does not hold if they are useless.
        suggested = size.pooling * prior.LEVEL_POWER * self._log_difference + involved @ self._relevance
        mean = size.log + size.pooling * prior.LEVEL + suggested + involved @ self._crowding
        return _Block(
            part,
            mean + size.alone * (not len(self._switches)),
            size.std,
            {
                "level": [size.pooling * prior.LEVEL_STD],
                "roughness": [size.roughness],
                "relevance": prior.RELEVANCE_STD * involved[:, : self.inputs],
                "useless": self._off(involved) + np.outer(size.alone - suggested, self._alone),
            }
            | more,
        )

    def _amplitude(self, part: str, size: prior.Size, shape: int) -> _Block:
        involved = np.zeros((1, self.inputs + self.levels))
        return self._size(part, size, involved, rate=[-prior.SHARED_RATE_STD * (shape == 0)])

    def _off(self, involved: Array) -> Array:
        return OFF * involved[:, self.inputs :] @ self._switches[: self.levels]

    def _terms(self) -> Iterator[_Block]:
        for family, (name, (size, _)) in zip(np.eye(len(prior.TERMS)), prior.TERMS.items(), strict=True):
            shared = prior.FAMILY_STD * family * (size.pooling == 1)
            block = self._size("terms", size, self.features.involvement[name], family=shared)
            if name == "campaign" and len(block.mean):
                block.loadings["useless"] = OFF * self._switches[-1]
                block.mean[:] -= np.log(len(self.features.sources.campaigns)) / 2
            yield block

    def _weights(self) -> Iterator[_Block]:
        mean = prior.TRUST + 2 * self._crowding[self.inputs :]
        level = [prior.TRUST_BY_LEVEL]
        yield _Block(
            "logits",
            mean,
            prior.TRUST_STD,
            {"level": level, "useless": 2 * OFF * self._switches[: self.levels]},
        )
        if len(kinds := self.features.sources.kinds):
            trust = prior.CAMPAIGN_TRUST + prior.TRUST_BY_AGREEMENT * self._agreement
            mean = kinds @ (trust - np.log(np.maximum(kinds.sum(0), 1)))
            shared = {"kind": prior.CAMPAIGN_KIND_STD * kinds, "useless": 3 * OFF * self._switches[-1]}
            yield _Block("logits", mean, prior.CAMPAIGN_STD, {"level": level, **shared})

    def _kernels(self) -> Iterator[_Block]:
        each = np.eye(self.inputs + self.levels)
        for shape, pair in enumerate(prior.AMPLITUDES):
            for size in pair:
                yield self._amplitude("amplitudes", size, shape)
        slope = prior.ENVELOPE_STD * np.sqrt(2 / self.inputs)
        for _ in prior.AMPLITUDES:
            yield _Block(
                "envelopes",
                np.zeros(2 * self.inputs),
                slope / 3,
                {"envelope": slope * np.eye(2 * self.inputs)},
            )
        for log_rate in prior.LOG_RATES:
            loadings = {
                "relevance": prior.RELEVANCE_STD * each[:, : self.inputs],
                "useless": self._off(each) - np.outer(self._relevance, self._alone),
            }
            mean = (
                log_rate
                + prior.RESPONSE_RATE * each[:, self.inputs :].sum(1)
                + self._relevance
                + 0.7 * self._crowding
            )
            yield _Block(
                "rates",
                mean,
                prior.RATE_STD + prior.RESPONSE_RATE_STD * each[:, self.inputs :].sum(1),
                {"rate": [prior.SHARED_RATE_STD], **loadings},
            )
        yield _Block("warps", np.zeros(len(each)), prior.WARP_STD)
        yield _Block("shares", np.full(len(self.mixing), prior.SOURCE_ERROR), prior.SOURCE_ERROR_STD)

    def _of_rows(self, rows: Observations) -> Iterator[_Block]:
        given = not rows.is_value.all()
        size = prior.DERIVATIVE_ERROR
        yield _Block(
            "derivatives", np.full(self.inputs * given, size.log), size.std, {"derivatives": [size.roughness]}
        )
        count = len(prior.MESH_LOGS) * bool(rows.cell_size.any())
        yield _Block("meshes", np.array(prior.MESH_LOGS[:count]), np.array(prior.MESH_STDS[:count]))
        # These follow the discrepancy's own kernels, or they could take over what all meshes share.
        for shape, (size, _) in enumerate(prior.AMPLITUDES[:2] if count else ()):
            yield self._amplitude("meshes", size._replace(log=size.log + prior.MESH_SHARE), shape)


class Parameters:
    """The hyperparameters that some standard normal vectors stand for."""

    def __init__(self, of: Prior, z: Array, slabs: Mask | bool = False) -> None:
        self._prior = of
        self._z = z
        self._on = slabs
        factors, self._slopes = of.shaped(z)
        theta = of.mean + of.std * z[:, len(of.tails) :] + factors @ of.loadings.T
        terms, logits, amplitudes, envelopes, rates, warps, shares, errors, meshes = (
            theta[:, part] for part in of.parts.values()
        )
        self._sizes = _bounded(terms, MOST_TERM)
        odds = np.exp(np.minimum(logits, 300))
        weights = odds / (1 + odds.sum(1, keepdims=True))
        # A source's own error reaches the output by its weight, and through the terms that it is in.
        self._multiples = np.sqrt(weights**2 + self._sizes**2 @ of.features.multiples + 1e-300)
        self.loads: Array = self._multiples @ of.mixing
        """As in `hyper`, if all of each source's stated error is real."""
        self._shares = _bounded(shares, 1.0)
        self.slab_variances: Array = of.slab_variances * np.exp(factors @ of.slab_variance_loadings.T)
        self.slab_odds: Array = of.slab_odds + factors @ of.slab_loadings.T
        """(draws, terms): their logarithms."""
        self._slabs = slabs * self.slab_variances
        self.hyper = Hyperparameters(
            weights,
            (self._shares * self._multiples) @ of.mixing,
            self._sizes**2 + self._slabs,
            _bounded(amplitudes.reshape(len(z), 3, 2), MOST_AMPLITUDES),
            envelopes.reshape(len(z), 3, -1),
            _bounded(rates.reshape(len(z), 2, -1), MOST_RATE),
            np.tanh(warps),
            _bounded(errors, MOST_DERIVATIVE_ERROR),
            _bounded(meshes, MOST_DISCRETISATION[: meshes.shape[1]]),
        )

    @property
    def log_prior(self) -> Array:
        """Up to a constant."""
        of_slabs = log_expit(np.where(self._on, self.slab_odds, -self.slab_odds)).sum(1)
        return np.asarray(of_slabs - np.vecdot(self._z, self._z) / 2)

    def gradient(self, by: Hyperparameters, power: float = 1.0) -> Array:
        """By z, of `log_prior` plus `power` times the log likelihood, whose own gradient is `by`."""
        of, hyper = self._prior, self.hyper
        by_load = by.loads @ of.mixing.T * self._shares
        by_multiple = by_load / self._multiples
        by_weight = by.weights + by_multiple * hyper.weights
        by_log_size = self._sizes**2 * (2 * by.variances + by_multiple @ of.features.multiples.T)
        parts = (
            by_log_size * (1 - self._sizes / MOST_TERM),
            hyper.weights * (by_weight - np.vecdot(by_weight, hyper.weights)[:, None]),
            by.amplitudes * (1 - hyper.amplitudes / MOST_AMPLITUDES),
            by.envelopes,
            by.rates * (1 - hyper.rates / MOST_RATE),
            by.warps * (1 - hyper.warps**2),
            by_load * self._multiples * (1 - self._shares),
            by.derivative_errors * (1 - hyper.derivative_errors / MOST_DERIVATIVE_ERROR),
            by.discretisation
            * (1 - hyper.discretisation / MOST_DISCRETISATION[: by.discretisation.shape[1]]),
        )
        by_theta = np.concatenate([part.reshape(len(part), -1) for part in parts], axis=1)
        by_factor = by_theta @ of.loadings + (by.variances * self._slabs) @ of.slab_variance_loadings
        by_factor = power * by_factor + (self._on - expit(self.slab_odds)) @ of.slab_loadings
        by_z: Array = np.concatenate([by_factor * self._slopes, by_theta * (power * of.std)], axis=1)
        return by_z - self._z


def _bounded(log: Array, most: Array | float) -> Array:
    """exp(log), which levels off at `most`."""
    return np.asarray(most / (1 + most * np.exp(np.minimum(-log, 300))))


def _slices(counts: dict[str, int]) -> dict[str, slice]:
    ends = np.cumsum([*counts.values()]).tolist()
    return {name: slice(end - count, end) for (name, count), end in zip(counts.items(), ends, strict=True)}
