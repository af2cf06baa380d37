"""Sequential Monte Carlo over which terms a kernel has, and how large each is."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from lofty.data.arrays import Array, Indices

CROWDING = (2.5, 2.5)
"""The beta prior on the share of slots that are filled."""
FIRST_DRAWS = 8
"""Draws from the prior for each particle: they cost less than moves do."""
EFFECTIVE_SHARE = 0.65
FINAL_SWEEPS = 2
MOST_LOG_SIZE = 4.0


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


def anneal(
    base: Array, grams: Array, target: Array, slots: Sequence[Slot], particles: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Posterior draws, (draws, terms), of each gram's variance in a sum with `base`; and the log evidence."""
    swarm = _Swarm(base, grams, target, slots, FIRST_DRAWS * particles, rng)
    heat, evidence, draws = 0.0, 0.0, []
    while heat < 1:
        # The longest step that leaves enough of the particles effective.
        steps = (1 - heat) * 0.8 ** np.arange(150)
        weights = np.exp(steps[:, None] * (swarm.fit - swarm.fit.max()))
        longest = np.argmax(weights.sum(1) ** 2 >= EFFECTIVE_SHARE * particles * (weights**2).sum(1))
        heat = heat + steps[longest] if longest else 1.0
        evidence += np.log(weights[longest].mean()) + steps[longest] * swarm.fit.max()
        swarm.resample(weights[longest], particles)
        swarm.sweep(heat)
    for _ in range(FINAL_SWEEPS):
        swarm.sweep(1.0)
        draws.append(swarm.variances(swarm.terms, swarm.sizes).toarray()[:, :-1])
    return np.vstack(draws), float(evidence)


class _Swarm:
    """Each particle has a term for each slot, and standard normal sizes: one a slot, then the shared one."""

    def __init__(
        self,
        base: Array,
        grams: Array,
        target: Array,
        slots: Sequence[Slot],
        count: int,
        rng: np.random.Generator,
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
        self.base = np.block([[base, target[:, None]], [target, 1e30]])
        crowding = rng.beta(*CROWDING, count)
        self.terms = np.column_stack([self._draw(slot, crowding) for slot in slots])
        self.sizes = rng.normal(size=(count, len(slots) + 1))
        self.fit = self._log_likelihood(self.terms, self.sizes)

    def variances(self, terms: Indices, sizes: Array) -> csr_array:
        log_sizes = self.centres + self.spreads * sizes[:, :-1] + self.shared * sizes[:, -1:]
        variances = np.exp(2 * np.minimum(log_sizes, MOST_LOG_SIZE))
        starts = np.arange(len(terms) + 1) * terms.shape[1]
        return csr_array((variances.ravel(), terms.ravel(), starts), shape=(len(terms), self.empty + 1))

    def resample(self, weights: Array, count: int) -> None:
        """At even steps along the cumulative weight, which scatters least."""
        cumulative = np.cumsum(weights) / weights.sum()
        kept = np.searchsorted(cumulative[:-1], (np.arange(count) + self.rng.random()) / count)
        self.terms, self.sizes, self.fit = self.terms[kept], self.sizes[kept], self.fit[kept]

    def sweep(self, heat: float) -> None:
        """Metropolis moves that keep the prior, so that only the likelihood decides."""
        count, everyone = len(self.fit), np.arange(len(self.fit))
        for column in self.rng.permutation(len(self.slots)):
            terms, choice = self.terms.copy(), self.rng.random(count)
            others = (terms[:, self.sharing] != self.empty).sum(1) - (terms[:, column] != self.empty)
            crowding = (others + CROWDING[0]) / (self.sharing.sum() - 1 + sum(CROWDING))
            terms[:, column] = np.where(
                choice < 0.8, self._draw(self.slots[column], crowding), terms[:, column]
            )
            sizes = self._nudged({int(column): np.where(choice < 0.5, 1.0, 0.5)})
            idle = (terms[:, column] == self.empty) & (self.terms[:, column] == self.empty)
            self.sizes[idle] = sizes[idle]
            self._offer(everyone[~idle], terms, sizes, heat)
        # The shared size moves with the noise, in slot 0, since an exact fit needs both to fall.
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
