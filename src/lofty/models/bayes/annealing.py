"""Sequential Monte Carlo over which terms a kernel has, and how large each is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lofty.data.arrays import Array, Indices
from lofty.models.kernel import TREND_VARIANCE

JITTER = 1e-9
A = dict(crowd=(1.5, 2.0), sweeps=1, fin=2, ess=0.5, first=6)


@dataclass(frozen=True)
class Slot:
    """A place in the kernel that is empty, or holds one of some terms at a log-normal size."""

    terms: Indices
    centre: float
    spread: float
    shared_spread: float = 0.0
    """Of the part of the log size that slots have in common: how far apart the two solvers are."""
    chance: float | None = None
    """Of being filled. Slots without one share an unknown chance, so that short explanations are likely."""


def base_gram(rows: int) -> Array:
    return TREND_VARIANCE + JITTER * np.eye(rows)


def anneal(
    grams: Array, target: Array, slots: Sequence[Slot], particles: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Draws of every term's variance, (draws, terms), from the posterior; and the log evidence."""
    swarm = _Swarm(grams, target, slots, A["first"] * particles, rng)
    heat, evidence, draws = 0.0, 0.0, []
    while heat < 1:
        # The longest step that leaves half of the particles effective.
        steps = (1 - heat) * 0.8 ** np.arange(150)
        weights = np.exp(steps[:, None] * (swarm.fit - swarm.fit.max()))
        longest = np.argmax(weights.sum(1) ** 2 >= A["ess"] * particles * (weights**2).sum(1))
        heat = heat + steps[longest] if longest else 1.0
        evidence += np.log(weights[longest].mean()) + steps[longest] * swarm.fit.max()
        swarm.resample(weights[longest], particles)
        for _ in range(A["sweeps"]):
            swarm.sweep(heat)
    for _ in range(A["fin"]):
        swarm.sweep(1.0)
        draws.append(swarm.variances(swarm.terms, swarm.sizes).toarray()[:, :-1])
    return np.vstack(draws), float(evidence)


def systematic(weights: Array, count: int, offset: float) -> Indices:
    """Rows drawn in proportion to the weights, with the least scatter."""
    cumulative = np.cumsum(weights)
    return np.searchsorted(cumulative[:-1], (np.arange(count) + offset) / count * cumulative[-1])


class _Swarm:
    """Each particle has a term for each slot, and standard normal sizes: one a slot, then the shared one."""

    def __init__(
        self, grams: Array, target: Array, slots: Sequence[Slot], count: int, rng: np.random.Generator
    ) -> None:
        self.slots, self.rng, self.empty = slots, rng, len(grams)
        self.centres, self.spreads, self.shared = np.array(
            [(s.centre, s.spread, s.shared_spread) for s in slots]
        ).T
        self.sharing = np.array([slot.chance is None for slot in slots])
        # With the target as a border, one factorisation gives both the misfit and the determinant.
        rows = len(target)
        bordered = np.zeros((len(grams) + 1, rows + 1, rows + 1))
        bordered[:-1, :-1, :-1] = grams
        self.grams = bordered.reshape(len(bordered), -1)
        self.base = np.block([[base_gram(rows), target[:, None]], [target, 1e30]])
        crowding = rng.beta(*A["crowd"], count)
        self.terms = np.column_stack([self._draw(slot, crowding) for slot in slots])
        self.sizes = rng.normal(size=(count, len(slots) + 1))
        self.fit = self._log_likelihood(self.terms, self.sizes)

    def variances(self, terms: Indices, sizes: Array) -> csr_array:
        variances = np.exp(2 * (self.centres + self.spreads * sizes[:, :-1] + self.shared * sizes[:, -1:]))
        starts = np.arange(len(terms) + 1) * terms.shape[1]
        return csr_array((variances.ravel(), terms.ravel(), starts), shape=(len(terms), self.empty + 1))

    def resample(self, weights: Array, count: int) -> None:
        kept = systematic(weights, count, self.rng.random())
        self.terms, self.sizes, self.fit = self.terms[kept], self.sizes[kept], self.fit[kept]

    def sweep(self, heat: float) -> None:
        """Metropolis moves that keep the prior, so that only the likelihood decides."""
        count, everyone = len(self.fit), np.arange(len(self.fit))
        for column in self.rng.permutation(len(self.slots)):
            terms, choice = self.terms.copy(), self.rng.random(count)
            others = (terms[:, self.sharing] != self.empty).sum(1) - (terms[:, column] != self.empty)
            crowding = (others + A["crowd"][0]) / (self.sharing.sum() - 1 + sum(A["crowd"]))
            terms[:, column] = np.where(
                choice < 0.8, self._draw(self.slots[column], crowding), terms[:, column]
            )
            sizes = self._nudged({int(column): np.where(choice < 0.5, 1.0, 0.5)})
            idle = (terms[:, column] == self.empty) & (self.terms[:, column] == self.empty)
            self.sizes[idle] = sizes[idle]
            self._offer(everyone[~idle], terms, sizes, heat)
        for _ in range(2):
            self._offer(everyone, self.terms, self._nudged({-1: 0.5, 0: 0.3}), heat)

    def _draw(self, slot: Slot, crowding: Array) -> Indices:
        filled = self.rng.random(len(crowding)) < (crowding if slot.chance is None else slot.chance)
        return np.where(
            filled, slot.terms[self.rng.integers(len(slot.terms), size=len(crowding))], self.empty
        )

    def _nudged(self, steps: dict[int, Array | float]) -> Array:
        sizes = self.sizes.copy()
        for column, step in steps.items():
            sizes[:, column] = np.sqrt(1 - step**2) * sizes[:, column] + step * self.rng.normal(
                size=len(sizes)
            )
        return sizes

    def _offer(self, rows: Indices, terms: Indices, sizes: Array, heat: float) -> None:
        fit = self._log_likelihood(terms[rows], sizes[rows])
        accepted = heat * (self.fit[rows] - fit) < self.rng.exponential(size=len(rows))
        rows = rows[accepted]
        self.terms[rows], self.sizes[rows], self.fit[rows] = terms[rows], sizes[rows], fit[accepted]

    def _log_likelihood(self, terms: Indices, sizes: Array) -> Array:
        grams = (self.variances(terms, sizes) @ self.grams).reshape(len(terms), *self.base.shape)
        grams += self.base
        roots = np.linalg.cholesky(grams)
        whitened = roots[:, -1, :-1]
        return np.asarray(
            -0.5 * np.vecdot(whitened, whitened) - np.log(roots.diagonal(0, 1, 2)[:, :-1]).sum(1)
        )
