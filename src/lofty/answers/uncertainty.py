"""Uncertain inputs and tolerances, as weighted samples."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri

from lofty.answers.distributions import distribution, is_bounded, quantiles
from lofty.arrays import Array, Mask
from lofty.errors import DataError, ExtrapolationWarning
from lofty.names import locate
from lofty.space.bounds import as_number
from lofty.space.expression import Statistic
from lofty.space.space import Space

MOST_OUTSIDE = 0.001
"""The share of a distribution that may lie outside the bounds without a warning."""
_LEAST_SHARE = 1e-12


class WeightedSamples(NamedTuple):
    offsets: Array
    """(samples, inputs), from the nominal point. That has each uncertain input at its median."""
    weights: Array

    def around(self, x: Array, space: Space) -> Array:
        """(samples, ..., inputs), for nominal points (..., inputs)."""
        moved = x + self.offsets.reshape(-1, *[1] * (x.ndim - 1), len(space))
        return np.where(space.log & (moved <= 0), space.lower, moved)


@dataclass(frozen=True)
class Uncertainty:
    """Both mappings are by column. The inputs are independent of each other."""

    space: Space
    distributions: Mapping[int, Any]
    tolerances: Mapping[int, float]

    @classmethod
    def of(cls, space: Space, uncertain: Any, tolerances: Any) -> Self:
        distributions = {
            at: distribution(space.names[at], given)
            for at, given in _by_column(space, uncertain, "uncertain")
        }
        deviations = {}
        for at, given in _by_column(space, tolerances, "tolerances"):
            if not 0 <= (deviation := as_number(given)) < np.inf:
                raise DataError(
                    f"The tolerance of {space.names[at]} is a standard deviation, such as 0.002, not "
                    f"{given!r}."
                )
            deviations[at] = deviation
        return cls(space, distributions, deviations)

    def __len__(self) -> int:
        return len(self.distributions) + len(self.tolerances)

    @property
    def medians(self) -> dict[int, float]:
        return {at: float(quantiles(one, 0.5)) for at, one in self.distributions.items()}

    @property
    def varied(self) -> Mask:
        """Which inputs differ between samples."""
        return np.isin(range(len(self.space)), [*self.distributions, *self.tolerances])

    def check_use(self, has_statistic: bool, text: str) -> None:
        if has_statistic and not self:
            raise DataError(
                f"A statistic, as in {text!r}, runs over uncertain inputs or tolerances, but none is given."
            )
        if self and not has_statistic:
            raise DataError(
                f"Uncertain inputs and tolerances act only within mean, std, quantile or probability, and "
                f"{text!r} has none of these. Write it as in mean(CD)."
            )

    def samples(self, count: int, statistics: Sequence[Statistic], seed: int = 0) -> WeightedSamples:
        """Sobol points in opposite pairs.

        Importance sampling widens them where tails matter: for a quantile or a probability, and for an input
        without bounds. Elsewhere its weights would only add to the error.
        """
        if not self:
            return WeightedSamples(np.zeros((1, len(self.space))), np.ones(1))
        from scipy.stats import qmc

        cube = qmc.Sobol(len(self), seed=seed).random(count // 2)
        if len(self) == 1:  # Evenly spaced points are better still.
            cube = (np.floor(cube * (count // 2)) + 0.5) / count
        plain = ndtri(
            np.stack([cube, 1 - cube], axis=1).reshape(count, -1).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
        )
        bounded = [*map(is_bounded, self.distributions.values()), *[False] * len(self.tolerances)]
        widened = ~np.array(bounded) | any(one.kind in ("quantile", "probability") for one in statistics)
        normal = plain * (1 + widened * len(self) ** -0.5)
        weights = np.exp((plain**2 - normal**2).sum(axis=1) / 2)
        offsets = np.zeros((count, len(self.space)))
        scores = iter(normal.T)
        for at, one in self.distributions.items():
            shares = ndtr(next(scores)).clip(_LEAST_SHARE, 1 - _LEAST_SHARE)
            offsets[:, at] = quantiles(one, shares) - quantiles(one, 0.5)
        for at, deviation in self.tolerances.items():
            offsets[:, at] += deviation * next(scores)
        return WeightedSamples(offsets, weights / weights.sum())

    def warn_outside(self, x: Array) -> None:
        """For nominal points, (points, inputs). The worst of them counts."""
        space = self.space
        shares = {}
        for at, one in self.distributions.items():
            below = one.cdf(np.nextafter(space.lower[at], -np.inf))
            shares["distribution", at] = below + 1 - one.cdf(space.upper[at])
        for at, deviation in self.tolerances.items():
            if deviation:
                beyond = ndtr((space.lower[at] - x[:, at]) / deviation)
                beyond += ndtr((x[:, at] - space.upper[at]) / deviation)
                shares["tolerance", at] = (beyond * space.active(x)[:, at]).max(initial=0)
        for (kind, at), share in shares.items():
            if share > MOST_OUTSIDE:
                warnings.warn(
                    f"{100 * share:.3g} % of the {kind} of {space.names[at]} lies outside its bounds, "
                    f"{space.lower[at]:g} to {space.upper[at]:g}. The model extrapolates there.",
                    ExtrapolationWarning,
                    stacklevel=4,
                )


def _by_column(space: Space, given: Any, what: str) -> list[tuple[int, Any]]:
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise DataError(f"Give {what} by the names of inputs, as a dict, not {given!r:.60}.")
    columns = locate([str(name) for name in given], space.names, f"{what}: the model", "input")
    for at in columns:
        if space.choices[at]:
            raise DataError(f"{space.names[at]} is a choice, so it cannot be in {what}. Ask for each choice.")
    return sorted(zip(columns, given.values(), strict=True), key=lambda pair: pair[0])
